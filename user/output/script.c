// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/places.h"
#include "base/text.h"
#include "output/export.h"
#include "output/raw_stack.h"

/* Samples are read out of order by a second or so. This much text waits to be put in order. */
#define WINDOW_SIZE (32 * MIB)
#define UNKNOWN "[unknown]"

struct entry {
	u64 time_ns;
	size_t size;
	char text[];
};

struct script {
	FILE *out;
	struct scan *scan;
	GString *text;	  /* of the present sample */
	GArray *places;	  /* likewise */
	GPtrArray *lines; /* for each place, made when it is first met */
	GPtrArray *window;
	size_t window_size;
};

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

		fwrite(entry->text, 1, entry->size, script->out);
		script->window_size -= entry->size;
	}
	if (count)
		g_ptr_array_remove_range(script->window, 0, count);
}

static void window_add(struct script *script, u64 time_ns)
{
	struct entry *entry = g_malloc(sizeof(*entry) + script->text->len);

	entry->time_ns = time_ns;
	entry->size = script->text->len;
	memcpy(entry->text, script->text->str, entry->size);
	g_ptr_array_add(script->window, entry);
	script->window_size += entry->size;
	if (script->window_size > WINDOW_SIZE)
		window_drain(script, WINDOW_SIZE / 4 * 3);
}

static void frame_append(GString *text, const struct frames *frames, const struct frame *frame,
			 u64 addr, bool is_inlined)
{
	const char *path = module_perf_path(module_get(frames, frame->module));
	g_autofree char *function = text_printable(frame->unnamed ? UNKNOWN : frame->function);
	g_autofree char *module = text_printable(*path ? path : UNKNOWN);

	g_string_append_printf(text, "%16" PRIx64 " %s (%s)\n", addr, function,
			       is_inlined ? "inlined" : module);
}

/* In a stack, perf gives the offset in the binary for an address. */
static const char *place_lines(struct script *script, u32 place)
{
	struct scan *scan = script->scan;
	const struct location *location;
	GString *lines;
	u64 addr = 0;

	if (place >= script->lines->len)
		g_ptr_array_set_size(script->lines, (int)place + 1);
	if (script->lines->pdata[place])
		return script->lines->pdata[place];
	lines = g_string_new(NULL);
	location = place_location(scan, place);
	if (location)
		addr = location->file_id ? location_file_offset(scan, location) : location->addr;
	for (u32 i = 0, count = place_frame_count(scan, place); i < count; i++) {
		g_string_append_c(lines, '\t');
		frame_append(lines, &scan->frames, place_frame(scan, place, i), addr,
			     i + 1 < count);
	}
	return script->lines->pdata[place] = g_string_free(lines, FALSE);
}

static bool hit_has_stack(const struct hit *hit)
{
	return hit->sample->stack || hit->stint;
}

static void head_append(struct script *script, const struct hit *hit)
{
	const struct sample *sample = hit->sample;
	g_autofree char *thread = text_printable(scene_thread_name(&hit->scene));
	g_autofree char *event =
		text_printable(summary_event(&script->scan->summary, hit->event)->name);
	const char *rest = thread;

	/* Readers take a line that starts with # for a comment, and with a space for a frame. */
	if (*rest == '#' || *rest == ' ')
		g_string_append_printf(script->text, "\\x%02x", *rest++);
	g_string_append_printf(script->text,
			       "%*s %5u/%-5u [%03u] %5" PRIu64 ".%06" PRIu64 ": %10" PRIu64 " %s: ",
			       hit_has_stack(hit) || rest != thread ? 0 : 16, rest, sample->pid,
			       sample->tid, sample->cpu, sample->time_ns / NS_PER_S,
			       sample->time_ns % NS_PER_S / NS_PER_US, hit->weight, event);
}

static void stack_append(struct script *script, const struct hit *hit, bool is_raw)
{
	places_of_hit(script->scan, hit, script->places);
	g_string_append_c(script->text, '\n');
	array_for_each(const u32, place, script->places)
		g_string_append(script->text, place_lines(script, *place));
	if (is_raw && hit->sample->stack)
		raw_stack_append(script->text, hit->sample->stack);
	g_string_append_c(script->text, '\n');
}

/* Without a stack there is one line, and so no room for inlined calls. */
static void leaf_append(struct script *script, const struct hit *hit)
{
	frame_append(script->text, &script->scan->frames,
		     frame_get(&script->scan->frames, hit->frames[hit->depth - 1]), hit->sample->ip,
		     false);
}

void script_write(FILE *out, struct scan *scan, const struct export_options *options)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) window = g_ptr_array_new_with_free_func(g_free);
	struct script script = { out, scan, text, places, lines, window };
	u32 capture = 0;

	for (const struct hit *hit; !ferror(out) && (hit = scan_next(scan));) {
		/* The clocks of two captures have nothing to do with each other. */
		if (hit->capture != capture)
			window_drain(&script, 0);
		capture = hit->capture;
		g_string_truncate(text, 0);
		head_append(&script, hit);
		if (hit_has_stack(hit))
			stack_append(&script, hit, options->shows_raw_stacks);
		else
			leaf_append(&script, hit);
		window_add(&script, hit->sample->time_ns);
	}
	window_drain(&script, 0);
}
