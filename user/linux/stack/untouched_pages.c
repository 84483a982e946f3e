// SPDX-License-Identifier: GPL-2.0-only
#include "linux/stack/untouched_pages.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "base/table.h"
#include "linux/stack/stack_words.h"

#define LONGEST_COPY (64 * KIB)
#define MAX_PAGES (LONGEST_COPY / MIN_PAGE_SIZE)
#define CACHE_SLOTS 256
/* The C library gives a stack's pages back when its thread ends, and uses the stack again. */
#define RETRY_NS (20 * NS_PER_MS)

/* By a hash of the process and the page: samples up to this time call for no other read. */
static __thread u64 settled_ns[CACHE_SLOTS];

void untouched_pages_read(const struct sample *sample)
{
	const struct stack_extent *copy = sample->stack->extents;
	struct iovec pages[MAX_PAGES];
	u8 bytes[MAX_PAGES];
	size_t count = 0;
	u64 addr, *settled;

	if (sample->stack->extent_count != 1)
		return;
	addr = copy->addr + copy->size;
	settled = &settled_ns[(hash_u64(addr + sample->pid) >> 32) % CACHE_SLOTS];
	if (sample->time_ns <= *settled)
		return;
	*settled = monotonic_ns() + RETRY_NS;
	for (; addr - copy->addr < LONGEST_COPY; addr += MIN_PAGE_SIZE)
		pages[count++] = (struct iovec){ GSIZE_TO_POINTER(addr), 1 };
	/* Unlike a read of /proc/PID/mem, this stops at a guard page. */
	process_vm_readv((pid_t)sample->pid, &(struct iovec){ bytes, count }, 1, pages, count, 0);
}
