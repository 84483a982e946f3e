// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "perf/stack.h"
#include "record/perf_events/perf_attr.h"
#include "record/source/driverless/copy_cost.h"

#define ROUNDS 6
#define RING_SIZE (64 * KIB)

static u64 least_fault_ns(volatile u8 *page)
{
	u64 least_ns = UINT64_MAX;

	for (int round = 0; round < ROUNDS; round++) {
		u64 start_ns, took_ns;

		madvise((void *)page, 1, MADV_DONTNEED);
		start_ns = monotonic_ns();
		(void)*page;
		took_ns = monotonic_ns() - start_ns;
		least_ns = MIN(least_ns, took_ns);
	}
	return least_ns;
}

/* 0 after a refusal. A ring that is mapped for reading only is overwritten, and never full. */
static u64 sampled_fault_ns(u8 *page, u32 stack_size)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_STACK_USER,
		.sample_stack_user = stack_size,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	auto_close int fd = perf_open(&attr, 0, -1, 0);
	size_t size = (size_t)getpagesize() + RING_SIZE;
	void *ring = fd >= 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
	u64 took_ns;

	if (ring == MAP_FAILED)
		return 0;
	took_ns = least_fault_ns(page);
	munmap(ring, size);
	return took_ns;
}

/* Times page faults of this thread that are sampled with a long stack and with a short one. */
u64 copy_cost_measure(void)
{
	u8 *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	u8 stack[PERF_MAX_STACK_SIZE];
	u64 short_ns, long_ns;

	if (page == MAP_FAILED)
		return 0;
	/* The copy ends at the first page that is not present. */
	explicit_bzero(stack, sizeof(stack));
	short_ns = sampled_fault_ns(page, sizeof(u64));
	long_ns = sampled_fault_ns(page, sizeof(stack));
	munmap(page, 1);
	return short_ns ? long_ns - MIN(long_ns, short_ns) : 0;
}
