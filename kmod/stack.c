// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched/signal.h>

#include "arch/arch.h"
#include "compat.h"
#include "stack.h"
#include "walk/walks.h"

#define UNKNOWN_TOP_BYTES SZ_64K
#define LEAST_REACH SZ_8M
#define MAX_FAULTS 512
#define KERNEL_CHAIN_SIZE ((BLIP_MAX_KERNEL_CHAIN + ARCH_HANDLER_FRAMES) * sizeof(u64))
#define FRAME_RECORD_SIZE 16

DEFINE_PER_CPU(u64, blip_stack_time_ns);

/*
 * Through most of execve the memory is the new program's and the registers are the old one's,
 * and nothing says from when to when.
 */
static struct pt_regs *find_user_regs(struct pt_regs *regs)
{
	struct task_struct *task = current;

	if (task->flags & (PF_KTHREAD | PF_USER_WORKER) || !task->mm || task->in_execve)
		return NULL;
	return arch_user_regs(regs);
}

static bool is_just_above(unsigned long addr, unsigned long sp, unsigned long reach)
{
	return addr > sp && addr - sp <= reach;
}

/*
 * Returns the top of the stack, or 0. The mappings cannot be searched here, so distance decides
 * whether @sp is in the task's own stack: nothing else is mapped within its limit below the top.
 */
static unsigned long find_top(unsigned long sp, struct pt_regs *regs)
{
	unsigned long tid_addr = (unsigned long)current->clear_child_tid;
	struct mm_struct *mm = current->mm;
	unsigned long top = mm->start_stack, reach;

	/* The top is where argc lies. Start-up code pops that, so @sp may be a little above it. */
	if (is_just_above(top + 16, sp, LEAST_REACH))
		return max(top, sp);
	reach = clamp_t(unsigned long, rlimit(RLIMIT_STACK), LEAST_REACH, SZ_128M);
	if (is_just_above(top + 16, sp, max(reach, mm->stack_vm << PAGE_SHIFT)))
		return max(top, sp);

	/*
	 * C libraries put a thread's control block, and glibc its ID, on top of its stack. Go sets
	 * no ID address, and its thread pointer is in the same heap as its stacks.
	 */
	if (thread_group_leader(current) || !tid_addr)
		return 0;
	top = arch_thread_pointer(regs);
	if (!is_just_above(top, sp, reach))
		top = 0;
	if (is_just_above(tid_addr, sp, reach) && (!top || tid_addr < top))
		top = tid_addr;
	return ALIGN(top, 8);
}

static __always_inline void plan_snapshot(struct stack_plan *plan, const struct settings *settings)
{
	unsigned long sp = user_stack_pointer(plan->user_regs);
	unsigned long top = find_top(sp, plan->user_regs);
	unsigned long size = top ? top - sp : UNKNOWN_TOP_BYTES;

	plan->top_is_known = top;
	plan->is_main_stack = top && top == current->mm->start_stack;
	plan->cut = top ? BLIP_CUT_NONE : BLIP_CUT_UNKNOWN_TOP;
	if (size > settings->stack_size) {
		size = settings->stack_size;
		plan->cut = settings->stack_cut;
	}
	/* Stepping over an absent page at the end of the address space would wrap around. */
	if (sp + size + PAGE_SIZE < sp) {
		size = 0;
		plan->cut = BLIP_CUT_FAULT;
	}
	plan->start = sp;
	plan->end = sp + size;
	/* Each further extent follows an absent page, which has left more room than it needs. */
	plan->max_size += ALIGN(size, 8) + 2 * sizeof(struct blip_extent) + 8;
}

static __always_inline void plan_walk(struct stack_plan *plan, const struct settings *settings)
{
	/* Pairs with the release in start_walks(). */
	struct walks *walks = smp_load_acquire(&settings->walks);

	if (likely(!walks))
		return;
	plan->walker = walks_find(walks);
	if (!plan->walker)
		return;
	plan->min_size += sizeof(struct blip_walk_output);
	plan->max_size += sizeof(struct blip_walk_output) + plan->walker->walk->max_output;
}

struct stack_plan stack_plan(const struct settings *settings, struct pt_regs *regs,
			     u16 sample_flags)
{
	struct stack_plan plan = { .min_size = sizeof(struct blip_stack) };
	bool user_chain = settings->flags & BLIP_CONFIG_USER_CHAIN;

	if (settings->flags & BLIP_CONFIG_KERNEL_CHAIN && sample_flags & BLIP_SAMPLE_KERNEL &&
	    !user_mode(regs)) {
		plan.kernel_regs = regs;
		plan.with_interrupted =
			sample_flags & BLIP_SAMPLE_EXACT && settings->flags & BLIP_CONFIG_SHOW_SKID;
		plan.min_size += KERNEL_CHAIN_SIZE;
	}
	if (settings->stack_size || user_chain)
		plan.user_regs = find_user_regs(regs);
	if (plan.user_regs)
		plan.min_size += ARCH_MAX_REGISTERS * sizeof(u64);
	plan.max_size = plan.min_size;
	if (!plan.user_regs)
		return plan;

	if (user_chain) {
		plan.max_user_frames = min_t(u32, max_stack_size / FRAME_RECORD_SIZE, U16_MAX);
		plan.max_size += plan.max_user_frames * sizeof(u64);
	}
	if (settings->stack_size) {
		plan_snapshot(&plan, settings);
		plan_walk(&plan, settings);
	}
	return plan;
}

