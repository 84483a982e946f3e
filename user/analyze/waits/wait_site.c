// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/waits/wait_site.h"

/* How many of the program's functions describe a wait. */
#define CALLER_COUNT 3

static const char *const library_prefixes[] = {
	"libc.so", "libc-",   "libpthread", "librt",	"ld-",	  "libstdc++",
	"libc++",  "libgomp", "libomp",	    "libiomp5", "libtbb", "[vdso]",
};

/* A function with one of these in its name tells how a thread waits, and not why. */
static const char *const waiting_words[] = { "wait", "poll", "sleep", "park", "futex" };

static const struct frame *frame_of(const struct wait_stacks *from, u32 stack)
{
	return frame_get(from->frames, stacks_node(from->stacks, stack).frame);
}

static u32 caller_of(const struct wait_stacks *from, u32 stack)
{
	return stacks_node(from->stacks, stack).parent;
}

static const char *module_name(const struct wait_stacks *from, u32 stack)
{
	return module_get(from->frames, frame_of(from, stack)->module)->name;
}

static bool is_pseudo(const struct wait_stacks *from, u32 stack)
{
	return frame_of(from, stack)->module == MODULE_NONE;
}

static bool is_in_user_space(const struct wait_stacks *from, u32 stack)
{
	static const char *const others[] = { "[vdso]", "[jit]", "[unknown]", NULL };
	const char *name = module_name(from, stack);

	return !is_pseudo(from, stack) && (*name != '[' || g_strv_contains(others, name));
}

static bool is_in_program(const struct wait_stacks *from, u32 stack)
{
	if (stack == STACK_EMPTY)
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(library_prefixes); i++)
		if (g_str_has_prefix(module_name(from, stack), library_prefixes[i]))
			return false;
	return is_in_user_space(from, stack);
}

/* Returns @stack cut back to its site. Sets @entry to the library call there, or STACK_EMPTY. */
static u32 site_find(const struct wait_stacks *from, u32 stack, u32 *entry)
{
	u32 innermost = STACK_EMPTY;

	while (stack != STACK_EMPTY && is_pseudo(from, stack))
		stack = caller_of(from, stack);
	*entry = STACK_EMPTY;
	for (u32 at = stack; at != STACK_EMPTY; at = caller_of(from, at)) {
		if (is_in_program(from, at))
			return at;
		if (!is_in_user_space(from, at))
			continue;
		*entry = at;
		innermost = innermost ?: at;
	}
	*entry = STACK_EMPTY;
	return innermost ?: stack;
}

char *wait_frame_describe(const struct wait_stacks *from, u32 stack)
{
	const struct frame *frame = frame_of(from, stack);
	const char *slash = frame->file ? strrchr(frame->file, '/') : NULL;

	if (stack == STACK_EMPTY)
		return g_strdup("[no stack]");
	if (!from->shows_lines || !frame->file || !frame->line)
		return g_strdup(frame->function);
	return g_strdup_printf("%s (%s:%u)", frame->function, slash ? slash + 1 : frame->file,
			       frame->line);
}

char *wait_site_describe(const struct wait_stacks *from, u32 stack)
{
	u32 entry;

	return wait_frame_describe(from, site_find(from, stack, &entry));
}

static void name_append(GString *text, const struct wait_stacks *from, u32 stack)
{
	g_autofree char *name = wait_frame_describe(from, stack);

	g_string_append_printf(text, "%s%s", text->len ? " < " : "", name);
}

static GString *text_begin(const struct wait_stacks *from, u32 entry)
{
	return g_string_new(entry == STACK_EMPTY ? "" : frame_of(from, entry)->function);
}

char *wait_call_describe(const struct wait_stacks *from, u32 stack)
{
	u32 entry, site = site_find(from, stack, &entry);
	GString *text = text_begin(from, entry);

	name_append(text, from, site);
	return g_string_free(text, FALSE);
}

static bool only_waits(const struct wait_stacks *from, u32 stack)
{
	if (!is_in_program(from, stack))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(waiting_words); i++)
		if (strcasestr(frame_of(from, stack)->name, waiting_words[i]))
			return true;
	return false;
}

/* The nearest named caller within the program, or else a nameless one, or else STACK_EMPTY. */
static u32 named_caller_of(const struct wait_stacks *from, u32 stack)
{
	u32 caller = caller_of(from, stack);

	for (u32 at = caller; is_in_program(from, at); at = caller_of(from, at))
		if (!frame_of(from, at)->unnamed)
			return at;
	return is_in_program(from, caller) ? caller : STACK_EMPTY;
}

/* Of nested functions that only wait, just the outermost is shown, and not within CALLER_COUNT. */
char *wait_callers_describe(const struct wait_stacks *from, u32 stack)
{
	u32 entry, at = site_find(from, stack, &entry), site = at;
	GString *text = text_begin(from, entry);

	while (only_waits(from, at) && only_waits(from, named_caller_of(from, at)))
		at = named_caller_of(from, at);
	if (at != site)
		g_string_append(text, text->len ? " < ..." : "...");
	name_append(text, from, at);
	for (u32 left = CALLER_COUNT - !only_waits(from, at);
	     left && (at = named_caller_of(from, at)) != STACK_EMPTY; left--)
		name_append(text, from, at);
	return g_string_free(text, FALSE);
}
