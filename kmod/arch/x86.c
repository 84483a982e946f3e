// SPDX-License-Identifier: GPL-2.0-only
/* arch.h for x86-64 and i386 programs, where an NMI can interrupt the kernel's entry code. */
#include <linux/hardirq.h>
#include <linux/nospec.h>
#include <linux/sched/task_stack.h>
#include <linux/uaccess.h>
#include <asm/unwind.h>

#include "arch/arch.h"

#define AT(name) offsetof(struct pt_regs, name)

static const u8 x86_64_offsets[] = {
	AT(ax), AT(dx),	 AT(cx),  AT(bx),  AT(si),  AT(di),  AT(bp),  AT(sp), AT(r8),
	AT(r9), AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15), AT(ip),
};

static const u8 i386_offsets[] = {
	AT(ax), AT(cx), AT(dx), AT(bx), AT(sp), AT(bp), AT(si), AT(di), AT(ip),
};

/*
 * The entry code runs with interrupts off, and builds the saved registers on top of the stack.
 * In a precise sample, mode and flags are the event's and say nothing about the NMI that followed.
 * That NMI came from user mode if its handler runs on the task's stack.
 */
static bool is_past_entry(struct pt_regs *regs, struct pt_regs *saved)
{
	bool is_mixed = arch_regs_are_exact(regs);

	if (is_mixed ? object_is_on_stack(&is_mixed) : user_mode(regs))
		return true;
	if (regs->sp >= (unsigned long)task_stack_page(current) && regs->sp <= (unsigned long)saved)
		return true;
	return (!is_mixed && regs->flags & X86_EFLAGS_IF) || hardirq_count() > HARDIRQ_OFFSET ||
	       in_serving_softirq();
}

/* PEBS hands over a copy that mixes the record with the interrupt, so @regs is never the answer. */
struct pt_regs *arch_user_regs(struct pt_regs *regs)
{
	struct pt_regs *saved = task_pt_regs(current);

	return is_past_entry(regs, saved) && user_mode(saved) ? saved : NULL;
}

void arch_write_registers(struct blip_stack *stack, u64 *to, struct pt_regs *user_regs)
{
	void *base = user_regs;

	if (user_64bit_mode(user_regs)) {
		stack->register_set = BLIP_REGISTERS_X86_64;
		stack->register_count = ARRAY_SIZE(x86_64_offsets);
		for (unsigned int i = 0; i < ARRAY_SIZE(x86_64_offsets); i++)
			to[i] = *(u64 *)(base + x86_64_offsets[i]);
	} else {
		stack->register_set = BLIP_REGISTERS_I386;
		stack->register_count = ARRAY_SIZE(i386_offsets);
		for (unsigned int i = 0; i < ARRAY_SIZE(i386_offsets); i++)
			to[i] = *(u32 *)(base + i386_offsets[i]);
	}
}

unsigned long arch_thread_pointer(struct pt_regs *user_regs)
{
	return user_64bit_mode(user_regs) ? current->thread.fsbase : current->thread.gsbase;
}

unsigned long arch_frame_pointer(struct pt_regs *user_regs, unsigned int *word_size)
{
	*word_size = user_64bit_mode(user_regs) ? sizeof(u64) : sizeof(u32);
	return user_64bit_mode(user_regs) ? user_regs->bp : (u32)user_regs->bp;
}

bool arch_read_user(void *to, unsigned long addr, unsigned long size)
{
	unsigned long end_addr = TASK_SIZE_MAX;

	/* A fault on a non-canonical address would make the kernel warn. */
	if (addr >= end_addr || size > end_addr - addr)
		return false;
	/* Without five-level paging it is a constant, and too large for the assembly below. */
	OPTIMIZER_HIDE_VAR(end_addr);
	/* The task chooses @addr, and the kernel's copy does not stop speculation past a check. */
	addr = array_index_nospec(addr, end_addr);
	return !copy_from_user_nmi(to, (const void __user *)addr, size);
}

/*
 * In perf's registers for a precise sample, the address is the event's and the stack pointer is the
 * interrupt's. Unwinding from that pair would invent frames, so this finds what the interrupt
 * saved.
 */
static struct pt_regs *find_interrupt_regs(const struct pt_regs *mixed)
{
	struct unwind_state state;

	for (unwind_start(&state, current, NULL, NULL); !unwind_done(&state);
	     unwind_next_frame(&state)) {
		bool partial = false;
		struct pt_regs *saved = unwind_get_entry_regs(&state, &partial);

		if (saved && !partial && saved->sp == mixed->sp)
			return saved;
	}
	return NULL;
}

unsigned int arch_kernel_chain(u64 *chain, struct pt_regs *regs, bool with_interrupted)
{
	struct unwind_state state;
	unsigned int length = 0;
	bool first = true;

	if (arch_regs_are_exact(regs))
		regs = find_interrupt_regs(regs);
	if (!regs || user_mode(regs))
		return 0;
	if (with_interrupted)
		chain[length++] = regs->ip + 1;
	for (unwind_start(&state, current, regs, NULL);
	     !unwind_done(&state) && length < BLIP_MAX_KERNEL_CHAIN; unwind_next_frame(&state)) {
		unsigned long addr = unwind_get_return_address(&state);

		if (!addr)
			break;
		/* Some unwinders start with the interrupted address itself. */
		if (!first || addr != regs->ip)
			chain[length++] = addr;
		first = false;
	}
	return length;
}
