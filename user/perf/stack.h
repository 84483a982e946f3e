/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks perf for registers, call chains and stack bytes, and decodes them from a live sample. */
#pragma once

#include <linux/perf_event.h>

#include "capture/types/record.h"

/* A perf record's size has 16 bits. */
#define PERF_MAX_STACK_SIZE 65528

/* For each DWARF number, perf's number of that register. */
struct register_order {
	u32 elf_machine;
	u64 abi;
	enum register_set set;
	u8 count;
	u8 sp;
	u8 pc;
	u8 numbers[SAMPLE_MAX_REGISTERS];
};

/* NULL for an unknown machine, or a sample without registers. */
const struct register_order *register_order_find(u32 elf_machine, u64 abi);

/* Where the call chain of a sample, which is made from the interrupt's registers, begins. */
struct perf_interrupt {
	u32 kernel_depth; /* the kernel's addresses in the chain */
	u64 kernel_pc;
	u64 user_pc; /* 0 if the chain has no user part */
};

/* What the sample's event and processor imply. */
struct perf_precision {
	bool has_snapshot;
	bool joins_chains; /* the user chain is wanted beside a snapshot */
	bool is_ibs;
	bool may_have_record_registers; /* those of a PEBS record, in place of the interrupt's */
};

/*
 * For a precise sample, perf puts the event's address among registers of another instant. This puts
 * the interrupt's back where it can, and sets the traits that say what is left to doubt.
 * @registers and @kernel_chain are writable storage for those of @stack.
 */
void perf_stack_untangle(const struct sample *sample, struct sample_stack *stack, u64 *registers,
			 u64 *kernel_chain, struct perf_interrupt interrupt,
			 struct perf_precision precision);

struct perf_stack {
	enum call_graph call_graph;
	enum stack_cut full_cut; /* of a copy that has used all its room */
	u32 max_size;
	u64 max_chain_length;
	u64 authentication_mask;
	struct perf_precision precision;
	bool leaves_trim; /* to the live unwinder, which the samples go straight to */
	/* By ABI. Here the numbers are positions among the registers that are asked for. */
	struct register_order orders[PERF_SAMPLE_REGS_ABI_64 + 1];

	u64 copied; /* the bytes of stack that the kernel read for the last sample */
	struct sample_stack stack;
	struct stack_extent extent;
	u64 registers[SAMPLE_MAX_REGISTERS];
	u64 kernel_chain[SAMPLE_MAX_KERNEL_CHAIN];
};

/* Adds to @attr what @call_graph and its precision need, after the fields that it has. */
void perf_stack_request(struct perf_event_attr *attr, enum call_graph call_graph, u32 stack_size);

struct perf_stack *perf_stack_new(enum call_graph call_graph, u32 stack_size);
/* Sets @sample->stack from the @fields that were requested. The stack points into @fields. */
void perf_stack_decode(struct perf_stack *decoder, const u64 *fields, struct sample *sample);
