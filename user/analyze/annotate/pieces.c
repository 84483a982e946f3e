// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/annotate/stages.h"
#include "resolve/binary.h"
#include "resolve/elf/frame_extents.h"
#include "resolve/elf/plt.h"

#define LARGEST_PIECE (2 * MIB)
/* What is shown from a sampled address on, where nothing says how far its function goes. */
#define WINDOW_SIZE 128

/* A spot of the annotated function's module, at its address in the binary if there is one. */
struct place {
	u64 addr;
	u64 symbol_addr; /* in the kernel */
	const struct address_counts *spot;
	bool is_own;
};

struct builder {
	struct annotation *annotation;
	struct binary *binary; /* or NULL */
	GArray *places;	       /* ascending */
};

static bool spot_is_own(const struct annotation *annotation, const struct address_counts *spot,
			bool *is_in_module)
{
	struct frames *frames = &annotation->scan->frames;
	struct expansion expansion = frames_expand(frames, spot->location);

	for (u32 i = 0; i < expansion.count; i++) {
		u32 id = expansion_frame(frames, expansion, i);

		*is_in_module = frame_get(frames, id)->module == annotation->frame.module;
		if (id == annotation->frame_id)
			return true;
	}
	return false;
}

static int place_compare(const void *a, const void *b)
{
	return COMPARE(((const struct place *)a)->addr, ((const struct place *)b)->addr);
}

static void places_list(struct builder *builder, const GArray *spots)
{
	array_for_each(struct address_counts, spot, spots) {
		const struct location *location = resolver_location(
			builder->annotation->scan->resolver, spot->location, DETAIL_FUNCTION);
		bool is_in_module = false;
		struct place place = { location->addr, location->symbol_addr, spot,
				       spot_is_own(builder->annotation, spot, &is_in_module) };

		if (place.is_own || (is_in_module && location->kind == LOCATION_BINARY))
			g_array_append_val(builder->places, place);
	}
}

/* Moves the places to where the image has them; or none, if it lacks any. */
static bool places_move(struct builder *builder)
{
	const struct annotation *annotation = builder->annotation;
	g_autoptr(GArray) moved = g_array_copy(builder->places);
	u64 symbol_addr = 0, elf_addr = 0;

	g_array_sort(moved, place_compare);
	array_for_each(struct place, place, moved) {
		if (place->symbol_addr != symbol_addr)
			elf_addr = vmlinux_find(&annotation->vmlinux, annotation->frame.name,
						place->symbol_addr);
		if (!elf_addr)
			return false;
		symbol_addr = place->symbol_addr;
		place->addr += elf_addr - symbol_addr;
		place->symbol_addr = elf_addr;
	}
	memcpy(builder->places->data, moved->data, moved->len * sizeof(struct place));
	return true;
}

static bool kernel_open(struct builder *builder, GError **error)
{
	struct annotation *annotation = builder->annotation;
	const struct scan *scan = annotation->scan;
	const char *release = summary_capture(&scan->summary, 0)->machine.kernel_release;

	if (!g_str_equal(annotation->module.name, "[kernel]")) {
		annotation_note(
			annotation,
			"the code of kernel modules is not read, so these are offsets into the function; 'objdump -d' of the module shows what is there");
		return true;
	}
	if (!vmlinux_open(&annotation->vmlinux, scan->resolver, annotation->options.vmlinux,
			  release, scan->options.resolver.sysroot, error))
		return false;
	if (!annotation->vmlinux.binary) {
		annotation_note(
			annotation,
			"a capture does not hold the kernel's code, so these are offsets into the function; install the debug package of kernel %s, or name its image with --vmlinux",
			release);
	} else if (!places_move(builder)) {
		annotation_note(
			annotation,
			"%s is another build: it does not have this function where the recorded kernel had it",
			annotation->vmlinux.path);
	} else {
		annotation_note(
			annotation,
			"the code is that of %s; a kernel patches some instructions when it boots",
			annotation->vmlinux.path);
		builder->binary = annotation->vmlinux.binary;
	}
	return true;
}

static bool symbol_is_subject(const struct builder *builder, const struct symbol *symbol)
{
	const struct frame *subject = &builder->annotation->frame;

	return g_str_equal(symbol->name, subject->name) &&
	       (!subject->identity ||
		binary_function(builder->binary, symbol) == subject->identity);
}

