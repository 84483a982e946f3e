/* SPDX-License-Identifier: GPL-2.0-only */
/* How a runtime whose threads spin while they wait tells that code from the rest of a binary. */
#pragma once

#include "base/cursor.h"
#include "base/ranges.h"
#include "unwind/isa.h"

/* What a thread spins for. */
enum spin_kind {
	SPIN_NONE,
	SPIN_OTHER,
	SPIN_BARRIER, /* where one loop serves both, also for the next parallel region */
	SPIN_LOCK,
	SPIN_TASK,
	SPIN_IDLE, /* for the next parallel region */
	SPIN_KIND_COUNT,
};

/* What a function of the runtime does. */
enum spin_role {
	SPIN_ROLE_FORKS = 1 << 0,   /* the program is in it for as long as a parallel region runs */
	SPIN_ROLE_INVOKES = 1 << 1, /* it calls the body of a region */
	SPIN_ROLE_UNCALLED = 1 << 2, /* only a pointer leads to it, as to the start of a worker */
	SPIN_ROLE_WAITS = 1 << 3,    /* it has a loop that spins, and may sleep after that */
	SPIN_ROLE_LOCKS = 1 << 4,    /* the program calls it to wait for its turn */
	SPIN_ROLE_YIELDS = 1 << 5,   /* its library also waits by yielding the CPU */
};

/* What is known of an address. All 0 outside the runtime's own code. */
struct spin_mark {
	u8 runtime;	  /* enum runtime_id */
	u8 roles;	  /* enum spin_role, of its function */
	u8 function_kind; /* enum spin_kind: what its function waits for */
	u8 kind;	  /* the same if this very instruction spins, or else SPIN_NONE */
};

/* What the runtime calls a function of the C library for. */
enum spin_call {
	SPIN_CALL_OTHER,
	SPIN_CALL_YIELD,
	SPIN_CALL_CLOCK,
	SPIN_CALL_SLEEP,
};

struct spin_function {
	u64 addr;
	struct cursor code;
	const char *name; /* the linker's, or NULL */
};

/* A binary, which is anyone's. */
struct spin_source {
	const struct isa *isa;
	struct cursor dynamic_names; /* .dynstr */
	const GArray *functions;     /* struct spin_function: ascending, and none overlaps */
	/* The function that the stub or the slot at @elf_addr imports, or NULL. */
	const char *(*import_at)(void *context, u64 elf_addr);
	void *context;
};

/* The values of both are struct spin_mark, as spin_mark_pack() gives them. Zero it to start. */
struct spin_map {
	struct ranges functions;
	struct ranges spins;
};

struct spin_ops {
	/* Whether the binary with these @dynamic_names seems to be the runtime's shared library. */
	bool (*is_library)(struct cursor dynamic_names);
	/* Whether a symbol is of a copy of the runtime that is linked into a program. */
	bool (*owns_symbol)(const char *linker_name);
	/* Whether a program without symbols may have such a copy, by its names and its .rodata. */
	bool (*may_be_within)(struct cursor dynamic_names, struct cursor constants);
	/* Adds the runtime's code to @map, unsorted, with a bounded amount of work. */
	void (*map_fill)(struct spin_map *map, const struct spin_source *source);

	enum spin_call (*call_of)(const char *function);
	/*
	 * False unless a compiler made @function from the body of a region or a task. Then
	 * @parent_size bytes at its start name the function that this was in; 0 if none do.
	 */
	bool (*is_outlined)(const char *function, size_t *parent_size);

	const char *names[SPIN_KIND_COUNT]; /* "spinning at an OpenMP barrier" */
};

static inline u64 spin_mark_pack(struct spin_mark mark)
{
	return (u64)mark.roles << 16 | (u64)mark.function_kind << 8 | mark.kind;
}

static inline struct spin_mark spin_mark_unpack(u8 runtime, u64 value)
{
	return (struct spin_mark){ runtime, (u8)(value >> 16), (u8)(value >> 8), (u8)value };
}
