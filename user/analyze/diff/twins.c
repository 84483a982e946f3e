// SPDX-License-Identifier: GPL-2.0-only
/* Pairs the same-named functions of two profiles by their files. */
#include <string.h>

#include "analyze/diff/twins.h"
#include "resolve/binary.h"

struct group {
	const struct frame *firsts[DIFF_SIDES];
	struct diff_twin only;
	GArray *twins; /* instead of @only, if a side has several */
};

static void group_clear(void *group)
{
	g_clear_pointer(&((struct group *)group)->twins, g_array_unref);
}

void diff_twins_init(struct diff_twins *twins)
{
	*twins = (struct diff_twins){ .groups = g_array_new(FALSE, FALSE, sizeof(struct group)) };
	g_array_set_clear_func(twins->groups, group_clear);
}

void diff_twins_deinit(struct diff_twins *twins)
{
	table_deinit(&twins->names);
	g_array_unref(twins->groups);
}

static struct group *group_get(struct diff_twins *twins, u64 key)
{
	struct group fresh = { .only.row = DIFF_NO_ROW };

	if (!table_get(&twins->names, key))
		table_put(&twins->names, key, g_array_append_val(twins->groups, fresh)->len);
	return &g_array_index(twins->groups, struct group, table_get(&twins->names, key) - 1);
}

static const char *tag_of(const struct function *function)
{
	if (!function || !function->file)
		return NULL;
	return function->tag ?: strrchr(function->file, '/') + 1;
}

/* The builds may lie in different directories, and may have different twins. */
static bool have_same_file(const struct function *a, const struct function *b)
{
	return tag_of(a) && tag_of(b) &&
	       (function_fits_tag(a, tag_of(b)) || function_fits_tag(b, tag_of(a)));
}

static bool are_external(const struct function *a, const struct function *b)
{
	return (!tag_of(a) || a->is_external) && (!tag_of(b) || b->is_external);
}

static bool seem_same(const struct frame *a, const struct frame *b)
{
	return !a->identity->file || !b->identity->file ||
	       have_same_file(a->identity, b->identity) || are_external(a->identity, b->identity);
}

/*
 * No symbol table shows a twin that is always inlined. So before @own is taken for @other in a new
 * place, its binary is asked whether it has that one too.
 */
static bool has_twin_like(const struct diff_side *side, const struct frame *own,
			  const struct frame *other)
{
	const struct module *module = module_get(&side->data->frames, own->module);
	struct binary *binary =
		resolver_binary(side->data->resolver, module->path, module->file_id);

	if (binary)
		binary_seek_like(binary, other->identity);
	return own->identity->tag;
}

static bool has_twins(const struct group *group, const struct diff *diff, int side,
		      const struct frame *frame)
{
	const struct frame *other = group->firsts[!side];

	/* Functions without tags meet here if their names differ only in what a comparison drops.
	 */
	if (frame->identity->tag || !seem_same(group->firsts[side], frame))
		return true;
	return other && !seem_same(other, frame) &&
	       (has_twin_like(&diff->sides[side], frame, other) +
		has_twin_like(&diff->sides[!side], other, frame));
}

static struct diff_twin *twin_find(const GArray *twins, const struct function *function)
{
	struct diff_twin *external = NULL, *best = NULL;

	array_for_each(struct diff_twin, twin, twins) {
		if (have_same_file(twin->function, function) &&
		    (!best || strlen(twin->tag) > strlen(best->tag)))
			best = twin;
		if (are_external(twin->function, function))
			external = twin;
	}
	return best ?: external;
}

struct diff_twin *diff_twins_get(struct diff_twins *twins, u64 key, const struct function *function)
{
	struct group *group = group_get(twins, key);
	struct diff_twin fresh = { function, .row = DIFF_NO_ROW }, *twin;
	const char *tag = tag_of(function);

	if (!group->twins)
		return &group->only;
	twin = twin_find(group->twins, function);
	if (!twin) {
		g_array_append_val(group->twins, fresh);
		twin = &g_array_index(group->twins, struct diff_twin, group->twins->len - 1);
	}
	if (tag && (!twin->tag || strlen(tag) > strlen(twin->tag)))
		twin->tag = tag;
	return twin;
}

void diff_twins_add(struct diff_twins *twins, u64 key, const struct diff *diff, int side,
		    const struct frame *frame)
{
	struct group *group = group_get(twins, key);

	if (!frame->identity || diff->options.by_module)
		return;
	group->firsts[side] = group->firsts[side] ?: frame;
	if (!group->twins && has_twins(group, diff, side, frame))
		group->twins = g_array_new(FALSE, FALSE, sizeof(struct diff_twin));
	/* Those with tags come first, so that one without can choose among them. */
	if (frame->identity->tag)
		diff_twins_get(twins, key, frame->identity);
}
