// SPDX-License-Identifier: GPL-2.0-only
#include <setjmp.h>
#include <string.h>

#include <libiberty/demangle.h>

#include "base/types.h"
#include "resolve/elf/demangle.h"
#include "resolve/elf/demangle_bounded.h"

#define CXX_OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
/* libiberty's own limit, which it does not apply when asked for a tree. */
#define CXX_MAX_LENGTH (DEMANGLE_RECURSION_LIMIT / 2)
#define BINDER_MAX_DIGITS 3

struct speller {
	GString *text;
	jmp_buf escape;
};

typedef int demangler(const char *linker_name, int options, demangle_callbackref put,
		      void *context);

/* The demanglers cannot be told to stop. Their state is on the stack, so they can be left. */
static void part_put(const char *part, size_t size, void *context)
{
	struct speller *speller = context;

	if (speller->text->len + size > NAME_MAX_LENGTH)
		longjmp(speller->escape, 1);
	g_string_append_len(speller->text, part, (gssize)size);
}

static bool speller_run(struct speller *speller, demangler *run, const char *name, int options)
{
	if (setjmp(speller->escape))
		return false;
	return run(name, options, part_put, speller);
}

static char *spell(demangler *run, const char *linker_name, int options)
{
	struct speller speller = { g_string_new(NULL) };

	return g_string_free(speller.text, !speller_run(&speller, run, linker_name, options));
}

struct tree {
	void *parts;
	size_t size;
	u32 visits_left;
};

/* Visits each part as often as it is referred to. Newer versions have more kinds of leaves. */
static void parts_count(const struct demangle_component *part, struct tree *tree)
{
	size_t offset = (uintptr_t)part - (uintptr_t)tree->parts;

	if (!part || offset >= tree->size || offset % sizeof(*part) || !tree->visits_left)
		return;
	tree->visits_left--;
	switch (part->type) {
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
		parts_count(part->u.s_unary_num.sub, tree);
		return;
	default:
		parts_count(part->u.s_binary.left, tree);
		parts_count(part->u.s_binary.right, tree);
	}
}

/* For a pack, the demangler searches whole trees without printing anything. */
static bool packs_are_bounded(const char *linker_name)
{
	struct tree tree = { NULL, 2 * strlen(linker_name) * sizeof(struct demangle_component),
			     NAME_MAX_LENGTH };
	struct demangle_component *root = NULL;

	if (strstr(linker_name, "Dp") || strstr(linker_name, "sp") || strstr(linker_name, "sZ"))
		root = cplus_demangle_v3_components(linker_name, CXX_OPTIONS, &tree.parts);
	parts_count(root, &tree);
	g_free(tree.parts);
	return tree.visits_left;
}

char *cxx_demangle_bounded(const char *linker_name)
{
	if (strlen(linker_name) > CXX_MAX_LENGTH || !packs_are_bounded(linker_name))
		return NULL;
	return spell(cplus_demangle_v3_callback, linker_name, CXX_OPTIONS);
}

/*
 * The demangler counts through the lifetimes of a binder, even where it prints nothing. What looks
 * like a large one may be part of a hash or a word, and only then does it parse with another
 * letter.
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
	text = spell(rust_demangle_callback, trial, DMGL_NO_OPTS);
	return text;
}

char *rust_demangle_bounded(const char *linker_name)
{
	if (linker_name[1] == 'R' && !binders_are_bounded(linker_name))
		return NULL;
	return spell(rust_demangle_callback, linker_name, DMGL_NO_OPTS);
}
