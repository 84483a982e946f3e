/* SPDX-License-Identifier: GPL-2.0-only */
/* What the unwinder needs to know of an instruction set and its calling convention. */
#pragma once

#include "capture/types/sample.h"
#include "unwind/instruction.h"

#define ISA_MAX_REGISTERS 33
#define CALL_ALIGNMENT 16 /* of the stack */
#define FUNCTION_ALIGNMENT 16

/* Machine code, at its ELF address. */
struct code_span {
	const struct isa *isa;
	struct decoder *decoder; /* x86 opens it on first use */
	const u8 *bytes;
	u64 addr;
	u64 size;
};

/* NULL unless all @size bytes are there. */
static inline const u8 *code_at(const struct code_span *code, u64 addr, u64 size)
{
	u64 offset = addr - code->addr;

	return offset < code->size && size <= code->size - offset ? code->bytes + offset : NULL;
}

/* The instruction that ends at a supposed return address. */
enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_INDIRECT,
	CALL_UNSEEN, /* executable memory whose bytes are not at hand */
};

enum idiom_kind {
	IDIOM_NONE,
	IDIOM_SIGNAL_RETURN, /* a signal handler returns here */
	IDIOM_FIBER_RETURN,  /* the function given to makecontext() returns here */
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

struct system_calls {
	u8 instruction[4];
	u8 size;
	u8 number_register;
	u8 stack_register; /* of clone() */
	u16 clone;
};

/* Registers go by their DWARF numbers. */
struct isa {
	u16 elf_machine;
	u8 register_set; /* enum register_set */
	u8 word_size;
	u8 register_count;
	u8 sp;
	u8 fp;
	u8 pc;
	u8 link; /* where a call leaves its return address; @pc if on the stack */
	u8 syscall_result;
	u64 preserved;		    /* across calls, without @sp */
	bool signs_returns;	    /* with pointer authentication */
	bool rules_may_lag;	    /* some compilers state no rules for prologues and epilogues */
	const u16 *signal_context;  /* each register's offset in struct sigcontext */
	const struct idiom *idioms; /* ends with IDIOM_NONE */
	struct system_calls system_calls;

	bool (*decode)(const struct code_span *code, u64 addr, struct instruction *instruction);
	enum call_kind (*call_before)(const struct code_span *code, u64 addr);
	/* Of the call that ends at @addr; 0 unless it is direct. */
	u64 (*call_target)(const struct code_span *code, u64 addr);
};

extern const struct isa isa_x86_64, isa_i386, isa_arm64;

static inline bool isa_has_link(const struct isa *isa)
{
	return isa->link != isa->pc;
}

/* The kernel's mask of the pointer-authentication code, or 0. */
static inline u64 isa_signature(const struct isa *isa, const struct sample_stack *stack)
{
	return isa->signs_returns && stack->register_count > isa->register_count ?
		       stack->registers[isa->register_count] :
		       0;
}

/* The bytes that a call puts on the stack. */
static inline s32 isa_call_size(const struct isa *isa)
{
	return isa_has_link(isa) ? 0 : isa->word_size;
}
