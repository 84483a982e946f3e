// SPDX-License-Identifier: GPL-2.0-only
/* Knows the code of V8, which Node.js runs on, and the names that it has in a JIT's logs. */
#include <string.h>

#include "runtime/runtime.h"
#include "unwind/isa.h"

#define FLAGS_REMEDY "run node with --perf-prof --interpreted-frames-native-stack"

static const char *const function_tags[] = { "JS:",   "LazyCompile:", "Function:",
					     "Eval:", "Script:",      "InterpretedFunction:" };
static const char *const builtin_tags[] = { "Builtin:", "BytecodeHandler:" };

static const struct {
	char mark;
	const char *name;
} tiers[] = {
	{ '~', "interpreted" }, { '^', "baseline" }, { '+', "Maglev" }, { '*', "optimized" }
};

static const char *tag_skip(const char *logged, const char *const *tags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (g_str_has_prefix(logged, tags[i]))
			return logged + strlen(tags[i]);
	return NULL;
}

/* Cuts ":NUMBER" off the end of @text. */
static bool number_cut(char *text, u32 *number)
{
	char *colon = strrchr(text, ':');
	guint64 value;

	if (!colon || !g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &value, NULL))
		return false;
	*colon = '\0';
	*number = (u32)value;
	return true;
}

/* Both a function's name, as in "get size", and its file's may have spaces. */
static char *separator_find(char *text)
{
	static const char *const starts[] = { " /", " file://", " node:", " http://", " https://" };
	char *first = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
		char *found = strstr(text, starts[i]);

		first = found && (!first || found < first) ? found : first;
	}
	return first ?: strrchr(text, ' ');
}

static char *file_make(const char *script)
{
	char *path =
		g_str_has_prefix(script, "file:") ? g_filename_from_uri(script, NULL, NULL) : NULL;

	return path ?: g_strdup(script);
}

/* "*NAME FILE:LINE:COLUMN", where the first character, if any, is the tier. */
static void function_parse(const char *rest, struct logged_name *name)
{
	g_autofree char *text = NULL;
	char *separator;
	u32 last;

	*name = (struct logged_name){};
	for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++)
		if (*rest == tiers[i].mark)
			name->tier = g_strdup(tiers[i].name);
	/* The addresses of its lines are offsets into the bytecode. */
	name->has_false_lines = *rest == '^';
	/* An apostrophe marks code that is specialised to one closure. */
	if (name->tier)
		rest += rest[1] == '\'' ? 2 : 1;
	text = g_strdup(rest);
	if (number_cut(text, &last) && !number_cut(text, &name->line))
		name->line = last;
	separator = separator_find(text);
	if (separator) {
		*separator = '\0';
		name->file = separator[1] ? file_make(separator + 1) : NULL;
	}
	name->function = g_strdup(*text ? text : "(anonymous)");
}

static bool name_parse(const char *logged, struct logged_name *name)
{
	const char *rest = tag_skip(logged, function_tags, G_N_ELEMENTS(function_tags));

	if (rest) {
		function_parse(rest, name);
		return true;
	}
	/* These are copies of code in the binary, so they get the names of its symbols. */
	rest = tag_skip(logged, builtin_tags, G_N_ELEMENTS(builtin_tags));
	if (rest)
		*name = (struct logged_name){ g_strconcat(
			"Builtins_", rest, g_str_has_prefix(logged, "Builtin:") ? "" : "Handler",
			NULL) };
	return rest;
}

static bool is_binary(const char *path)
{
	static const char *const programs[] = { "node", "nodejs", "deno", "d8", "electron", NULL };
	const char *name = basename(path);

	return g_strv_contains(programs, name) || g_str_has_prefix(name, "libnode.so");
}

/* Baseline code begins: mov $FRAME_SIZE, %ebx; movabs $BYTECODE, %r12; call PROLOGUE. */
static bool is_before_prologue(const struct code_span *code, u64 pc)
{
	static const u8 starts[] = { 0, 5, 15 };

	for (size_t i = 0; code->isa == &isa_x86_64 && i < sizeof(starts); i++) {
		const u8 *bytes = code_at(code, pc - starts[i], 16);

		if (bytes && bytes[0] == 0xbb && bytes[5] == 0x49 && bytes[6] == 0xbc &&
		    (bytes[15] == 0xe8 || bytes[15] == 0x41))
			return true;
	}
	return false;
}

const struct runtime_ops v8_runtime = {
	.name = "JavaScript",
	.module = "[jit]",
	.name_parse = name_parse,
	.is_binary = is_binary,
	.unnamed_remedy = FLAGS_REMEDY,
	.unlisted_remedy =
		"also run node with --perf-basic-prof, as it holds back the end of its jitdump until it exits",
	.is_before_prologue = is_before_prologue,
	.line_offset = PERF_CODE_OFFSET,
	.interpreter_function = "Builtins_InterpreterEntryTrampoline",
};
