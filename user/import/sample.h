/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "import/header.h"
#include "linux/stack/stack_top.h"

/* A record's size has 16 bits. */
#define PERF_MAX_WORDS 8192

/* Turns perf's samples into a capture's. Zero it, and set @elf_machine, to start. */
struct sample_decoder {
	u32 elf_machine;
	struct sample sample;
	struct cursor counts; /* with PERF_SAMPLE_READ: what was read, for count_take() */

	struct stack_tops tops;
	struct sample_stack stack;
	struct stack_extent extent;
	u64 registers[SAMPLE_MAX_REGISTERS];
	u64 kernel_chain[SAMPLE_MAX_KERNEL_CHAIN];
	u64 user_chain[PERF_MAX_WORDS];
};

/* The event that a record of the kernel's is from, or NULL. */
struct perf_event *record_event_find(const struct perf_header *header, struct perf_record record);
/* The time at the end of a record that is no sample, or 0. */
u64 record_time_ns(const struct perf_event_attr *attr, struct perf_record record);

/* Whether @trailer, the end of a record that is no sample, is one that perf made up. */
bool trailer_is_made_up(const struct perf_event_attr *attr, struct cursor trailer);

/* Fills all of @decoder->sample but its event. False if the record is too short. */
bool sample_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
		   struct perf_record record);
/* The next counter's running total and ID. */
u64 count_take(struct cursor *counts, u64 read_format, u64 *id);
