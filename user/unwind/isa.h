/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/sample.h"
#include "unwind/instruction.h"

#define ISA_MAX_REGISTERS 33
#define REGISTER_BIT(reg) ((u64)1 << (reg))

enum idiom_kind {
	IDIOM_NONE,
	IDIOM_SIGNAL_RETURN, /* a signal handler returns here */
	IDIOM_FIBER_RETURN,  /* the function given to makecontext() returns here */
	IDIOM_CLONE_RETURN,  /* parent and child both leave the system call here */
};

/* In an idiom's pattern, besides plain bytes. */
#define IDIOM_ANY 0x100
#define IDIOM_AT 0x200 /* a flag: the program counter may be at this byte */
#define IDIOM_END 0x400

/* Library code whose rules are missing or misleading, known by its bytes. */
struct idiom {
	enum idiom_kind kind;
	u16 pattern[17];
	s32 context_offset; /* of the signal context, from the stack pointer */
};

/* An instruction set with its calling convention. Registers go by their DWARF numbers. */
struct isa {
	u16 elf_machine;
	u8 register_set; /* enum register_set */
	u8 word_size;
	u8 register_count;
	u8 sp;
	u8 fp;
	u8 pc;
	u8 link;       /* where a call leaves its return address; @pc if on the stack */
	u8 result;     /* of a system call */
	u64 preserved; /* across calls, without @sp */
	bool signs_returns;
	bool rules_may_lag;	    /* some compilers state no rules for prologues and epilogues */
	const u16 *signal_context;  /* each register's offset in it */
	const struct idiom *idioms; /* ends with IDIOM_NONE */

	bool (*decode)(const struct code *code, u64 addr, struct instruction *instruction);
	enum call_kind (*call_before)(const struct code *code, u64 addr);
};

extern const struct isa isa_x86_64, isa_i386, isa_arm64;

/* NULL for one that blip cannot unwind. */
const struct isa *isa_of_registers(enum register_set set);
const struct isa *isa_of_machine(u32 elf_machine);

/* Of kind IDIOM_NONE if there is none. */
const struct idiom *idiom_at(const struct code *code, u64 addr);

static inline bool isa_has_link(const struct isa *isa)
{
	return isa->link != isa->pc;
}

/* The bytes that a call puts on the stack. */
static inline s32 isa_call_size(const struct isa *isa)
{
	return isa_has_link(isa) ? 0 : isa->word_size;
}
