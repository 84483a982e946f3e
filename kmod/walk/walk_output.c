// SPDX-License-Identifier: GPL-2.0-only
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "arch/arch.h"
#include "walk/interpreter.h"
#include "walk/walk_output.h"
#include "walk/walks.h"

struct task_run {
	struct walk_run run;
	struct pt_regs *user_regs;
	bool has_read; /* so the task's own memory is loaded, which an NMI cannot count on */
};

int walk_prepare_ring(struct ring *ring, unsigned int cpu)
{
	if (!ring->seen)
		ring->seen =
			kvzalloc_node(sizeof(*ring->seen), GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	return ring->seen ? 0 : -ENOMEM;
}

bool walk_read(struct walk_run *run, void *to, u64 addr, u32 size)
{
	return arch_read_user(to, addr, size);
}

static noinline bool read_first_number(struct task_run *task, u64 *to, u64 addr, u8 size)
{
	u64 number = 0;

	if (!arch_read_user(&number, addr, size))
		return false;
	task->has_read = true;
	*to = number;
	return true;
}

/* get_user() is much cheaper than a copy. Page faults are off for the whole run. */
bool walk_read_number(struct walk_run *run, u64 *to, u64 addr, u8 size)
{
	struct task_run *task = container_of(run, struct task_run, run);
	u64 number;
	int err;

	if (unlikely(!task->has_read))
		return read_first_number(task, to, addr, size);
	if (addr > TASK_SIZE_MAX - size)
		return false;
	if (size == sizeof(u64))
		err = get_user(number, (const u64 __user *)addr);
	else if (size == sizeof(u32))
		err = get_user(number, (const u32 __user *)addr);
	else if (size == sizeof(u16))
		err = get_user(number, (const u16 __user *)addr);
	else
		err = get_user(number, (const u8 __user *)addr);
	if (!err)
		*to = number;
	return !err;
}

/* Not from the record, which user space can write to. */
static u64 user_register(struct pt_regs *user_regs, u64 index)
{
	u64 registers[ARCH_MAX_REGISTERS];
	struct blip_stack stack;

	arch_write_registers(&stack, registers, user_regs);
	if (index >= stack.register_count)
		return 0;
	return registers[array_index_nospec(index, stack.register_count)];
}

u64 walk_ask(struct walk_run *run, enum blip_walk_op op, u64 operand)
{
	struct pt_regs *user_regs = container_of(run, struct task_run, run)->user_regs;

	if (op == BLIP_WALK_USER_REGISTER)
		return user_register(user_regs, operand);
	return op == BLIP_WALK_THREAD_POINTER ? arch_thread_pointer(user_regs) :
						task_pid_vnr(current);
}

/* The record is claimed, so whatever the walk has appended when it remembers a key is stored. */
static void *write_output(const struct stack_plan *plan, struct ring *ring,
			  struct blip_walk_output *output, void *limit)
{
	const struct walk *walk = plan->walker->walk;
	void *words = output + 1;
	size_t room = limit - words;
	struct task_run task = {
		.run = {
			.instructions = walk->instructions,
			.mask = walk->mask,
			/* The writer that this one has interrupted may be in the cache. */
			.seen = ring->writers == 1 ? ring->seen : NULL,
			.owner = plan->walker->serial,
			.to = words,
			.limit = words + min_t(size_t, room, walk->max_output),
		},
		.user_regs = plan->user_regs,
	};
	enum blip_walk_end end;

	pagefault_disable();
	end = walk_interpret(&task.run);
	pagefault_enable();
	if (end == BLIP_WALK_END_OUTPUT && room < walk->max_output)
		end = BLIP_WALK_END_RING;
	*output = (struct blip_walk_output){
		.word_count = task.run.to - (u64 *)words,
		.tag = walk->tag,
		.end = end,
	};
	return task.run.to;
}

/* Where the ring is short, the snapshot leaves the walk up to a quarter of the room. */
void *walk_write_with_stack(const struct stack_plan *plan, struct ring *ring, void *to, void *limit)
{
	size_t spare = limit - to - plan->min_size;
	size_t kept = min_t(size_t, ALIGN_DOWN(spare / 4, 8), plan->walker->walk->max_output);

	to = stack_write(plan, to, limit - kept - sizeof(struct blip_walk_output));
	return write_output(plan, ring, to, limit);
}
