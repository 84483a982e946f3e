/* SPDX-License-Identifier: GPL-2.0-only */
/* What a sample needs to know of the processor. For the current task, in any context. */
#ifndef BLIP_ARCH_H
#define BLIP_ARCH_H

#include <linux/ptrace.h>

#include <blip/abi.h>

#define ARCH_MAX_REGISTERS 34
#define ARCH_HANDLER_FRAMES 24 /* further entries that arch_kernel_chain() may use on its way */

/* The saved user registers of a user task; NULL if the kernel was still saving them. */
struct pt_regs *arch_user_regs(struct pt_regs *regs);

/* Also sets the register set and the count. */
void arch_write_registers(struct blip_stack *stack, u64 *to, struct pt_regs *user_regs);

unsigned long arch_thread_pointer(struct pt_regs *user_regs);

/* A frame record is the next frame pointer, then the return address; of no size if there is none.
 */
unsigned long arch_frame_pointer(struct pt_regs *user_regs, unsigned int *word_size);

/* All or nothing, and without bringing a page in. */
bool arch_read_user(void *to, unsigned long addr, unsigned long size);

/* Returns the number of return addresses above @regs. */
unsigned int arch_kernel_chain(u64 *chain, struct pt_regs *regs);

#endif