static bool call_is_subject(const struct builder *builder, const struct source_frame *call)
{
	const struct frame *subject = &builder->annotation->frame;

	return !g_strcmp0(call->function, subject->name) &&
	       binary_inlined_function(builder->binary, call) == subject->identity;
}

static struct piece piece_bound(const struct builder *builder, const struct place *place)
{
	const char *function = builder->annotation->frame.function;
	const struct symbol *symbol = binary_symbol(builder->binary, place->addr);
	const struct elf_file *file = binary_file(builder->binary);
	struct frame_extents extents = frame_extents_read(file);
	struct frame_extent extent = frame_extents_find(&extents, place->addr);
	struct piece piece = { function, .addr = extent.addr, .end_addr = extent.end_addr };
	struct cursor rest = elf_file_bytes_at(file, place->addr);

	if (symbol)
		piece = (struct piece){ binary_label(builder->binary, symbol), symbol->linker_name,
					symbol->addr, symbol->end_addr,
					.is_host = !place->symbol_addr &&
						   !symbol_is_subject(builder, symbol) };
	else if (!builder->annotation->frame.unnamed && !place->symbol_addr)
		piece = (struct piece){ "[no symbol]", NULL, piece.addr, piece.end_addr,
					.is_host = true };
	piece.has_entry = !symbol || !strstr(symbol->linker_name, ".cold");
	if (place->addr < piece.end_addr && piece.end_addr - piece.addr <= LARGEST_PIECE)
		return piece;
	piece.has_entry = false;
	piece.addr = place->addr;
	piece.end_addr = place->addr + CLAMP(cursor_left(&rest), 1, WINDOW_SIZE);
	return piece;
}

static const char *address_name(struct builder *builder, u64 addr)
{
	const struct symbol *symbol = binary_symbol(builder->binary, addr);
	g_autofree char *name = NULL;

	if (!symbol)
		name = g_strdup_printf("%s+0x%" PRIx64, builder->annotation->module.name, addr);
	else if (addr == symbol->addr)
		name = g_strconcat(binary_label(builder->binary, symbol),
				   strstr(symbol->linker_name, ".cold") ? ".cold" : "", NULL);
	else
		name = g_strdup_printf("%s%s+0x%" PRIx64, binary_label(builder->binary, symbol),
				       strstr(symbol->linker_name, ".cold") ? ".cold" : "",
				       addr - symbol->addr);
	return g_string_chunk_insert_const(builder->annotation->texts, name);
}

static const char *target_name(struct builder *builder, const struct opcode *opcode)
{
	g_autofree char *imported = NULL;
	u64 addr = opcode->does.flow == FLOW_NEXT || opcode->does.flow == FLOW_LEAVE ?
			   0 :
			   opcode->does.target;

	if (opcode->slot_addr)
		imported = plt_slot_target(binary_file(builder->binary), opcode->slot_addr, &addr);
	if (imported)
		return g_string_chunk_insert_const(builder->annotation->texts, imported);
	return addr ? address_name(builder, addr) : NULL;
}

/* Keeps the frames from the innermost to the outermost call of the annotated function. */
static void frames_set(struct builder *builder, const struct piece *piece, struct step *step)
{
	const struct annotation *annotation = builder->annotation;
	size_t count;
	const struct source_frame *frames =
		binary_source(builder->binary, step->opcode.addr, &count);
	struct source_frame *kept;

	if (!annotation->scan->options.inlines) {
		frames += count - 1;
		count = 1;
	}
	count -= piece->is_host;
	while (piece->is_host && count && !call_is_subject(builder, &frames[count - 1]))
		count--;
	if (!count)
		return;
	step->frames = kept = g_memdup2(frames, count * sizeof(*frames));
	step->frame_count = (u32)count;
	kept[count - 1].function = annotation->frame.function;
}

