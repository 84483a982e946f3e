// SPDX-License-Identifier: GPL-2.0-only
/* Writes one line for each distinct stack with its count, which flame graph tools read. */
#include <string.h>

#include "analyze/profile.h"
#include "base/text.h"
#include "output/export/export.h"

#define WRITE_SIZE (256 * KIB)

struct folded_line {
	u32 thread; /* the id in folding.words of the text that starts the line */
	u32 stack;
	u64 count;
	bool is_idle;
};

/* A line holds only names, so stacks that differ only in their modules are merged. */
struct folding {
	struct profile *profile;
	struct interner words;
	struct blob *names; /* by frame */
	u32 *stack_ids;	    /* for each stack, the first stack with the same names */
	GArray *lines;
};

static u32 word_add(struct folding *folding, const char *name)
{
	g_autofree char *word = text_printable(name);

	return interner_add_text(&folding->words, g_strdelimit(word, ";", ':'));
}

static u32 frame_word(struct folding *folding, const struct frame *frame)
{
	g_autofree char *file = NULL, *name = NULL;

	if (!frame->file)
		return word_add(folding, frame->function);
	file = g_path_get_basename(frame->file);
	name = g_strdup_printf("%s (%s:%u)", frame->function, file, frame->line);
	return word_add(folding, name);
}

static void stacks_fold(struct folding *folding)
{
	const struct frames *frames = &folding->profile->data->frames;
	struct stacks *stacks = &folding->profile->stacks;
	u32 frame_count = frames->all->len, stack_count = stacks->nodes->len;
	g_autofree u32 *first_of_word = g_new(u32, frame_count);
	g_autofree u32 *namesakes = g_new(u32, frame_count);

	folding->names = g_new(struct blob, frame_count);
	for (u32 id = 0, word_count = 0; id < frame_count; id++) {
		u32 word = frame_word(folding, frame_get(frames, id));
		const char *name = interner_text(&folding->words, word);

		if (word == word_count)
			first_of_word[word_count++] = id;
		namesakes[id] = first_of_word[word];
		folding->names[id] = (struct blob){ name, strlen(name) };
	}
	folding->stack_ids = g_new0(u32, stack_count);
	for (u32 id = STACK_EMPTY + 1; id < stack_count; id++) {
		struct stack_node node = stacks_node(stacks, id);
		u32 parent = folding->stack_ids[node.parent], frame = namesakes[node.frame];

		folding->stack_ids[id] = parent == node.parent && frame == node.frame ?
						 id :
						 stacks_child(stacks, parent, frame);
	}
}

/* What the lines of a label set begin with: the thread's name, and "[idle]" for an idle thread. */
static struct folded_line line_begin(struct folding *folding, const struct label_set *set)
{
	const struct dataset *data = folding->profile->data;
	const struct thread_entry *thread;
	g_autofree char *words = NULL;
	u32 word;

	if (!data->options.wall)
		return (struct folded_line){ word_add(
			folding,
			interner_text(&data->threads.names, set->values[LABEL_THREAD_NAME])) };
	thread = thread_get(&data->threads, set->values[LABEL_THREAD]);
	word = word_add(folding, thread->name);
	if (!thread->is_idle)
		return (struct folded_line){ word };
	words = g_strconcat(interner_text(&folding->words, word), ";[idle]", NULL);
	return (struct folded_line){ interner_add_text(&folding->words, words), .is_idle = true };
}

static void lines_gather(struct folding *folding, bool counts_weights)
{
	const struct profile *profile = folding->profile;
	const GArray *sets = profile->labels.sets;
	g_autofree struct folded_line *starts = g_new(struct folded_line, sets->len);
	u32 event = dataset_main_event(profile->data);
	g_auto(Table) indexes = {};

	for (u32 i = 0; i < sets->len; i++)
		starts[i] = line_begin(folding, &g_array_index(sets, struct label_set, i));
	array_for_each(struct cell, cell, profile->cells) {
		struct folded_line line = starts[cell->labels];
		u32 index;

		if (cell_label(profile, cell, LABEL_EVENT) != event)
			continue;
		line.stack = folding->stack_ids[cell->stack];
		index = array_intern(folding->lines, &indexes, (u64)line.thread << 32 | line.stack,
				     &line);
		g_array_index(folding->lines, struct folded_line, index).count +=
			counts_weights ? cell->tally.weight : cell->tally.samples;
	}
}

static int line_compare(const void *a_data, const void *b_data)
{
	const struct folded_line *a = a_data, *b = b_data;

	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->count, a->count);
}

static void line_append(GString *text, const struct folding *folding,
			const struct folded_line *line, GArray *frames)
{
	const char *thread = interner_text(&folding->words, line->thread);
	char count[sizeof(" 18446744073709551615\n")];

	/* Escapes a leading space or #: readers would trim it, or see a comment. */
	if (*thread == '#' || *thread == ' ')
		g_string_append_printf(text, "\\x%02x", *thread++);
	g_string_append(text, thread);
	stacks_read(&folding->profile->stacks, line->stack, frames);
	for (u32 i = frames->len; i--;) {
		struct blob name = folding->names[g_array_index(frames, u32, i)];

		g_string_append_c(text, ';');
		g_string_append_len(text, name.bytes, (gssize)name.size);
	}
	g_string_append_len(text, count,
			    snprintf(count, sizeof(count), " %" PRIu64 "\n", line->count));
}

static void lines_print(FILE *out, const struct folding *folding)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GString) text = g_string_new(NULL);

	array_for_each(struct folded_line, line, folding->lines) {
		line_append(text, folding, line, frames);
		if (text->len >= WRITE_SIZE) {
			fwrite(text->str, 1, text->len, out);
			g_string_truncate(text, 0);
		}
	}
	fwrite(text->str, 1, text->len, out);
}

static void *folded_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	return profile_new(data, data->options.wall ? LABEL_BIT(THREAD) : LABEL_BIT(THREAD_NAME),
			   STACKS_OF_FRAMES);
}

static void folded_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autoptr(Profile) profile = aggregator;
	g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct folded_line));
	struct folding folding = { .profile = profile, .lines = lines };

	stacks_fold(&folding);
	lines_gather(&folding, options->counts_weights || profile->data->options.wall);
	g_array_sort(lines, line_compare);
	lines_print(out, &folding);
	g_free(folding.stack_ids);
	g_free(folding.names);
	interner_deinit(&folding.words);
}

const struct exporter folded_exporter = { "folded", folded_begin, folded_end, GRAIN_FUNCTION,
					  EXPORTS_ONE_EVENT | EXPORTS_WEIGHTS_ON_REQUEST |
						  EXPORTS_LINES_ON_REQUEST };
