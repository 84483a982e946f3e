/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/perf_event.h>

#include "capture/record.h"
#include "linux/stack/stack_top.h"

/* A perf record's size has 16 bits. */
#define PERF_MAX_STACK_SIZE 65528

/* Turns the registers, chains and stack bytes of perf's samples into a capture's. */
struct perf_stack {
	enum call_graph call_graph;
	enum stack_cut full_cut; /* of a copy that has used all its room */
	u32 max_size;
	u64 max_chain_length;
	u64 authentication_mask;
	struct stack_tops tops;

	u64 copied; /* the bytes of stack that the kernel read for the last sample */
	struct sample_stack stack;
	struct stack_extent extent;
	u64 registers[SAMPLE_MAX_REGISTERS];
};

/* Adds to @attr what @call_graph needs, after the fields that it has. */
void perf_stack_request(struct perf_event_attr *attr, enum call_graph call_graph, u32 stack_size);

struct perf_stack *perf_stack_new(enum call_graph call_graph, u32 stack_size);
/* Sets @sample->stack from the @fields that were requested. It points into them. */
void perf_stack_decode(struct perf_stack *decoder, const u64 *fields, struct sample *sample);
