// SPDX-License-Identifier: GPL-2.0-only
#include <setjmp.h>
#include <string.h>

#include <libiberty/demangle.h>

#include "base/linker_name.h"
#include "resolve/elf/demangle.h"

#define CXX_OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
/* libiberty's own limit, which it does not apply when asked for a tree. */
#define CXX_MAX_LENGTH (DEMANGLE_RECURSION_LIMIT / 2)
#define BINDER_MAX_DIGITS 3

struct output {
	GString *text;
	jmp_buf escape;
};

typedef int demangler(const char *linker_name, int options, demangle_callbackref put,
		      void *context);

/* The demanglers cannot be told to stop, but their state is on the stack: longjmp() is safe. */
static void output_put(const char *text, size_t size, void *context)
{
	struct output *output = context;

	if (output->text->len + size > NAME_MAX_LENGTH)
		longjmp(output->escape, 1);
	g_string_append_len(output->text, text, (gssize)size);
}

static bool demangler_run(struct output *output, demangler *run, const char *name, int options)
{
	if (setjmp(output->escape))
		return false;
	return run(name, options, output_put, output);
}

/* NULL past NAME_MAX_LENGTH: with back references, a short name can outgrow any memory. */
static char *demangle_bounded(demangler *run, const char *linker_name, int options)
{
	struct output output = { g_string_new(NULL) };

	return g_string_free(output.text, !demangler_run(&output, run, linker_name, options));
}

struct tree {
	void *nodes;
	size_t size;
	u32 visits_left;
};

/* Visits each node as often as it is referred to. A newer libiberty has more kinds of leaves. */
static void nodes_visit(const struct demangle_component *node, struct tree *tree)
{
	size_t offset = (uintptr_t)node - (uintptr_t)tree->nodes;

	if (!node || offset >= tree->size || offset % sizeof(*node) || !tree->visits_left)
		return;
	tree->visits_left--;
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		nodes_visit(node->u.s_unary_num.sub, tree);
		return;
	default:
		nodes_visit(node->u.s_binary.left, tree);
		nodes_visit(node->u.s_binary.right, tree);
	}
}

/* Bounds the tree first: for a parameter pack, the demangler searches it without any output. */
static bool packs_are_bounded(const char *linker_name)
{
	struct tree tree = { NULL, 2 * strlen(linker_name) * sizeof(struct demangle_component),
			     NAME_MAX_LENGTH };
	struct demangle_component *root = NULL;

	if (strstr(linker_name, "Dp") || strstr(linker_name, "sp") || strstr(linker_name, "sZ"))
		root = cplus_demangle_v3_components(linker_name, CXX_OPTIONS, &tree.nodes);
	nodes_visit(root, &tree);
	g_free(tree.nodes);
	return tree.visits_left;
}

/*
 * The demangler counts through the lifetimes of a Rust binder ("G", a number) without any output,
 * so a large one is refused. A false match, in a hash or a word, still parses with "g" for "G".
 */
static bool binders_are_bounded(const char *linker_name)
{
	g_autofree char *trial = g_strdup(linker_name), *text = NULL;

	for (char *at = trial; (at = strchr(at + 1, 'G'));) {
		size_t digits = 0;

		while (digits <= BINDER_MAX_DIGITS && g_ascii_isalnum(at[1 + digits]))
			digits++;
		if (strchr("FD", at[-1]) && digits > BINDER_MAX_DIGITS)
			*at = 'g';
	}
	if (g_str_equal(trial, linker_name))
		return true;
	text = demangle_bounded(rust_demangle_callback, trial, DMGL_NO_OPTS);
	return text;
}

static char *rust_demangle_name(const char *linker_name)
{
	if (linker_name[1] == 'R' && !binders_are_bounded(linker_name))
		return NULL;
	return demangle_bounded(rust_demangle_callback, linker_name, DMGL_NO_OPTS);
}

/* As demangled, and as programmers write it. */
static const char *const abbreviations[][2] = {
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "[abi:cxx11]", "" },
	{ "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string" },
	{ "std::basic_string_view<char, std::char_traits<char> >", "std::string_view" },
};

static char *cxx_demangle(const char *linker_name)
{
	g_autofree char *full = NULL;
	GString *name;

	if (strlen(linker_name) > CXX_MAX_LENGTH || !packs_are_bounded(linker_name))
		return NULL;
	full = demangle_bounded(cplus_demangle_v3_callback, linker_name, CXX_OPTIONS);
	if (!full)
		return NULL;
	name = g_string_new(full);
	for (size_t i = 0; i < G_N_ELEMENTS(abbreviations); i++)
		g_string_replace(name, abbreviations[i][0], abbreviations[i][1], 0);
	return g_string_free(name, FALSE);
}

