// SPDX-License-Identifier: GPL-2.0-only
/* Writes one line for each distinct stack with its count, which flame graph tools read. */
#include <string.h>

#include "analyze/profile.h"
#include "base/threads/parallel.h"
#include "base/text.h"
#include "output/export/export.h"

/* Threads spell the lines in pieces, which have fewer lines if those may be very long. */
#define PIECE_LINES 512
#define PIECE_MOST_SIZE (64 * MIB)
/* The stacks of so many lines are read together, so that their cache misses overlap. */
#define GROUP_LINES 16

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
	size_t longest_name;
	GArray *lines;
	u32 piece_lines;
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
		folding->longest_name = MAX(folding->longest_name, folding->names[id].size);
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

static void line_append(struct buffer *text, const struct folding *folding,
			const struct folded_line *line, const struct buffer *frames)
{
	const char *thread = interner_text(&folding->words, line->thread);

	/* Escapes a leading space or #: readers would trim it, or see a comment. */
	if (*thread == '#' || *thread == ' ')
		buffer_text(text, *thread++ == '#' ? "\\x23" : "\\x20");
	buffer_text(text, thread);
	for (const u32 *frame = (void *)frames->at; frame > (const u32 *)(void *)frames->bytes;) {
		struct blob name = folding->names[*--frame];

		buffer_byte(text, ';');
		buffer_append(text, name.bytes, name.size);
	}
	buffer_byte(text, ' ');
	buffer_decimal(text, line->count);
	buffer_byte(text, '\n');
}

/* Fills each of @frames with the stack of one of the @count @lines, leaf first. */
static void group_read(const struct stacks *stacks, const struct folded_line *lines, u32 count,
		       struct buffer *frames)
{
	u32 ids[GROUP_LINES];

	for (u32 i = 0; i < count; i++) {
		ids[i] = lines[i].stack;
		buffer_clear(&frames[i]);
	}
	for (u32 left = count; left;) {
		left = 0;
		for (u32 i = 0; i < count; i++) {
			struct stack_node node = stacks_node(stacks, ids[i]);

			if (ids[i] == STACK_EMPTY)
				continue;
			buffer_append(&frames[i], &node.frame, sizeof(node.frame));
			ids[i] = node.parent;
			left++;
		}
	}
}

static void piece_spell(void *context, u32 piece, struct buffer *text)
{
	const struct folding *folding = context;
	const struct folded_line *lines = (void *)folding->lines->data;
	u32 first = piece * folding->piece_lines;
	u32 end = MIN(first + folding->piece_lines, folding->lines->len);
	struct buffer frames[GROUP_LINES] = {};

	for (u32 count; (count = MIN(end - first, GROUP_LINES)); first += count) {
		group_read(&folding->profile->stacks, lines + first, count, frames);
		for (u32 i = 0; i < count; i++)
			line_append(text, folding, &lines[first + i], &frames[i]);
	}
	for (u32 i = 0; i < GROUP_LINES; i++)
		buffer_deinit(&frames[i]);
}

static void lines_print(FILE *out, struct folding *folding)
{
	size_t longest = folding->longest_name * stacks_most_depth(&folding->profile->stacks);

	folding->piece_lines = (u32)CLAMP(PIECE_MOST_SIZE / (longest + 1), 1, PIECE_LINES);
	parallel_print(out, (folding->lines->len + folding->piece_lines - 1) / folding->piece_lines,
		       piece_spell, folding);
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
