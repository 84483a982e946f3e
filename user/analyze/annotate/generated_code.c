// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/annotate/generated_code.h"

#include "analyze/annotate/address_counts.h"
#include "capture/types/jit_lines.h"

/* A location of the annotated function, or of another one in the same piece of generated code. */
struct sampled_place {
	/* NULL where it was interpreted, or only a name is known. */
	const struct generated_code *code;
	const struct location *location;
	const struct address_counts *counts;
	bool is_own;
};

static bool place_is_own(const struct generated_request *request, u32 location)
{
	struct expansion expansion = frames_expand(&request->data->frames, location);

	for (u32 i = 0; i < expansion.count; i++)
		if (expansion_frame(&request->data->frames, expansion, i) == request->frame)
			return true;
	return false;
}

static int place_compare(const void *left, const void *right)
{
	const struct sampled_place *a = left, *b = right;
	int order = COMPARE(a->code ? a->code->number : 0, b->code ? b->code->number : 0);

	return order						     ?:
		       COMPARE(a->location->addr, b->location->addr) ?:
		       COMPARE(a->location->frames->line, b->location->frames->line);
}

static GArray *places_list(const struct generated_request *request)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct sampled_place));

	array_for_each(struct address_counts, counts, request->all_counts) {
		const struct location *location = resolver_location(
			request->data->resolver, counts->location, DETAIL_FUNCTION);
		struct sampled_place place = { location->code, location, counts,
					       place_is_own(request, counts->location) };

		if (location->frames && (place.code || place.is_own))
			g_array_append_val(places, place);
	}
	g_array_sort(places, place_compare);
	return places;
}

/* Gives @insn its frames, from the innermost to the outermost call of the annotated function. */
static void frames_set(const struct generated_request *request, const struct code_range *range,
		       struct insn *insn, const struct jit_line *lines, u32 count)
{
	const struct frame *annotated = frame_get(&request->data->frames, request->frame);
	struct source_frame *frames;

	if (!request->data->options.inlines) {
		lines += count - 1;
		count = 1;
	}
	count -= range->is_inliner;
	while (range->is_inliner && count &&
	       strcmp(lines[count - 1].function, annotated->name) != 0)
		count--;
	if (!count)
		return;
	insn->frames = frames = g_new0(struct source_frame, count);
	insn->frame_count = count;
	for (u32 i = 0; i < count; i++) {
		frames[i].function = i + 1 < count ? lines[i].function : annotated->function;
		frames[i].file = *lines[i].file && lines[i].line ? lines[i].file : NULL;
		frames[i].line = lines[i].line;
	}
}

static void insns_decode(const struct generated_request *request, struct code_range *range,
			 const struct sampled_place *first, const struct sampled_place *end)
{
	const struct generated_code *code = first->code;
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(u64));
	g_autoptr(GArray) opcodes = NULL;

	for (const struct sampled_place *at = first; at < end; at++)
		if (at->counts->self.samples)
			g_array_append_val(starts, at->location->addr);
	opcodes = disassemble(&(struct disassembly_request){
		code->elf_machine, cursor_over(code->bytes.bytes, code->bytes.size), range->addr,
		range->end_addr, starts, request->in_intel_syntax, request->texts });
	range->has_code = opcodes;
	if (!opcodes)
		return;
	array_for_each(struct disasm_insn, disasm, opcodes) {
		struct jit_line lines[JIT_MAX_INLINE_DEPTH];
		struct insn insn = { *disasm, .target_block = NO_INDEX, .cause = NO_INDEX };
		u32 count = jit_lines_find(cursor_over(code->lines.bytes, code->lines.size),
					   disasm->addr - code->addr, lines);

		if (!count)
			lines[count++] = (struct jit_line){ "", "" };
		frames_set(request, range, &insn, lines, count);
		g_array_append_val(range->insns, insn);
	}
}

/* Without instructions, each place stands for one. Interpreted ones are at their lines' numbers. */
static struct insn *insn_add(const struct generated_request *request, struct code_range *range,
			     const struct sampled_place *place)
{
	const struct location *location = place->location;
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];
	struct insn insn = {
		.disasm = { .addr = place->code ? location->addr : location->frames->line,
			    .does.size = 1 },
		.target_block = NO_INDEX,
		.cause = NO_INDEX,
	};

	for (u32 i = 0; i < location->frame_count; i++)
		lines[i] = (struct jit_line){ location->frames[i].function,
					      location->frames[i].file ?: "",
					      location->frames[i].line };
	frames_set(request, range, &insn, lines, location->frame_count);
	g_array_append_val(range->insns, insn);
	return range_insn(range, range->insns->len - 1);
}

static struct code_range range_make(const struct generated_request *request,
				    const struct sampled_place *first,
				    const struct sampled_place *end)
{
	const struct frame *annotated = frame_get(&request->data->frames, request->frame);
	const struct location *location = first->location;
	struct code_range range = {
		.name = location->twin ? location->twin->display_name : location->function,
		.tier = location->tier,
		.addr = first->code ? first->code->addr : 0,
		.end_addr = first->code ? first->code->addr + first->code->size : 0,
		.has_entry = first->code,
		.is_inliner = location->function != annotated->name ||
			      location->twin != annotated->identity,
		.insns = g_array_new(FALSE, FALSE, sizeof(struct insn)),
		.blocks = g_array_new(FALSE, FALSE, sizeof(struct basic_block)),
	};

	if (first->code && generated_code_has_bytes(first->code))
		insns_decode(request, &range, first, end);
	for (const struct sampled_place *at = first; at < end; at++) {
		struct insn *insn =
			range.has_code ?
				range_insn(&range, code_range_find(&range, at->location->addr)) :
				insn_add(request, &range, at);

		tally_add(&insn->cost.self, at->counts->self);
		tally_add(&insn->cost.calls, at->counts->calls);
		tally_add(&insn->cost.exact, at->counts->exact);
	}
	return range;
}

void generated_ranges_add(const struct generated_request *request, GArray *ranges)
{
	g_autoptr(GArray) places = places_list(request);
	const struct sampled_place *first = (void *)places->data, *end = first;

	for (u32 left = places->len; left; first = end) {
		bool has_own = false;

		for (; left && end->code == first->code; end++, left--)
			has_own |= end->is_own;
		if (has_own) {
			struct code_range range = range_make(request, first, end);

			g_array_append_val(ranges, range);
		}
	}
}
