// SPDX-License-Identifier: GPL-2.0-only
/* `blip annotate` as JSON. */
#include "analyze/annotate/annotation.h"
#include "output/json/rows.h"
#include "output/json/summary.h"
#include "output/writers.h"

static const char *const reason_keys[] = {
	[CAUSED_BY_UNKNOWN] = "unknown", [CAUSED_BY_CALLER] = "caller",
	[CAUSED_BY_ITSELF] = "itself",	 [CAUSED_BY_PREVIOUS] = "previous",
	[CAUSED_BY_BRANCH] = "branch",	 [CAUSED_BY_MEMORY] = "memory",
	[CAUSED_BY_SLOW] = "slow",	 [CAUSED_BY_CALLEE] = "callee",
};

static void tally_set(json_t *object, const char *prefix, struct tally tally)
{
	g_autofree char *samples = g_strconcat(prefix, "samples", NULL);
	g_autofree char *weight = g_strconcat(prefix, "weight", NULL);

	json_set_count(object, samples, tally.samples);
	json_set_count(object, weight, tally.weight);
}

static void cost_set(json_t *object, const struct cost *cost)
{
	tally_set(object, "", cost->self);
	tally_set(object, "cause_", cost->cause);
	tally_set(object, "call_", cost->calls);
}

static void phases_set(json_t *object, const struct tally *phases)
{
	tally_set(object, "prologue_", phases[PHASE_PROLOGUE]);
	tally_set(object, "epilogue_", phases[PHASE_EPILOGUE]);
}

static void frame_set(json_t *object, const struct source_frame *frame)
{
	json_set_text(object, "function", frame->function);
	json_set_text(object, "file", frame->file);
	json_set_count_if(object, "line", frame->file, frame->line);
}

static void excerpt_set(json_t *object, const struct excerpt *excerpt)
{
	json_t *call, *lines;

	json_set_text(object, "function", excerpt->function);
	json_set_text(object, "file", excerpt->file->path);
	json_set_text(object, "found", excerpt->file->found_path);
	json_set_text(object, "state", source_state_text(excerpt->file->state)->key);
	json_set_flag(object, "mismatch", source_is_suspect(excerpt->file));
	call = json_set_object_if(object, "inlined_at", excerpt->call);
	if (call)
		frame_set(call, excerpt->call);
	lines = json_set_array(object, "lines");
	array_for_each(struct excerpt_line, line, excerpt->lines) {
		json_t *element = json_add_object(lines);

		json_set_count(element, "line", line->number);
		json_set_text(element, "text", source_line(excerpt->file, line->number));
		cost_set(element, &line->cost);
		tally_set(element, "inlined_", line->inlined);
		phases_set(element, line->cost.phases);
	}
}

static void insn_set(json_t *object, const struct code_range *range, const struct insn *insn)
{
	g_autoptr(GString) bytes = g_string_new(NULL);
	const struct insn *cause = insn->cause == NO_INDEX ? NULL : range_insn(range, insn->cause);
	json_t *likely, *frames;

	for (u8 i = 0; range->has_code && i < insn->disasm.does.size; i++)
		g_string_append_printf(bytes, "%02x", insn->disasm.bytes[i]);
	json_set_address_if(object, "address", true, insn->disasm.addr);
	json_set_count(object, "offset", insn->disasm.addr - range->addr);
	json_set_text(object, "bytes", range->has_code ? bytes->str : NULL);
	json_set_text(object, "text", insn->disasm.text);
	json_set_text(object, "target", insn->target);
	json_set_count(object, "block", insn->block + 1);
	json_set_text(object, "part", frame_phase_names[insn->disasm.phase]);
	cost_set(object, &insn->cost);
	json_set_count(object, "exact_samples", insn->cost.exact.samples);
	likely = json_set_object_if(object, "likely_cause", insn_inexact(insn).samples);
	if (likely) {
		json_set_text(likely, "reason", reason_keys[insn->reason]);
		json_set_address_if(likely, "address", cause, cause ? cause->disasm.addr : 0);
	}
	frames = json_set_array(object, "frames");
	for (u32 i = 0; i < insn->frame_count; i++)
		frame_set(json_add_object(frames), &insn->frames[i]);
}

static void block_set(json_t *object, const struct insn *first, const struct cost *cost)
{
	json_set_count(object, "block", first->block + 1);
	json_set_address_if(object, "address", true, first->disasm.addr);
	cost_set(object, cost);
}

static json_t *range_json(const struct code_range *range)
{
	json_t *object = json_object(), *blocks, *insns;

	json_set_text(object, "name", range->name);
	json_set_text(object, "symbol", range->linker_name);
	json_set_flag(object, "inlined", range->is_inliner);
	json_set_text(object, "tier", range->tier);
	json_set_address_if(object, "address", range->end_addr, range->addr);
	cost_set(object, &range->cost);
	blocks = json_set_array(object, "blocks");
	array_for_each(struct basic_block, block, range->blocks)
		if (block->is_own && range->has_code)
			block_set(json_add_object(blocks), range_insn(range, block->first),
				  &block->cost);
	insns = json_set_array(object, "instructions");
	array_for_each(struct insn, insn, range->insns)
		if (insn->frame_count && range->end_addr)
			insn_set(json_add_object(insns), range, insn);
	return object;
}

static void lists_set(json_t *root, const struct annotation *annotation)
{
	const struct frames *frames = &annotation->data->frames;
	json_t *other_matches = json_set_array(root, "other_matches");
	json_t *notes = json_set_array(root, "notes");
	json_t *excerpts = json_set_array(root, "sources");

	array_for_each(struct other_match, match, annotation->choice.other_matches) {
		const struct frame *frame = frame_get(frames, match->frame);
		json_t *element = json_add_object(other_matches);

		json_set_text(element, "function", frame->function);
		json_set_text(element, "module", module_get(frames, frame->module)->name);
		tally_set(element, "", match->tally);
	}
	json_add_texts(notes, annotation->notes);
	array_for_each(struct excerpt, excerpt, annotation->excerpts)
		excerpt_set(json_add_object(excerpts), excerpt);
}

void annotation_write_json(const struct printer *out, const struct annotation *annotation)
{
	const struct dataset *data = annotation->data;
	json_t *root = json_object();
	struct row_writer rows;

	json_set_text(root, "function", annotation->code.frame.function);
	json_set_text(root, "module", annotation->code.module.name);
	json_set_text(root, "path", annotation->code.module.path);
	json_set_flag(root, "inlined", annotation->code.frame.inlined);
	json_set_text(root, "event", annotation_event(annotation)->name);
	json_set_text(root, "unit", event_is_time(annotation_event(annotation)) ? "ns" : "events");
	cost_set(root, &annotation->cost);
	json_set_real(root, "share",
		      tally_share(annotation->cost.self, data->stats[annotation->event].all));
	json_set_count(root, "exact_samples", annotation->cost.exact.samples);
	phases_set(root, annotation->cost.phases);
	tally_set(root, "lineless_", annotation->lineless);
	trust_json_set(root, &annotation->trust, &data->summary);
	lists_set(root, annotation);
	rows = rows_begin(out, root, "code");
	array_for_each(struct code_range, range, annotation->code.ranges)
		rows_add(&rows, range_json(range));
	rows_end(&rows);
}
