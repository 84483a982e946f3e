// SPDX-License-Identifier: GPL-2.0-only
/* Writes every sample as text in the order of time, as "perf script" does. */
#include <string.h>

#include "analyze/physical_frames.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/perf_file.h"
#include "output/export/raw_stack.h"

/* Samples are read out of order by a second or so. Up to this many bytes wait to be sorted. */
#define WINDOW_SIZE (32 * MIB)
#define UNKNOWN "[unknown]"
#define NO_LEAF UINT32_MAX

/* A sample that waits to be printed. Its frames are named only then, when more twins are known. */
struct entry {
	u64 time_ns;
	u32 head_size;
	u32 tail_size;
	u32 depth;
	u32 leaf;    /* the frame of a sample without a stack, or NO_LEAF */
	u32 stack[]; /* physical frames; the texts of the head and the tail follow them */
};

struct script {
	struct aggregator aggregator;
	FILE *out;
	struct dataset *data;
	bool shows_raw_stacks;
	u32 capture;
	GString *text;	  /* of the present sample */
	GArray *stack;	  /* the physical frames of the present sample */
	GPtrArray *lines; /* the text of each physical frame, made when it is first printed */
	GPtrArray *names; /* the name of each frame, fixed when it is first printed */
	GPtrArray *window;
	size_t window_size;
};

static void **slot_get(GPtrArray *array, u32 index)
{
	if (index >= array->len)
		g_ptr_array_set_size(array, (int)index + 1);
	return &array->pdata[index];
}

/* Appends "NAME (MODULE)" and a newline. */
static void frame_append(struct script *script, GString *text, const struct frame *frame,
			 bool is_inlined)
{
	const struct frames *frames = &script->data->frames;
	const char *path = module_perf_path(module_get(frames, frame->module));
	g_autofree char *module = text_printable(*path ? path : UNKNOWN);
	void **name = slot_get(script->names, (u32)(frame - frame_get(frames, 0)));

	*name = *name ?: text_printable(frame->unnamed ? UNKNOWN : frame->function);
	g_string_append_printf(text, "%s (%s)\n", (char *)*name, is_inlined ? "inlined" : module);
}

/* The lines for @physical. As in perf's stacks, an address is shown as its offset in the binary. */
static const char *physical_frame_lines(struct script *script, u32 physical)
{
	void **known = slot_get(script->lines, physical);
	struct frames *frames = &script->data->frames;
	const struct location *location;
	GString *lines;
	u64 addr = 0;

	if (*known)
		return *known;
	lines = g_string_new(NULL);
	location = physical_frame_location(frames, physical);
	if (location)
		addr = location->file_id ? location_file_offset(frames->resolver, location) :
					   location->addr;
	for (u32 i = 0, count = physical_frame_depth(frames, physical); i < count; i++) {
		g_string_append_printf(lines, "\t%16" PRIx64 " ", addr);
		frame_append(script, lines, physical_frame_get(frames, physical, i), i + 1 < count);
	}
	return *known = g_string_free(lines, FALSE);
}

static size_t entry_size(const struct entry *entry)
{
	return sizeof(*entry) + entry->depth * sizeof(u32) + entry->head_size + entry->tail_size;
}

static void entry_print(struct script *script, const struct entry *entry)
{
	const char *head = (const char *)(entry->stack + entry->depth);
	GString *text = g_string_truncate(script->text, 0);

	g_string_append_len(text, head, entry->head_size);
	if (entry->leaf != NO_LEAF)
		frame_append(script, text, frame_get(&script->data->frames, entry->leaf), false);
	for (u32 i = 0; i < entry->depth; i++)
		g_string_append(text, physical_frame_lines(script, entry->stack[i]));
	g_string_append_len(text, head + entry->head_size, entry->tail_size);
	fwrite(text->str, 1, text->len, script->out);
}

static int entry_compare(const void *a, const void *b)
{
	return COMPARE((*(struct entry *const *)a)->time_ns, (*(struct entry *const *)b)->time_ns);
}

/* Prints the oldest entries, until at most @size bytes wait. */
static void window_drain(struct script *script, size_t size)
{
	u32 count = 0;

	g_ptr_array_sort(script->window, entry_compare);
	while (script->window_size > size) {
		const struct entry *entry = script->window->pdata[count++];

		if (!ferror(script->out))
			entry_print(script, entry);
		script->window_size -= entry_size(entry);
	}
	if (count)
		g_ptr_array_remove_range(script->window, 0, count);
}

