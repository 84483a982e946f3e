/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the memory of a running process, which may change at any moment and may lie. */
#pragma once

#include "base/types.h"

/* For the copies of generated code that the collector holds, of all processes together. */
#define CODE_COPIES_MAX_SIZE (64 * MIB)

/* The collector reads /proc/PID/mem; tests and fuzzers bring their own bytes. */
struct process_memory {
	/* Returns how many of the bytes from @addr on it has read. */
	size_t (*read)(struct process_memory *memory, u64 addr, void *to, size_t size);
	bool is_denied; /* a read has failed for lack of rights */
	bool is_gone;	/* or because the process has ended */
};

static inline bool memory_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	return memory->read(memory, addr, to, size) == size;
}

/* A little-endian number of 1 to 8 bytes; 0 if it cannot be read. */
static inline u64 memory_uint(struct process_memory *memory, u64 addr, size_t size)
{
	u64 value = 0;

	return memory_read(memory, addr, &value, size) ? value : 0;
}

static inline u64 memory_word(struct process_memory *memory, u64 addr)
{
	return memory_uint(memory, addr, sizeof(u64));
}
