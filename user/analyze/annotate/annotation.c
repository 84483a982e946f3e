// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/stages.h"
#include "base/error.h"

const char *const frame_part_names[] = { "body", "prologue", "epilogue" };

static bool is_on_entry_line(const struct piece *piece, const struct step *step)
{
	const struct step *entry = piece_step(piece, 0);

	return step->frame_count == 1 && entry->frame_count == 1 && entry->frames->line &&
	       step->frames->line == entry->frames->line &&
	       step->frames->file == entry->frames->file;
}

/*
 * A cold part has no prologue. Elsewhere it includes what the line of the opening brace puts in the
 * frame: arguments and a canary.
 */
static void prologue_adjust(struct piece *piece)
{
	struct step *entry = piece_step(piece, 0), *end = entry,
		    *last = entry + piece->steps->len - 1;

	for (struct step *step = entry; !piece->has_entry && step <= last; step++)
		if (step->opcode.part == PART_PROLOGUE)
			step->opcode.part = PART_BODY;
	if (entry->opcode.part != PART_PROLOGUE)
		return;
	while (end < last && end->opcode.does.flow == FLOW_NEXT && is_on_entry_line(piece, end))
		end++;
	/* A function that is written on one line has its body there too. */
	if (is_on_entry_line(piece, end))
		return;
	for (struct step *step = entry; step < end; step++)
		if (step->opcode.traits & OPCODE_USES_FRAME)
			step->opcode.part = PART_PROLOGUE;
}

static int piece_compare(const void *a, const void *b)
{
	const struct heat *left = &((const struct piece *)a)->heat;
	const struct heat *right = &((const struct piece *)b)->heat;

	return tally_compare(right->self, left->self) ?: tally_compare(right->calls, left->calls);
}

static void pieces_sum(struct annotation *annotation)
{
	array_for_each(struct piece, piece, annotation->pieces) {
		prologue_adjust(piece);
		piece_flow_trace(piece, event_is_time(annotation_event(annotation)));
		heat_add(&annotation->heat, &piece->heat);
		array_for_each(struct step, step, piece->steps) {
			if (!step->frame_count)
				continue;
			tally_add(&annotation->exact, step->exact);
			parts_add(annotation->parts, step->parts);
		}
	}
	g_array_sort(annotation->pieces, piece_compare);
}

static void notes_add(struct annotation *annotation)
{
	const struct piece *first = &g_array_index(annotation->pieces, struct piece, 0);
	const char *module = annotation->module.name;
	bool has_unknown = false;

	if (annotation->has_only_outline)
		annotation_note(
			annotation,
			"the recorded build of %s is gone but for its names and unwind rules, so these are offsets into the function; name the directory of that build with --debug-dir",
			module);
	else if (annotation->module.file_id && !first->has_code)
		annotation_note(
			annotation,
			"the code of %s cannot be shown: it is not for x86 or arm64, or the file is damaged",
			module);
	if (annotation->frame.unnamed)
		annotation_note(
			annotation, "this code has no symbol; %s",
			first->has_entry ?
				"call-frame information says where its function begins and ends" :
				"where its function begins is unknown, so it is shown from the sampled address on");
	if (first->has_code && !annotation->excerpts->len)
		annotation_note(
			annotation,
			"%s has no source lines for it; build with -g, install its debug symbols, or use --debug-dir or DEBUGINFOD_URLS",
			module);
	array_for_each(struct piece, piece, annotation->pieces)
		array_for_each(struct step, step, piece->steps)
			has_unknown |=
				step->frame_count && (step->opcode.traits & OPCODE_IS_UNKNOWN);
	if (has_unknown)
		annotation_note(
			annotation,
			".byte stands for data, or for an instruction that this version of Capstone does not know");
}

static struct annotation *annotation_start(struct scan *scan,
					   const struct annotation_options *options)
{
	struct annotation *annotation = g_new(struct annotation, 1);

	*annotation = (struct annotation){
		.options = *options,
		.scan = scan,
		.event = scan_main_event(scan),
		.namesakes = g_array_new(FALSE, FALSE, sizeof(struct namesake)),
		.pieces = g_array_new(FALSE, FALSE, sizeof(struct piece)),
		.excerpts = g_array_new(FALSE, FALSE, sizeof(struct excerpt)),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.texts = g_string_chunk_new(16 * KIB),
	};
	g_array_set_clear_func(annotation->pieces, piece_clear);
	g_array_set_clear_func(annotation->excerpts, excerpt_clear);
	trust_init(&annotation->trust, scan, annotation->event);
	return annotation;
}

static const char *emptiness_explain(const struct scan *scan)
{
	const struct capture_summary *capture = summary_capture(&scan->summary, 0);

	if (filter_is_set(scan->options.filter))
		return "no samples pass the filters, so there is nothing to annotate";
	if (capture->capture_events.pause_count)
		return "there are no samples to annotate, and the recording was paused; resume it while the program works";
	if (capture->state.is_running)
		return "there are no samples to annotate yet; try again later";
	return "there are no samples to annotate; record for longer or at a higher rate";
}

struct annotation *annotation_new(struct scan *scan, const struct annotation_options *options,
				  GError **error)
{
	g_autoptr(GArray) spots = spots_collect(scan);
	g_autoptr(Annotation) annotation = annotation_start(scan, options);

	if (!scan_check(scan, error))
		return NULL;
	if (!spots->len) {
		fail(error, "%s", emptiness_explain(scan));
		return NULL;
	}
	if (!subject_choose(annotation, spots, error) || !pieces_build(annotation, spots, error))
		return NULL;
	pieces_sum(annotation);
	excerpts_build(annotation);
	notes_add(annotation);
	return g_steal_pointer(&annotation);
}

void annotation_free(struct annotation *annotation)
{
	trust_deinit(&annotation->trust);
	vmlinux_close(&annotation->vmlinux);
	g_array_unref(annotation->namesakes);
	g_array_unref(annotation->pieces);
	g_array_unref(annotation->excerpts);
	g_ptr_array_unref(annotation->notes);
	g_string_chunk_free(annotation->texts);
	g_free(annotation);
}
