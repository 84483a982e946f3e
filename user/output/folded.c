// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/profile.h"
#include "base/text.h"
#include "output/export.h"

struct folded_line {
	u32 thread; /* a word */
	u32 stack;  /* of words */
	u64 count;
};

/* A line has names alone, so stacks that differ only in their modules become one. */
struct folding {
	const struct profile *profile;
	struct interner words;
	struct stacks stacks;
	u32 *stack_ids; /* by the profile's */
	GArray *lines;
};

static u32 word_add(struct folding *folding, const char *name)
{
	g_autofree char *word = text_printable(name);

	return interner_add_text(&folding->words, g_strdelimit(word, ";", ':'));
}

static void stacks_fold(struct folding *folding)
{
	const struct frames *frames = &folding->profile->scan->frames;
	const struct stacks *stacks = &folding->profile->stacks;
	g_autofree u32 *words = g_new(u32, frames->all->len);

	for (u32 id = 0; id < frames->all->len; id++)
		words[id] = word_add(folding, frame_get(frames, id)->function);
	folding->stack_ids = g_new0(u32, stacks->nodes->len);
	for (u32 id = STACK_EMPTY + 1; id < stacks->nodes->len; id++) {
		struct stack_node node = stacks_node(stacks, id);

		folding->stack_ids[id] = stacks_child(
			&folding->stacks, folding->stack_ids[node.parent], words[node.frame]);
	}
}

static void lines_gather(struct folding *folding, bool counts_weights)
{
	const struct profile *profile = folding->profile;
	g_autofree u32 *threads = g_new(u32, profile->contexts->len);
	u32 event = scan_main_event(profile->scan);
	struct table numbers = {};

	for (u32 i = 0; i < profile->contexts->len; i++) {
		u32 name = g_array_index(profile->contexts, struct context, i).group;

		threads[i] = word_add(folding, interner_text(&profile->scan->cast.names, name));
	}
	array_for_each(struct cell, cell, profile->cells) {
		struct folded_line line = { threads[cell->context],
					    folding->stack_ids[cell->stack] };
		u64 key = (u64)line.thread << 32 | line.stack;

		if (cell_context(profile, cell)->event != event)
			continue;
		if (!table_get(&numbers, key))
			table_put(&numbers, key, g_array_append_val(folding->lines, line)->len);
		g_array_index(folding->lines, struct folded_line, table_get(&numbers, key) - 1)
			.count += counts_weights ? cell->tally.weight : cell->tally.samples;
	}
	table_deinit(&numbers);
}

static int line_compare(const void *a, const void *b)
{
	return COMPARE(((const struct folded_line *)b)->count,
		       ((const struct folded_line *)a)->count);
}

static void line_print(FILE *out, const struct folding *folding, const struct folded_line *line,
		       GArray *words)
{
	const char *thread = interner_text(&folding->words, line->thread);

	/* Readers trim a line, and take one that starts with # for a comment. */
	if (*thread == '#' || *thread == ' ')
		fprintf(out, "\\x%02x", *thread++);
	fputs_unlocked(thread, out);
	stacks_read(&folding->stacks, line->stack, words);
	for (u32 i = words->len; i--;) {
		fputc_unlocked(';', out);
		fputs_unlocked(interner_text(&folding->words, g_array_index(words, u32, i)), out);
	}
	fprintf(out, " %" PRIu64 "\n", line->count);
}

void folded_write(FILE *out, struct scan *scan, const struct export_options *options)
{
	struct profile_options kept = { .grouping = GROUP_THREAD_NAME, .keeps_stacks = true };
	g_autoptr(Profile) profile = profile_new(scan, &kept);
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct folded_line));
	g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(u32));
	struct folding folding = { .profile = profile, .lines = lines };

	interner_init(&folding.words);
	stacks_init(&folding.stacks);
	stacks_fold(&folding);
	lines_gather(&folding, options->counts_weights || scan->options.wall);
	g_array_sort(lines, line_compare);
	array_for_each(struct folded_line, line, lines)
		line_print(out, &folding, line, words);
	g_free(folding.stack_ids);
	stacks_deinit(&folding.stacks);
	interner_deinit(&folding.words);
}
