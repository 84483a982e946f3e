// SPDX-License-Identifier: GPL-2.0-only
/* `blip annotate` as JSON. */
#include "analyze/annotate/annotation.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static const char *const blame_keys[] = {
	[BLAME_UNKNOWN] = "unknown",   [BLAME_CALLER] = "caller", [BLAME_ITSELF] = "itself",
	[BLAME_PREVIOUS] = "previous", [BLAME_BRANCH] = "branch", [BLAME_MEMORY] = "memory",
	[BLAME_SLOW] = "slow",	       [BLAME_CALLEE] = "callee",
};

/* A string, because a kernel's addresses do not fit the numbers of most JSON readers. */
static void address_set(json_t *object, const char *key, u64 addr)
{
	g_autofree char *text = g_strdup_printf("0x%" PRIx64, addr);

	json_set_text(object, key, text);
}

static void tally_set(json_t *object, const char *prefix, struct tally tally)
{
	g_autofree char *samples = g_strconcat(prefix, "samples", NULL);
	g_autofree char *weight = g_strconcat(prefix, "weight", NULL);

	json_set_count(object, samples, tally.samples);
	json_set_count(object, weight, tally.weight);
}

static void heat_set(json_t *object, const struct heat *heat)
{
	tally_set(object, "", heat->self);
	tally_set(object, "cause_", heat->cause);
	tally_set(object, "call_", heat->calls);
}

static void parts_set(json_t *object, const struct tally *parts)
{
	tally_set(object, "prologue_", parts[PART_PROLOGUE]);
	tally_set(object, "epilogue_", parts[PART_EPILOGUE]);
}

static void frame_set(json_t *object, const struct source_frame *frame)
{
	json_set_text(object, "function", frame->function);
	json_set_text(object, "file", frame->file);
	json_set_count_if(object, "line", frame->file, frame->line);
}

static void excerpt_set(json_t *object, const struct excerpt *excerpt)
{
	json_t *lines;

	json_set_text(object, "function", excerpt->function);
	json_set_text(object, "file", excerpt->file->path);
	json_set_text(object, "found", excerpt->file->found_path);
	json_set_text(object, "state", source_state_text(excerpt->file->state)->key);
	json_set_flag(object, "mismatch", source_is_suspect(excerpt->file));
	if (excerpt->call)
		frame_set(json_set_object(object, "inlined_at"), excerpt->call);
	else
		json_set_null(object, "inlined_at");
	lines = json_set_array(object, "lines");
	array_for_each(struct excerpt_line, line, excerpt->lines) {
		json_t *element = json_add_object(lines);

		json_set_count(element, "line", line->number);
		json_set_text(element, "text", source_line(excerpt->file, line->number));
		heat_set(element, &line->heat);
		tally_set(element, "inlined_", line->inlined);
		parts_set(element, line->parts);
	}
}

static void culprit_set(json_t *object, const struct piece *piece, const struct step *step)
{
	json_t *culprit;

	if (!step_inexact(step).samples) {
		json_set_null(object, "likely_cause");
		return;
	}
	culprit = json_set_object(object, "likely_cause");
	json_set_text(culprit, "reason", blame_keys[step->blame]);
	if (step->culprit == NO_INDEX)
		json_set_null(culprit, "address");
	else
		address_set(culprit, "address", piece_step(piece, step->culprit)->opcode.addr);
}

static void step_set(json_t *object, const struct piece *piece, const struct step *step)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	json_t *frames;

	for (u8 i = 0; piece->has_code && i < step->opcode.does.size; i++)
		g_string_append_printf(bytes, "%02x", step->opcode.bytes[i]);
	address_set(object, "address", step->opcode.addr);
	json_set_count(object, "offset", step->opcode.addr - piece->addr);
	json_set_text(object, "bytes", piece->has_code ? bytes->str : NULL);
	json_set_text(object, "text", step->opcode.text);
	json_set_text(object, "target", step->target);
	json_set_count(object, "block", step->block + 1);
	json_set_text(object, "part", frame_part_names[step->opcode.part]);
	heat_set(object, &step->heat);
	json_set_count(object, "exact_samples", step->exact.samples);
	culprit_set(object, piece, step);
	frames = json_set_array(object, "frames");
	for (u32 i = 0; i < step->frame_count; i++)
		frame_set(json_add_object(frames), &step->frames[i]);
}

static void block_set(json_t *object, const struct piece *piece, const struct block *block)
{
	const struct step *first = piece_step(piece, block->first);

	json_set_count(object, "block", first->block + 1);
	address_set(object, "address", first->opcode.addr);
	heat_set(object, &block->heat);
}

static json_t *piece_json(const struct piece *piece)
{
	json_t *object = json_object(), *blocks, *steps;

	json_set_text(object, "name", piece->name);
	json_set_text(object, "symbol", piece->linker_name);
	json_set_flag(object, "inlined", piece->is_host);
	address_set(object, "address", piece->addr);
	heat_set(object, &piece->heat);
	blocks = json_set_array(object, "blocks");
	array_for_each(struct block, block, piece->blocks)
		if (block->is_own && piece->has_code)
			block_set(json_add_object(blocks), piece, block);
	steps = json_set_array(object, "instructions");
	array_for_each(struct step, step, piece->steps)
		if (step->frame_count)
			step_set(json_add_object(steps), piece, step);
	return object;
}

static void lists_set(json_t *root, const struct annotation *annotation)
{
	const struct frames *frames = &annotation->scan->frames;
	json_t *namesakes = json_set_array(root, "other_matches");
	json_t *notes = json_set_array(root, "notes");
	json_t *excerpts = json_set_array(root, "sources");

	array_for_each(struct namesake, namesake, annotation->namesakes) {
		const struct frame *frame = frame_get(frames, namesake->frame);
		json_t *element = json_add_object(namesakes);

		json_set_text(element, "function", frame->function);
		json_set_text(element, "module", module_get(frames, frame->module)->name);
		tally_set(element, "", namesake->tally);
	}
	json_add_texts(notes, annotation->notes);
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		excerpt_set(json_add_object(excerpts), excerpt);
}

void annotation_write_json(const struct printer *out, const struct annotation *annotation)
{
	const struct scan *scan = annotation->scan;
	json_t *root = json_object();
	struct row_writer rows;

	json_set_text(root, "function", annotation->frame.function);
	json_set_text(root, "module", annotation->module.name);
	json_set_text(root, "path", annotation->module.path);
	json_set_flag(root, "inlined", annotation->frame.inlined);
	json_set_text(root, "event", annotation_event(annotation)->name);
	json_set_text(root, "unit", event_is_time(annotation_event(annotation)) ? "ns" : "events");
	heat_set(root, &annotation->heat);
	json_set_real(root, "share",
		      tally_share(annotation->heat.self, scan->hits[annotation->event].all));
	json_set_count(root, "exact_samples", annotation->exact.samples);
	parts_set(root, annotation->parts);
	tally_set(root, "lineless_", annotation->lineless);
	trust_json_set(root, &annotation->trust, &scan->summary);
	lists_set(root, annotation);
	rows = rows_begin(out, root, "code");
	array_for_each(struct piece, piece, annotation->pieces)
		rows_add(&rows, piece_json(piece));
	rows_end(&rows);
}