/* Copies the text and the stack of the present sample into the window. */
static void window_add(struct script *script, u64 time_ns, size_t head_size, u32 leaf)
{
	struct entry start = { time_ns, (u32)head_size, (u32)(script->text->len - head_size),
			       script->stack->len, leaf };
	struct entry *entry = g_malloc(entry_size(&start));

	*entry = start;
	for (u32 i = 0; i < start.depth; i++)
		entry->stack[i] = g_array_index(script->stack, u32, i);
	memcpy(entry->stack + start.depth, script->text->str, script->text->len);
	g_ptr_array_add(script->window, entry);
	script->window_size += entry_size(entry);
	if (script->window_size > WINDOW_SIZE)
		window_drain(script, WINDOW_SIZE / 4 * 3);
}

static bool sample_has_stack(const struct resolved_sample *resolved)
{
	return resolved->sample->stack || resolved->interval;
}

static void head_append(struct script *script, const struct resolved_sample *resolved)
{
	const struct sample *sample = resolved->sample;
	g_autofree char *thread = text_printable(context_thread_name(&resolved->context));
	g_autofree char *event =
		text_printable(summary_event(&script->data->summary, resolved->event)->name);
	const char *rest = thread;

	/* Escapes a leading # or space, which readers take for a comment or a frame. */
	if (*rest == '#' || *rest == ' ')
		g_string_append_printf(script->text, "\\x%02x", *rest++);
	g_string_append_printf(script->text,
			       "%*s %5u/%-5u [%03u] %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s: ",
			       sample_has_stack(resolved) || rest != thread ? 0 : 16, rest,
			       sample->pid, sample->tid, sample->cpu, sample->time_ns / NS_PER_S,
			       sample->time_ns % NS_PER_S / NS_PER_US, resolved->weight, event);
}

static void stack_add(struct script *script, const struct resolved_sample *resolved)
{
	size_t head_size = g_string_append_c(script->text, '\n')->len;

	physical_frames_list(&script->data->frames, resolved, script->stack);
	if (script->shows_raw_stacks && resolved->sample->stack)
		raw_stack_append(script->text, resolved->sample->stack);
	g_string_append_c(script->text, '\n');
	window_add(script, resolved->sample->time_ns, head_size, NO_LEAF);
}

/* Adds a sample without a stack. It gets one line, which names no inlined calls. */
static void leaf_add(struct script *script, const struct resolved_sample *resolved)
{
	g_array_set_size(script->stack, 0);
	g_string_append_printf(script->text, "%16" PRIx64 " ", resolved->sample->ip);
	window_add(script, resolved->sample->time_ns, script->text->len,
		   resolved->frames[resolved->depth - 1]);
}

static void script_add(void *aggregator, const struct resolved_sample *resolved)
{
	struct script *script = aggregator;

	/* Sorts each capture by itself, since the clocks of two are unrelated. */
	if (resolved->capture != script->capture)
		window_drain(script, 0);
	script->capture = resolved->capture;
	g_string_truncate(script->text, 0);
	head_append(script, resolved);
	(sample_has_stack(resolved) ? stack_add : leaf_add)(script, resolved);
	if (ferror(script->out))
		script->aggregator.needs = 0;
}

static void *script_begin(FILE *out, struct dataset *data, const struct export_options *options)
{
	struct script *script = g_new(struct script, 1);

	*script = (struct script){
		{ NEED_SAMPLES, script_add },
		out,
		data,
		options->shows_raw_stacks,
		.text = g_string_new(NULL),
		.stack = g_array_new(FALSE, FALSE, sizeof(u32)),
		.lines = g_ptr_array_new_with_free_func(g_free),
		.names = g_ptr_array_new_with_free_func(g_free),
		.window = g_ptr_array_new_with_free_func(g_free),
	};
	data->keeps_snapshots = options->shows_raw_stacks;
	return script;
}

static void script_end(FILE *out, void *aggregator, const struct export_options *options)
{
	g_autofree struct script *script = aggregator;

	window_drain(script, 0);
	g_string_free(script->text, TRUE);
	g_array_unref(script->stack);
	g_ptr_array_unref(script->lines);
	g_ptr_array_unref(script->names);
	g_ptr_array_unref(script->window);
}

const struct exporter script_exporter = { "script", script_begin, script_end, GRAIN_FUNCTION,
					  EXPORTS_RAW_STACKS };
