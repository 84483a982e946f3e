// SPDX-License-Identifier: GPL-2.0-only
#include "output/text/tree_guides.h"

#define MAX_INDENTED_DEPTH 12
#define MAX_DRAWN_LEVELS 24

struct guide {
	u32 children;
	u32 last_child;
	u32 indented; /* the nearest row, this one or an ancestor, that adds a level; or ROW_NONE */
};

struct strokes {
	const char *fork;
	const char *last;
	const char *pass;
	const char *more;
};

static const struct strokes unicode_strokes = { "├ ", "└ ", "│ ", "… " };
static const struct strokes ascii_strokes = { "+ ", "` ", "| ", ".." };

void tree_guides_init(struct tree_guides *tree, const GArray *list, bool has_unicode)
{
	const struct row *rows = (void *)list->data;
	struct guide *guides = g_new0(struct guide, list->len);

	*tree = (struct tree_guides){ rows, has_unicode, .guides = guides };
	for (u32 i = 0; i < list->len; i++) {
		tree->is_compact |= rows[i].depth > MAX_INDENTED_DEPTH;
		if (rows[i].parent != ROW_NONE) {
			guides[rows[i].parent].children++;
			guides[rows[i].parent].last_child = i;
		}
	}
	for (u32 i = 0; i < list->len; i++) {
		u32 parent = rows[i].parent;

		if (parent == ROW_NONE)
			guides[i].indented = ROW_NONE;
		else if (tree->is_compact && guides[parent].children == 1)
			guides[i].indented = guides[parent].indented;
		else
			guides[i].indented = i;
	}
}

void tree_guides_deinit(struct tree_guides *tree)
{
	g_free(tree->guides);
}

char *tree_guides_prefix(const struct tree_guides *tree, u32 index)
{
	const struct strokes *strokes = tree->has_unicode ? &unicode_strokes : &ascii_strokes;
	GString *prefix = g_string_new(NULL);
	u32 at = tree->guides[index].indented;

	for (u32 level = 0; at != ROW_NONE && level < MAX_DRAWN_LEVELS; level++) {
		const struct guide *parent = &tree->guides[tree->rows[at].parent];
		bool is_last = parent->last_child == at;

		if (at == index)
			g_string_prepend(prefix, is_last ? strokes->last : strokes->fork);
		else
			g_string_prepend(prefix, is_last ? "  " : strokes->pass);
		at = parent->indented;
	}
	if (at != ROW_NONE)
		g_string_prepend(prefix, strokes->more);
	return g_string_free(prefix, FALSE);
}
