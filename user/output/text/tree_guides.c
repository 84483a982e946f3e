// SPDX-License-Identifier: GPL-2.0-only
#include "output/text/tree_guides.h"

#define MAX_INDENTED_DEPTH 12
#define MAX_DRAWN_LEVELS 24
#define STROKE_WIDTH 2

struct strokes {
	const char *fork;
	const char *last;
	const char *pass;
	const char *more;
};

static const struct strokes unicode_strokes = { "├ ", "└ ", "│ ", "… " };
static const struct strokes ascii_strokes = { "+ ", "` ", "| ", ".." };

void tree_guides_init(struct tree_guides *tree, u32 depth, bool has_unicode)
{
	*tree = (struct tree_guides){
		.strokes = has_unicode ? &unicode_strokes : &ascii_strokes,
		.is_compact = depth > MAX_INDENTED_DEPTH,
		.levels = g_new0(u32, depth + 1),
		.ends = g_new0(u32, depth + 1),
	};
	buffer_reserve(&tree->passes, 0);
}

void tree_guides_deinit(struct tree_guides *tree)
{
	g_free(tree->levels);
	g_free(tree->ends);
	buffer_deinit(&tree->passes);
	buffer_deinit(&tree->prefix);
}

struct blob tree_guides_next(struct tree_guides *tree, const struct row *row, u32 *width)
{
	bool is_indented = row->depth && !(tree->is_compact && row->is_only_child);
	u32 passed = row->depth ? tree->levels[row->depth - 1] : 0, level = passed + is_indented;
	u32 undrawn = level - MIN(level, MAX_DRAWN_LEVELS);

	tree->levels[row->depth] = level;
	buffer_clear(&tree->prefix);
	if (undrawn)
		buffer_text(&tree->prefix, tree->strokes->more);
	buffer_append(&tree->prefix, tree->passes.bytes + tree->ends[undrawn],
		      tree->ends[passed] - tree->ends[undrawn]);
	if (is_indented) {
		buffer_text(&tree->prefix,
			    row->is_last_child ? tree->strokes->last : tree->strokes->fork);
		tree->passes.at = tree->passes.bytes + tree->ends[passed];
		buffer_text(&tree->passes, row->is_last_child ? "  " : tree->strokes->pass);
		tree->ends[level] = (u32)buffer_size(&tree->passes);
	}
	*width = STROKE_WIDTH * (level - undrawn + !!undrawn);
	return (struct blob){ tree->prefix.bytes, buffer_size(&tree->prefix) };
}