static void steps_decode(struct builder *builder, struct piece *piece, const struct place *first,
			 const struct place *end)
{
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(u64));
	const struct annotation *annotation = builder->annotation;
	g_autoptr(GArray) opcodes = NULL;

	for (const struct place *place = first; place < end; place++)
		if (place->spot->self.samples)
			g_array_append_val(starts, place->addr);
	opcodes = disassemble(&(struct disassembly_request){
		binary_file(builder->binary), piece->addr, piece->end_addr, starts,
		annotation->options.in_intel_syntax, annotation->texts });
	piece->has_code = opcodes;
	if (!opcodes)
		return;
	array_for_each(struct opcode, opcode, opcodes) {
		struct step step = { *opcode, .target = target_name(builder, opcode) };

		g_array_append_val(piece->steps, step);
	}
}

static void steps_list(struct piece *piece, const struct place *first, const struct place *end)
{
	for (const struct place *place = first; place < end; place++) {
		struct step step = { .opcode = { .addr = place->addr, .does.size = 1 } };

		if (place == first || place->addr != place[-1].addr)
			g_array_append_val(piece->steps, step);
	}
}

u32 piece_find(const struct piece *piece, u64 addr)
{
	const struct step *step = piece_step(piece, 0);

	for (u32 count = piece->steps->len; count > 1; count -= count / 2)
		if (step[count / 2].opcode.addr <= addr)
			step += count / 2;
	return addr - step->opcode.addr < step->opcode.does.size ?
		       (u32)(step - piece_step(piece, 0)) :
		       NO_INDEX;
}

static void piece_fill(struct builder *builder, struct piece *piece, const struct place *first,
		       const struct place *end)
{
	const struct source_frame bare = { builder->annotation->frame.function };

	piece->steps = g_array_new(FALSE, FALSE, sizeof(struct step));
	piece->blocks = g_array_new(FALSE, FALSE, sizeof(struct block));
	if (builder->binary && !elf_file_is_outline(binary_file(builder->binary)))
		steps_decode(builder, piece, first, end);
	if (!piece->has_code)
		steps_list(piece, first, end);
	array_for_each(struct step, step, piece->steps) {
		step->culprit = step->target_block = NO_INDEX;
		if (builder->binary) {
			frames_set(builder, piece, step);
		} else {
			step->frames = g_memdup2(&bare, sizeof(bare));
			step->frame_count = 1;
		}
	}
	for (const struct place *place = first; place < end; place++) {
		struct step *step = piece_step(piece, piece_find(piece, place->addr));

		tally_add(&step->heat.self, place->spot->self);
		tally_add(&step->heat.calls, place->spot->calls);
		tally_add(&step->exact, place->spot->exact);
	}
}

/* Makes the piece around @seed of the places from @first on, and returns the first that is left. */
static const struct place *piece_add(struct builder *builder, const struct place *first,
				     const struct place *seed)
{
	const struct place *last =
		&g_array_index(builder->places, struct place, builder->places->len - 1);
	struct piece piece = { builder->annotation->frame.function,
			       .addr = MIN(seed->symbol_addr, seed->addr) };
	const struct place *end = seed + 1;

	if (builder->binary) {
		piece = piece_bound(builder, seed);
		while (end <= last && end->addr < piece.end_addr)
			end++;
	} else {
		while (end <= last && end->symbol_addr == seed->symbol_addr)
			end++;
		piece.end_addr = end[-1].addr + 1;
	}
	while (first->addr < piece.addr)
		first++;
	piece_fill(builder, &piece, first, end);
	g_array_append_val(builder->annotation->pieces, piece);
	return end;
}

bool pieces_build(struct annotation *annotation, const GArray *spots, GError **error)
{
	g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(struct place));
	struct builder builder = {
		.annotation = annotation,
		.binary = resolver_binary(annotation->scan->resolver, annotation->module.path,
					  annotation->module.file_id),
		.places = places,
	};
	const struct place *unused;

	annotation->has_only_outline =
		builder.binary && elf_file_is_outline(binary_file(builder.binary));
	places_list(&builder, spots);
	if (!annotation->module.file_id && !kernel_open(&builder, error))
		return false;
	g_array_sort(places, place_compare);
	unused = &g_array_index(places, struct place, 0);
	array_for_each(struct place, place, places)
		if (place >= unused && place->is_own)
			unused = piece_add(&builder, unused, place);
	return true;
}

void piece_clear(void *data)
{
	struct piece *piece = data;

	array_for_each(struct step, step, piece->steps)
		g_free((void *)step->frames);
	g_array_unref(piece->steps);
	g_array_unref(piece->blocks);
}
