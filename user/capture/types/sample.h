/* SPDX-License-Identifier: GPL-2.0-only */
/* One sample, with its registers, call chains and copy of the stack. */
#pragma once

#include "base/types.h"

/* The values of these enumerations are stored in captures: add, never renumber. */

enum sample_mode {
	MODE_USER,
	MODE_KERNEL,
	MODE_GUEST_USER, /* inside a KVM guest: the address is not one of this machine */
	MODE_GUEST_KERNEL,
	MODE_HYPERVISOR,
	MODE_NOT_SAMPLED, /* no sample, but a period of the event's total that none covers */
};

/* The name of the function, module, thread and process of a MODE_NOT_SAMPLED entry. */
#define NOT_SAMPLED_NAME "[not sampled]"

/* Registers are indexed by their DWARF numbers, and include the program counter. */
enum register_set {
	REGISTERS_NONE,
	REGISTERS_X86_64, /* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip */
	REGISTERS_ARM64,  /* x0-x30 sp pc, then optionally the pointer-authentication mask */
	REGISTERS_I386,	  /* eax ecx edx ebx esp ebp esi edi eip */
	REGISTERS_ARM,	  /* r0-r15 */
};

/* Why a snapshot or a frame-pointer chain ends where it does. */
enum stack_cut {
	STACK_WHOLE,	       /* it reaches the stack's top, or there is none */
	STACK_CUT_REQUEST,     /* --stack-size */
	STACK_CUT_SOURCE,      /* the module's parameter, or perf's 65,528 bytes */
	STACK_CUT_RING,	       /* the ring had no room for more */
	STACK_CUT_FAULT,       /* memory that could not be read; may well be the top */
	STACK_CUT_UNKNOWN_TOP, /* the bound for a stack whose top is not known */
};

/* The stack of a precise sample is from its interrupt, which comes later. These say more of it. */
enum stack_trait {
	/* The kernel chain starts with the interrupted address + 1, or is empty for user mode. */
	STACK_KERNEL_INTERRUPT = 1 << 0,
	/*
	 * The registers may be the interrupt's or those that the instruction left. The program
	 * counter is the interrupt's, or the sample's address if that is not known.
	 */
	STACK_MIXED_REGISTERS = 1 << 1,
	STACK_NO_SKID = 1 << 2,	       /* the interrupt came right after the instruction */
	STACK_CHAIN_OF_CALLS = 1 << 3, /* unlike frame pointers, the user chain skips no caller */
	STACK_LONG_SKID = 1 << 4,   /* mixed registers are IBS's, whose interrupt is always late */
	STACK_HAS_RUNTIME = 1 << 5, /* of any sample: its user chain has CHAIN_RUNTIME entries */
};

/* What the collector has made of the user stack that a source gave it. */
enum stack_form {
	STACK_AS_TAKEN,
	/*
	 * The user chain has every caller of the user program counter. There are no registers and
	 * no extents; without a register set there is no user stack at all.
	 */
	STACK_UNWOUND,
	/*
	 * Left for the reader to unwind. Each register and word is 0 unless it points into code or
	 * into the stack. A user chain is the kernel's, by frame pointers.
	 */
	STACK_PRUNED,
};

/* In an unwound chain: the address stands for itself, not for a call before it. */
#define CHAIN_NOT_A_CALL ((u64)1 << 63)
/*
 * In an unwound chain: no address, but with this bit the id of a RECORD_RUNTIME_FRAME or a
 * RECORD_RUNTIME_GAP. A run of such frames stands in for the native frame on its leaf's side.
 */
#define CHAIN_RUNTIME ((u64)1 << 62)
#define CHAIN_END_COUNT 32

/* A shorter kernel chain may be in the entry code, which has yet to save the user's registers. */
#define KERNEL_DEPTH_PAST_ENTRY 4

#define SAMPLE_MAX_EVENTS 256
#define SAMPLE_MAX_REGISTERS 64
#define SAMPLE_MAX_KERNEL_CHAIN 192
#define SAMPLE_MAX_USER_CHAIN (1U << 20)
#define SAMPLE_MAX_EXTENTS (1U << 20)
#define SAMPLE_MAX_STACK_SIZE 0x7fffffffU

/* Consecutive bytes of a stack. The extents of a sample are its snapshot. */
struct stack_extent {
	u64 addr;
	const u8 *bytes;
	u32 size;
};

/* What a sample has besides its address, when stacks are recorded. Any of it may be empty. */
struct sample_stack {
	const u64 *registers;	 /* of user mode, also for a sample in the kernel */
	const u64 *kernel_chain; /* return addresses above the sample's address, leaf first */
	const u64 *user_chain;	 /* return addresses above the user program counter, leaf first */
	const struct stack_extent *extents; /* ascending; memory between two was absent */
	const u64 *walked;		    /* what the module's heap walk gave; not stored */
	u64 user_pc;			    /* of an unwound stack */
	u32 walked_count;
	u32 register_count;
	u32 kernel_chain_length;
	u32 user_chain_length;
	u32 extent_count;
	u8 register_set;       /* enum register_set */
	u8 cut;		       /* enum stack_cut */
	u8 traits;	       /* enum stack_trait */
	u8 form;	       /* enum stack_form */
	u8 chain_end;	       /* why an unwound stack ends: a code below CHAIN_END_COUNT */
	bool is_from_proc;     /* from /proc, without link and callee-saved registers; not stored */
	bool is_from_snapshot; /* unwound by the reader, with no help from a chain; not stored */
	bool is_untrimmed; /* its one extent may go on past the top; for the live unwinder alone */
};

struct sample {
	u64 time_ns;
	u64 ip;
	u64 weight; /* the events, or nanoseconds, that this sample stands for */
	u32 pid;    /* 0 for a task outside the collector's PID namespace */
	u32 tid;
	u16 cpu;
	u8 event;
	u8 mode;			  /* enum sample_mode */
	bool exact;			  /* @ip is the very instruction that caused the event */
	const struct sample_stack *stack; /* or NULL */
};