/* A binary in that language has or calls a function whose name starts with one of the @marks. */
static const struct scheme {
	name_decoder *decode;
	bool is_lossy;
	const char *marks[3];
} schemes[LANGUAGE_COUNT] = {
	[LANGUAGE_ADA] = { ada_decode, true, { "__gnat_", "adainit" } },
	[LANGUAGE_COBOL] = { cobol_decode, true, { "cob_module_" } },
	[LANGUAGE_CRYSTAL] = { crystal_decode },
	[LANGUAGE_D] = { d_decode, true, { "_d_", "_Dmain" } },
	[LANGUAGE_FORTRAN] = { fortran_decode },
	[LANGUAGE_GO] = { gccgo_decode, false, { "__go_", "__gccgo_" } },
	[LANGUAGE_HASKELL] = { haskell_decode, false, { "stg_gc_", "stg_ap_", "hs_main" } },
	[LANGUAGE_MODULA_2] = { modula_2_decode, false, { "_M2_", "m2pim_" } },
	[LANGUAGE_NIM] = { nim_decode, true, { "NimMain" } },
	[LANGUAGE_OBJECTIVE_C] = { objective_c_decode, false, { "__objc_exec_class" } },
	[LANGUAGE_OCAML] = { ocaml_decode, true, { "caml_call_gc", "caml_program" } },
	[LANGUAGE_PASCAL] = { pascal_decode, true, { "FPC_INITIALIZEUNITS" } },
};

/* This runs for every symbol of every binary, so two letters rule out nearly all. */
u32 name_shows_language(const char *linker_name)
{
	static const char seconds[128][4] = {
		['_'] = "_dDM", ['a'] = "d", ['c'] = "oa", ['s'] = "t",
		['h'] = "s",	['m'] = "2", ['N'] = "i",  ['F'] = "P"
	};
	u8 first = (u8)linker_name[0];

	if (first >= G_N_ELEMENTS(seconds) || !seconds[first][0] ||
	    !memchr(seconds[first], linker_name[1], sizeof(seconds[0])))
		return 0;
	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		const char *const *marks = schemes[language].marks;

		for (size_t i = 0; i < G_N_ELEMENTS(schemes->marks) && marks[i]; i++)
			if (marks[i][0] == linker_name[0] && marks[i][1] == linker_name[1] &&
			    g_str_has_prefix(linker_name, marks[i]))
				return 1U << language;
	}
	return 0;
}

static char *schemes_try(const char *linker_name, const struct name_clues *clues, bool only_lossy)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (strnlen(linker_name, NAME_MAX_LENGTH + 1) > NAME_MAX_LENGTH)
		return NULL;
	for (const struct scheme *scheme = schemes; scheme < schemes + LANGUAGE_COUNT; scheme++) {
		if (!scheme->decode(linker_name, clues, g_string_truncate(name, 0)) || !name->len)
			continue;
		if (name->len > NAME_MAX_LENGTH || (only_lossy && !scheme->is_lossy))
			return NULL;
		return g_string_free(g_steal_pointer(&name), FALSE);
	}
	return NULL;
}

static bool is_cxx_or_rust(const char *linker_name)
{
	return linker_name[0] == '_' && (linker_name[1] == 'Z' || linker_name[1] == 'R');
}

char *name_demangle(const char *linker_name, const struct name_clues *clues)
{
	/* Rust's legacy names are valid C++ names too, so Rust is asked first. */
	if (is_cxx_or_rust(linker_name))
		return rust_demangle_name(linker_name) ?: cxx_demangle(linker_name);
	return schemes_try(linker_name, clues, false);
}

char *name_demangle_lossy(const char *linker_name, const struct name_clues *clues)
{
	return is_cxx_or_rust(linker_name) ? NULL : schemes_try(linker_name, clues, true);
}

char *name_readable_with(const char *linker_name, const struct name_clues *clues)
{
	size_t length = linker_name_parse(linker_name).stem_length;
	g_autofree char *name = g_strndup(linker_name, MIN(length, NAME_MAX_LENGTH));

	return name_demangle(name, clues) ?: g_steal_pointer(&name);
}

char *name_readable(const char *linker_name)
{
	return name_readable_with(linker_name, &(struct name_clues){});
}
