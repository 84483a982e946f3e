// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes what is read from a Go binary, and the walks that its rules lead across stacks. */
#include "fuzz.h"
#include "runtime/code_table.h"
#include "runtime/go/goroutine_walk.h"
#include "runtime/go/module_data.h"
#include "runtime/runtime.h"
#include "unwind/isa_list.h"
#include "unwind/walk.h"

#define PROBED_SIZE 768
/* The input ends with a sample: words for its registers, chain, stack and the output of
 * its walk. */
#define SAMPLE_WORDS 160
#define CHAIN_WORDS 16
#define STACK_WORDS 48
#define STACK_ADDR 0x7000

struct probe {
	const struct code_table_ops *ops;
	void *table;
	GPtrArray *rules;
};

static struct pc_info find(void *context, u64 pc, enum pc_kind kind)
{
	struct probe *probe = context;
	struct frame_rule rule;
	struct addr_range row;

	if (!probe->ops->find_rule(probe->table, pc, kind, &rule, &row))
		return (struct pc_info){};
	g_ptr_array_add(probe->rules, g_memdup2(&rule, rule_stored_size(&rule)));
	return (struct pc_info){ probe->rules->pdata[probe->rules->len - 1] };
}

static enum call_kind call_before(void *context, u64 addr)
{
	return addr % 8 ? CALL_DIRECT : CALL_UNSEEN;
}

/* A row has to hold for both kinds of address, since the collector will not ask again. */
static void row_check(const struct probe *probe, u64 addr)
{
	struct frame_rule rule, other;
	struct addr_range row, unused;

	if (!probe->ops->find_rule(probe->table, addr, PC_INTERRUPTED, &rule, &row) ||
	    addr < row.addr || addr >= row.end_addr ||
	    !probe->ops->find_rule(probe->table, addr + 1, PC_RETURN, &other, &unused))
		return;
	g_assert(!memcmp(&rule, &other, rule_stored_size(&rule)));
}

static void address_probe(struct probe *probe, u64 addr)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct code_frame));
	struct table_function function;

	if (probe->ops->find_function(probe->table, addr, &function)) {
		g_assert(addr >= function.addr && addr < function.end_addr);
		text_touch(function.name);
	}
	probe->ops->find_frames(probe->table, addr, frames);
	array_for_each(const struct code_frame, frame, frames) {
		g_assert(frame->function);
		text_touch(frame->function);
		text_touch(frame->file);
	}
	row_check(probe, addr);
	find(probe, addr, PC_MISSTATED);
}

static void sample_walk(struct probe *probe, const struct isa *isa, const u64 *words)
{
	const u64 *chain = words + ISA_MAX_REGISTERS, *bytes = chain + CHAIN_WORDS;
	struct stack_extent extent = { STACK_ADDR, (const u8 *)bytes, STACK_WORDS * sizeof(u64) };
	struct pc_lookup lookup = { find, call_before, probe };
	struct backtrace backtrace = {};
	struct sample_stack stack = {
		.registers = words,
		.register_count = isa->register_count,
		.user_chain = chain,
		.user_chain_length = CHAIN_WORDS,
		.extents = &extent,
		.extent_count = 1,
		.walked = bytes + STACK_WORDS,
		.walked_count = (u32)(words + SAMPLE_WORDS - (bytes + STACK_WORDS)),
	};

	walk_from_leaf(&stack, isa, &lookup, &backtrace);
	stack.form = STACK_PRUNED;
	walk_from_leaf(&stack, isa, &lookup, &backtrace);
	stack.extent_count = 0;
	backtrace_add(&backtrace, 0);
	walk_chain(&stack, isa, find(probe, words[isa->pc], PC_INTERRUPTED), &lookup, &backtrace);
	backtrace_deinit(&backtrace);
}

void fuzz_go_table(struct cursor input)
{
	g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(struct outline_piece));
	g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func(g_free);
	struct probe probe = { runtimes[RUNTIME_GO]->code_table, .rules = rules };
	struct elf_input file = { -1, input };
	g_auto(ElfHeaders) headers = {};
	struct go_module module;
	u64 words[SAMPLE_WORDS];

	if (cursor_left(&input) < sizeof(words) || !elf_headers_init(&headers, file))
		return;
	probe.ops->list_pieces(file, &headers, pieces);
	go_live.image_free(go_live.image_new("", file, &headers));
	probe.table = probe.ops->open(input, &headers);
	if (!probe.table)
		return;
	go_module_find(&module, file, &headers, NULL);
	for (u64 offset = 0; offset < PROBED_SIZE; offset += 4 + offset % 7)
		address_probe(&probe, module.text_addr + offset);
	memcpy(words, input.end - sizeof(words), sizeof(words));
	sample_walk(&probe, isa_of_machine(headers.header.e_machine), words);
	probe.ops->close(probe.table);
}
