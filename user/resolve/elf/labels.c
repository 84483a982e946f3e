// SPDX-License-Identifier: GPL-2.0-only
#include "base/table.h"
#include "resolve/elf/frame_extents.h"
#include "resolve/elf/labels.h"
#include "unwind/decoder.h"
#include "unwind/isa_list.h"

/* Bounds the instructions that are decoded for one binary. */
#define SWEPT_MAX_SIZE (8 * MIB)

/* A pass over code, in the order of its addresses. */
struct sweep {
	const struct elf_file *file;
	const struct isa *isa;
	struct decoder decoder;
	u64 room;
	struct table called; /* by address */
	u64 reach_addr;	     /* the furthest target of a jump */
	bool falls_through;
};

/* NASM and YASM put a function's name before that of each label with a dot: blend.loop. */
static bool is_named_as_label(const struct unsized_symbol *symbol,
			      const struct unsized_symbol *function)
{
	const char *dot = strchr(symbol->name, '.');

	if (!dot || !symbol->is_typed)
		return dot;
	return function && !strncmp(function->name, symbol->name, (size_t)(dot - symbol->name)) &&
	       !function->name[dot - symbol->name];
}

static bool is_inside_frame(const struct frame_extents *extents, u64 addr)
{
	struct frame_extent extent = frame_extents_find(extents, addr);

	return extent.addr < addr && addr < extent.end_addr;
}

/* GNU as writes the same for a static function as for a label, so only the code can tell. */
static bool is_doubtful(const struct unsized_symbol *symbol)
{
	return symbol->is_local && !symbol->is_typed;
}

static void instruction_note(struct sweep *sweep, const struct instruction *instruction, u64 addr,
			     u64 limit_addr)
{
	enum flow flow = instruction->flow;
	bool is_reached = sweep->falls_through || addr <= sweep->reach_addr;

	if (flow == FLOW_CALL && instruction->target &&
	    instruction->target != addr + instruction->size)
		table_put(&sweep->called, instruction->target, true);
	if ((flow == FLOW_JUMP || flow == FLOW_BRANCH) && instruction->target < limit_addr)
		sweep->reach_addr = MAX(sweep->reach_addr, instruction->target);
	sweep->falls_through =
		is_reached && (flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH);
}

/* Decodes from @addr up to @end_addr. Jumps to @limit_addr and beyond are tail calls. */
static void piece_sweep(struct sweep *sweep, u64 addr, u64 end_addr, u64 limit_addr)
{
	struct cursor bytes = elf_file_bytes_at(sweep->file, addr);
	struct code_span code = { sweep->isa, &sweep->decoder, bytes.at, addr,
				  MIN(MIN(cursor_left(&bytes), end_addr - addr), sweep->room) };
	struct instruction instruction;

	sweep->room -= code.size;
	sweep->falls_through = true;
	for (; addr < end_addr; addr += instruction.size) {
		if (!code_at(&code, addr, 1) || !sweep->isa->decode(&code, addr, &instruction)) {
			sweep->falls_through = false;
			return;
		}
		instruction_note(sweep, &instruction, addr, limit_addr);
	}
}

/*
 * @run has one function and then doubtful symbols. Each is a label if the code before it runs into
 * it or jumps to it or past it, and nothing calls it.
 */
static void run_sweep(struct sweep *sweep, struct unsized_symbol *run, size_t count, u64 limit_addr)
{
	sweep->reach_addr = 0;
	for (size_t i = 0; i < count; i++) {
		bool is_last = i + 1 == count;

		piece_sweep(sweep, run[i].addr, is_last ? limit_addr : run[i + 1].addr, limit_addr);
		if (!is_last && run[i + 1].addr > run->addr)
			run[i + 1].is_label |=
				sweep->falls_through || run[i + 1].addr <= sweep->reach_addr;
	}
}

static void doubtful_mark(struct sweep *sweep, struct unsized_symbol *symbols, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		u64 limit_addr = symbols[first].limit_addr;
		bool has_doubt = false;

		for (end = first + 1; end < count && symbols[end].addr < limit_addr; end++) {
			if (!symbols[end].is_label && !is_doubtful(&symbols[end]))
				limit_addr = symbols[end].addr;
			has_doubt |= !symbols[end].is_label && is_doubtful(&symbols[end]);
		}
		end -= end > first + 1 && symbols[end - 1].addr == limit_addr;
		if (has_doubt)
			run_sweep(sweep, symbols + first, end - first, limit_addr);
	}
}

void labels_mark(const struct elf_file *file, struct unsized_symbol *symbols, size_t count)
{
	struct sweep sweep = { file, isa_of_machine(file->header.e_machine),
			       .room = SWEPT_MAX_SIZE };
	struct frame_extents extents = frame_extents_read(file);
	g_autofree bool *are_sure = g_new(bool, count);
	const struct unsized_symbol *function = NULL;

	for (size_t i = 0; i < count; i++) {
		struct unsized_symbol *symbol = &symbols[i];

		symbol->is_label = is_named_as_label(symbol, function) ||
				   (is_doubtful(symbol) && is_inside_frame(&extents, symbol->addr));
		are_sure[i] = symbol->is_label;
		function = symbol->is_label ? function : symbol;
	}
	if (sweep.isa)
		doubtful_mark(&sweep, symbols, count);
	for (size_t i = 0; i < count; i++)
		if (!are_sure[i] && symbols[i].addr && table_get(&sweep.called, symbols[i].addr))
			symbols[i].is_label = false;
	table_deinit(&sweep.called);
	decoder_close(&sweep.decoder);
}