static bool read_frame(unsigned long fp, unsigned int word_size, unsigned long *next,
		       unsigned long *return_addr)
{
	union {
		u64 wide[2];
		u32 narrow[2];
	} frame;

	if (!word_size || fp & (word_size - 1) || !arch_read_user(&frame, fp, 2 * word_size))
		return false;
	*next = word_size == sizeof(u64) ? frame.wide[0] : frame.narrow[0];
	*return_addr = word_size == sizeof(u64) ? frame.wide[1] : frame.narrow[1];
	return true;
}

static bool on_signal_stack(unsigned long addr)
{
	return addr - current->sas_ss_sp < current->sas_ss_size;
}

static noinline u64 *write_user_chain(const struct stack_plan *plan, struct blip_stack *stack,
				      u64 *chain, void *limit)
{
	size_t room = (u64 *)limit - chain;
	size_t max_length = min_t(size_t, room, plan->max_user_frames);
	unsigned long floor = user_stack_pointer(plan->user_regs);
	unsigned int word_size;
	unsigned long fp = arch_frame_pointer(plan->user_regs, &word_size);
	size_t length = 0;

	stack->cut = BLIP_CUT_NONE;
	/* Only a frame record ends a chain: code without frame pointers may have a zero there. */
	do {
		unsigned long next, return_addr;

		if (length == max_length) {
			stack->cut = room < plan->max_user_frames ? BLIP_CUT_RING : BLIP_CUT_LIMIT;
			break;
		}
		if (fp < floor || !read_frame(fp, word_size, &next, &return_addr)) {
			stack->cut = BLIP_CUT_FAULT;
			break;
		}
		if (!return_addr)
			break;
		chain[length++] = return_addr;
		/* Frames ascend, except from a signal stack back to the interrupted one. */
		floor = on_signal_stack(fp) && !on_signal_stack(next) ? 0 : fp + 1;
		fp = next;
	} while (fp);
	stack->user_chain_length = length;
	return chain + length;
}

/* Copies page by page until one is absent, and returns how far it got. */
static unsigned long copy_present(void *to, unsigned long addr, unsigned long end)
{
	while (addr < end) {
		unsigned long size = min(end - addr, PAGE_SIZE - offset_in_page(addr));

		if (!arch_read_user(to, addr, size))
			break;
		to += size;
		addr += size;
	}
	return addr;
}

static noinline void *write_present_pages(const struct stack_plan *plan, struct blip_stack *stack,
					  void *to, void *limit)
{
	unsigned long addr = plan->start;
	unsigned int faults = 0, extents = 0;
	u8 cut = plan->cut;

	while (addr < plan->end) {
		struct blip_extent *extent = to;
		long room = limit - (void *)(extent + 1);
		unsigned long end, size;

		if (room <= 0) {
			cut = BLIP_CUT_RING;
			break;
		}
		end = addr + min_t(unsigned long, plan->end - addr, room);
		size = copy_present(extent + 1, addr, end) - addr;
		if (size) {
			*extent = (struct blip_extent){ .addr = addr, .size = size };
			to = (void *)(extent + 1) + ALIGN(size, 8);
			extents++;
			addr += size;
		}
		if (addr == end)
			continue;
		if (!plan->top_is_known || ++faults > MAX_FAULTS) {
			cut = plan->top_is_known ? BLIP_CUT_LIMIT : BLIP_CUT_FAULT;
			break;
		}
		addr = ALIGN_DOWN(addr, PAGE_SIZE) + PAGE_SIZE;
	}
	stack->extent_count = extents;
	stack->cut = cut;
	return to;
}

/* Most stacks are present to their top, and one copy is the cheapest. */
static void *write_snapshot(const struct stack_plan *plan, struct blip_stack *stack, void *to,
			    void *limit)
{
	long size = plan->end - plan->start;
	struct blip_extent *extent = to;

	if (unlikely(!plan->top_is_known || !size || size > limit - (void *)(extent + 1) ||
		     !arch_read_user(extent + 1, plan->start, size)))
		return write_present_pages(plan, stack, to, limit);
	*extent = (struct blip_extent){ .addr = plan->start, .size = size };
	stack->extent_count = 1;
	stack->cut = plan->cut;
	return (void *)(extent + 1) + ALIGN(size, 8);
}

void *stack_write(const struct stack_plan *plan, void *to, void *limit)
{
	struct blip_stack stack = {};
	u64 *words = to + sizeof(stack);

	if (plan->kernel_regs) {
		stack.kernel_chain_length =
			arch_kernel_chain(words, plan->kernel_regs, plan->with_interrupted);
		words += stack.kernel_chain_length;
	}
	if (plan->user_regs) {
		arch_write_registers(&stack, words, plan->user_regs);
		words += stack.register_count;
	}
	if (plan->max_user_frames)
		words = write_user_chain(plan, &stack, words, limit);
	if (plan->end || plan->cut)
		words = write_snapshot(plan, &stack, words, limit);
	*(struct blip_stack *)to = stack;
	return words;
}
