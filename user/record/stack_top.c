// SPDX-License-Identifier: GPL-2.0-only
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cursor.h"
#include "record/proc.h"
#include "record/stack_top.h"

#define TOP_LIFETIME_NS NS_PER_S
/* A process that is still inside its exec has no top yet. */
#define MISS_LIFETIME_NS (20 * NS_PER_MS)

static u64 top_find(u32 pid, u32 tid)
{
	struct proc_task task;
	void *robust_list;
	size_t size;

	if (pid == tid)
		return proc_read_task(pid, tid, &task) ? task.stack_addr : 0;
	/* The list's head is in the C library's thread descriptor, right above the stack. */
	return syscall(SYS_get_robust_list, tid, &robust_list, &size) ? 0 : (uintptr_t)robust_list;
}

/* The process may have run an exec since the sample; then its top is not at the old argc. */
static bool holds_arguments(struct cursor top, size_t word_size)
{
	u64 count = cursor_uint(&top, word_size);
	u64 first = cursor_uint(&top, word_size);

	if (!count || count > INT32_MAX || !first)
		return false;
	cursor_take(&top, (count - 1) * word_size);
	return !cursor_uint(&top, word_size) && (!top.failed || count < MIB);
}

bool stack_top_trim(struct stack_tops *tops, const struct sample *sample,
		    struct stack_extent *extent, size_t word_size)
{
	struct stack_top *top = &tops->slots[sample->tid % STACK_TOP_SLOTS];
	bool is_main = sample->pid == sample->tid;
	u64 size;

	if (!sample->tid)
		return false;
	if (top->tid != sample->tid || sample->time_ns > top->expires_ns) {
		top->tid = sample->tid;
		top->addr = top_find(sample->pid, sample->tid);
		top->expires_ns =
			sample->time_ns + (top->addr ? TOP_LIFETIME_NS : MISS_LIFETIME_NS);
	}
	size = top->addr - extent->addr;
	if (top->addr <= extent->addr || size > extent->size)
		return false;
	if (is_main &&
	    !holds_arguments(cursor_over(extent->bytes + size, extent->size - size), word_size))
		return false;
	extent->size = (u32)size;
	return true;
}
