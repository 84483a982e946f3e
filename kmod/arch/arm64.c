// SPDX-License-Identifier: GPL-2.0-only
/* arch.h for arm64 and its 32-bit programs, with a fast copy from user memory. */
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>
#include <asm/pointer_auth.h>

#include "arch/arch.h"

#define ARM64_REGISTERS 33 /* x0-x30, sp and pc, as they lie in struct user_pt_regs */
#define ARM_REGISTERS 16
#define COPY_BLOCK_SIZE 512
#define CPACR_VECTORS_AT_EL1 BIT(20)

typedef __uint128_t register_pair __aligned(sizeof(u64));

/* Interrupts of any kind stay masked until the entry code has saved the registers. */
struct pt_regs *arch_user_regs(struct pt_regs *regs)
{
	struct pt_regs *saved = task_pt_regs(current);

	return user_mode(saved) ? saved : NULL;
}

void arch_write_registers(struct blip_stack *stack, u64 *to, struct pt_regs *user_regs)
{
	if (compat_user_mode(user_regs)) {
		stack->register_set = BLIP_REGISTERS_ARM;
		stack->register_count = ARM_REGISTERS;
		for (unsigned int i = 0; i < ARM_REGISTERS - 1; i++)
			to[i] = (u32)user_regs->regs[i];
		to[ARM_REGISTERS - 1] = (u32)user_regs->pc;
		return;
	}
	stack->register_set = BLIP_REGISTERS_ARM64;
	stack->register_count = ARM64_REGISTERS;
	/* A call of memcpy() takes twice the instructions. */
#pragma GCC unroll 16
	for (unsigned int i = 0; i < ARM64_REGISTERS / 2; i++)
		((register_pair *)to)[i] = ((register_pair *)user_regs->regs)[i];
	to[ARM64_REGISTERS - 1] = user_regs->pc;
	if (system_supports_address_auth())
		to[stack->register_count++] = ptrauth_user_pac_mask();
}

unsigned long arch_thread_pointer(struct pt_regs *user_regs)
{
	return compat_user_mode(user_regs) ? current->thread.uw.tp_value : read_sysreg(tpidr_el0);
}

/* The frames of 32-bit Arm code have no common layout. */
unsigned long arch_frame_pointer(struct pt_regs *user_regs, unsigned int *word_size)
{
	*word_size = compat_user_mode(user_regs) ? 0 : sizeof(u64);
	return user_regs->regs[29];
}

/* clang-format off */
/* Copies @count blocks, in steps of @step bytes. After a fault, @count is above 0. */
#define COPY_LOOP(step, load, store, advance)			\
	"2:	.set	.Lat, 0\n"				\
	"	.rept	" __stringify(COPY_BLOCK_SIZE / step) "\n"	\
	"1:	" load "\n"					\
	"	" store "\n"					\
	_ASM_EXTABLE_UACCESS(1b, 3f)				\
	"	.set	.Lat, .Lat + " #step "\n"		\
	"	.endr\n"					\
	"	" advance "\n"					\
	"	sub	%[count], %[count], #1\n"		\
	"	cbnz	%[count], 2b\n"				\
	"3:\n"

static __always_inline bool copy_by_pairs(void *to, const void __user *from, unsigned long count)
{
	u64 a, b;

	asm volatile(COPY_LOOP(16, "ldp %[a], %[b], [%[from], #.Lat]",
			       "stp %[a], %[b], [%[to], #.Lat]",
			       "add %[from], %[from], #.Lat; add %[to], %[to], #.Lat")
		     : [to] "+r"(to), [from] "+r"(from), [count] "+r"(count),
		       [a] "=&r"(a), [b] "=&r"(b)
		     :
		     : "memory");
	return !count;
}

/*
 * kernel_neon_begin() is not for interrupts. So four registers are borrowed from whoever owns them
 * and put back, also after a fault. With interrupts off, nobody can save or load them meanwhile.
 */
static __always_inline bool copy_by_vectors(void *to, const void __user *from, unsigned long count)
{
	asm volatile(".arch_extension simd\n"
		     "	sub	sp, sp, #64\n"
		     "	st1	{v0.2d-v3.2d}, [sp]\n"
		     COPY_LOOP(64, "ld1 {v0.16b-v3.16b}, [%[from]], #64",
			       "st1 {v0.16b-v3.16b}, [%[to]], #64", "")
		     "	ld1	{v0.2d-v3.2d}, [sp], #64\n"
		     : [to] "+r"(to), [from] "+r"(from), [count] "+r"(count)
		     :
		     : "memory");
	return !count;
}
/* clang-format on */

/*
 * A write to a vector register would clear the rest of the scalable one that it is part of. That a
 * use does not trap is read from the processor, so this relies on no habit of the kernel's.
 */
static __always_inline bool can_borrow_vectors(void)
{
	return system_supports_fpsimd() && !system_supports_sve() && !system_supports_sme() &&
	       irqs_disabled() && read_sysreg(cpacr_el1) & CPACR_VECTORS_AT_EL1;
}

static __always_inline bool copy_blocks(void *to, const void __user *from, unsigned long count)
{
	return can_borrow_vectors() ? copy_by_vectors(to, from, count) :
				      copy_by_pairs(to, from, count);
}

/*
 * For a block or more; the last may overlap the one before it. The kernel's copy loads single words
 * and notes its progress after each. Wider loads have no unprivileged form, so PAN is off for them.
 */
static bool copy_long(void *to, const void __user *from, unsigned long size)
{
	unsigned long last = size - COPY_BLOCK_SIZE;
	bool copied;

	from = __uaccess_mask_ptr(from);
	uaccess_enable_privileged();
	copied = copy_blocks(to, from, size / COPY_BLOCK_SIZE) &&
		 (!(size % COPY_BLOCK_SIZE) || copy_blocks(to + last, from + last, 1));
	uaccess_disable_privileged();
	return copied;
}

bool arch_read_user(void *to, unsigned long addr, unsigned long size)
{
	const void __user *from = (const void __user *)addr;
	bool copied;

	if (!__access_ok(from, size))
		return false;
	pagefault_disable();
	copied = size < COPY_BLOCK_SIZE ? !raw_copy_from_user(to, from, size) :
					  copy_long(to, from, size);
	pagefault_enable();
	return copied;
}

/* A module can only unwind from where it stands, so the handler's own frames are dropped. */
unsigned int arch_kernel_chain(u64 *chain, struct pt_regs *regs, bool with_interrupted)
{
	unsigned int length = stack_trace_save((unsigned long *)chain,
					       BLIP_MAX_KERNEL_CHAIN + ARCH_HANDLER_FRAMES, 0);

	for (unsigned int i = 0; i < length; i++) {
		if (chain[i] == regs->pc) {
			length = min(length - i - 1, BLIP_MAX_KERNEL_CHAIN + 0U);
			memmove(chain, chain + i + 1, length * sizeof(u64));
			return length;
		}
	}
	return 0;
}
