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

/* Fortran compilers lower the case of names, so the upper-case markers are unmistakable. */
static char *fortran_demangle(const char *linker_name, const char *prefix, const char *separator)
{
	const char *module, *end;

	if (!g_str_has_prefix(linker_name, prefix))
		return NULL;
	module = linker_name + strlen(prefix);
	end = module + strspn(module, "abcdefghijklmnopqrstuvwxyz0123456789_.");
	if (separator[0] == '_' && end > module)
		end--;
	if (end == module || !g_str_has_prefix(end, separator) || !end[strlen(separator)])
		return NULL;
	return g_strdup_printf("%.*s::%s", (int)(end - module), module, end + strlen(separator));
}

char *name_demangle(const char *linker_name)
{
	if (linker_name[0] != '_')
		return NULL;
	/* Rust's legacy names are valid C++ names too, so Rust is asked first. */
	if (linker_name[1] == 'Z' || linker_name[1] == 'R')
		return rust_demangle_name(linker_name) ?: cxx_demangle(linker_name);
	return fortran_demangle(linker_name, "__", "_MOD_") ?:	  /* gfortran */
		       fortran_demangle(linker_name, "_QM", "P"); /* flang */
}

char *name_readable(const char *linker_name)
{
	size_t length = linker_name_parse(linker_name).stem_length;
	g_autofree char *name = g_strndup(linker_name, MIN(length, NAME_MAX_LENGTH));

	return name_demangle(name) ?: g_steal_pointer(&name);
}
