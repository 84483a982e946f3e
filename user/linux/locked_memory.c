// SPDX-License-Identifier: GPL-2.0-only
#include <unistd.h>

#include "base/error.h"
#include "linux/locked_memory.h"
#include "linux/proc.h"
#include "linux/rights.h"

#define DEFAULT_MLOCK_KIB 516

/* perf_mmap() charges whole pages: to the user's allowance for each CPU, then to the process. */
u64 locked_memory_limit(void)
{
	u64 page_mask = -(u64)getpagesize();
	u64 own = proc_own_limit(RLIMIT_MEMLOCK), for_cpu;

	if (rights_have_on_host(CAP_IPC_LOCK) || own == RLIM_INFINITY ||
	    proc_read_setting("perf_event_paranoid", 2) < 0)
		return UINT64_MAX;
	for_cpu = (u64)proc_read_setting("perf_event_mlock_kb", DEFAULT_MLOCK_KIB) * KIB;
	return (for_cpu & page_mask) * (u64)sysconf(_SC_NPROCESSORS_ONLN) + (own & page_mask);
}

u64 locked_ring_cost(u64 size)
{
	return size + (u64)getpagesize();
}

static u64 ring_size_within(u64 size)
{
	return (u64)1 << (g_bit_storage(MAX(size, (u64)getpagesize())) - 1);
}

u64 locked_ring_size(u64 count)
{
	u64 each = locked_memory_limit() / MAX(count, 1);

	return ring_size_within(each - MIN(each, locked_ring_cost(0)));
}

u64 locked_ring_share(u32 cpus, u32 divisor)
{
	return ring_size_within(locked_memory_limit() / cpus / divisor);
}

char *locked_memory_advice(u64 size)
{
	u64 kib = (proc_own_limit(RLIMIT_MEMLOCK) + size + MIB - 1) / MIB * (MIB / KIB);
	g_autofree char *raise = size ? g_strdup_printf("raise ulimit -l to %" PRIu64, kib) :
					g_strdup("raise ulimit -l");

	return remedies_join(REMEDIES(remedy_sudo(), { raise, true }));
}

bool fail_locking(GError **error, u64 count, u64 size)
{
	u64 total = count * locked_ring_cost(size);
	g_autofree char *text = g_format_size_full(total, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *advice = locked_memory_advice(total);

	if (locked_memory_limit() == UINT64_MAX)
		return fail(error, "there is no memory for %s of rings; use --cpus, or free some",
			    text);
	return fail(error, "cannot lock %s more for the rings; %s", text, advice);
}
