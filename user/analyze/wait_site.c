// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits.h"

static const char *const library_prefixes[] = {
	"libc.so", "libc-",   "libpthread", "librt",	"ld-",	  "libstdc++",
	"libc++",  "libgomp", "libomp",	    "libiomp5", "libtbb", "[vdso]",
};

static const char *module_name(const struct waits *waits, u32 frame)
{
	const struct frames *frames = &waits->scan->frames;

	return module_get(frames, frame_get(frames, frame)->module)->name;
}

static bool is_in_kernel(const struct waits *waits, u32 frame)
{
	static const char *const others[] = { "[vdso]", "[jit]", "[unknown]", NULL };
	const char *name = module_name(waits, frame);

	return *name == '[' && !g_strv_contains(others, name);
}

bool waits_is_plumbing(const struct waits *waits, u32 frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(library_prefixes); i++)
		if (g_str_has_prefix(module_name(waits, frame), library_prefixes[i]))
			return true;
	return frame == FRAME_TRUNCATED || is_in_kernel(waits, frame);
}

u32 waits_site(const struct waits *waits, u32 stack, u32 *entry)
{
	u32 innermost = STACK_EMPTY;

	*entry = STACK_EMPTY;
	for (u32 at = stack; at != STACK_EMPTY; at = stacks_node(&waits->stacks, at).parent) {
		u32 frame = stacks_node(&waits->stacks, at).frame;

		if (!waits_is_plumbing(waits, frame))
			return at;
		if (frame == FRAME_TRUNCATED || is_in_kernel(waits, frame))
			continue;
		*entry = at;
		innermost = innermost ?: at;
	}
	*entry = STACK_EMPTY;
	return innermost ?: stack;
}
