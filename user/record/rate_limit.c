// SPDX-License-Identifier: GPL-2.0-only
/*
 * Leaves the kernel's limit on the sampling rate as a recording found it.
 *
 * Each recording holds a read lock on the setting's file, and the limit is put back under a write
 * lock, so only after the last one. One that began in between has seen a lowered limit, which is
 * why it is only ever raised: whoever saw the highest has the last word.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/keeper.h"
#include "record/perf_attr.h"
#include "record/proc.h"
#include "record/rate_limit.h"
#include "record/state.h"

#define LIMIT_NAME "perf_event_max_sample_rate"
#define LIMIT_PATH "/proc/sys/kernel/" LIMIT_NAME

/* What perf's handler takes on a slow machine for its longest stack. */
#define STACK_SAMPLE_NS (25 * (s64)NS_PER_US)

/* The kernel averages over 128 interrupts, so after these a hundredth of the past is left. */
#define COOLING_INTERRUPTS 600
#define COOLING_PERIOD 5000 /* cycles: more than Intel's handler needs to unmask the next one */
#define COOLING_MAX_NS (250 * NS_PER_MS)

struct rate_guard {
	struct recording *recording;
	struct processor processor;
	s64 limit;  /* at the start */
	int fd;	    /* of the setting */
	int keeper; /* -1 without the right to write it */
};

/* What an interrupt may take on average; 0 where the kernel has been told not to mind. */
static s64 allowed_ns(void)
{
	s64 percent = proc_read_setting("perf_cpu_time_max_percent", 0);
	s64 limit = proc_read_setting(LIMIT_NAME, 0);

	return limit > 0 && percent < 100 ? MAX((s64)NS_PER_S / limit, 100) * percent / 100 : 0;
}

bool rate_limit_fears_stacks(void)
{
	s64 most_ns = allowed_ns();

	return most_ns && most_ns < STACK_SAMPLE_NS &&
	       faccessat(AT_FDCWD, LIMIT_PATH, W_OK, AT_EACCESS);
}

static s64 limit_read(const struct rate_guard *guard)
{
	char text[32] = {};

	return pread(guard->fd, text, sizeof(text) - 1, 0) > 0 ? strtoll(text, NULL, 10) :
								 INT64_MAX;
}

static bool lock_set(const struct rate_guard *guard, int command, short type)
{
	return !TEMP_FAILURE_RETRY(fcntl(guard->fd, command, &(struct flock){ .l_type = type }));
}

static int cooler_open(const struct rate_guard *guard, u32 cpu)
{
	u64 pmu = processor_core(&guard->processor, cpu)->perf_type;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES | pmu << PERF_PMU_TYPE_SHIFT,
		.sample_period = COOLING_PERIOD,
		.exclude_guest = 1,
	};

	return perf_open(&attr, -1, (int)cpu, 0);
}

/* A read interrupts the counter's CPU, which gives even an idle one some cycles. */
static bool cooler_is_done(int fd)
{
	u64 count;

	return read(fd, &count, sizeof(count)) != sizeof(count) ||
	       count >= (u64)COOLING_INTERRUPTS * COOLING_PERIOD;
}

/*
 * Each CPU keeps its average, and with the next interrupt, be it the watchdog's, the kernel would
 * lower the limit again. Interrupts that store nothing bring the average down.
 */
static void averages_cool(const struct rate_guard *guard)
{
	u32 cpu_count = (u32)CLAMP(sysconf(_SC_NPROCESSORS_CONF), 1, CPU_LIMIT), count = 0;
	g_autofree int *fds = g_new(int, cpu_count);
	u64 end_ns;

	for (u32 cpu = 0; cpu < cpu_count; cpu++) {
		fds[count] = cooler_open(guard, cpu);
		count += fds[count] >= 0;
	}
	end_ns = monotonic_ns() + COOLING_MAX_NS;
	for (u32 turn = 0; count; turn++) {
		int *fd = &fds[turn % count];

		if (monotonic_ns() > end_ns || cooler_is_done(*fd)) {
			close(*fd);
			*fd = fds[--count];
		}
	}
}

/* Under the write lock. */
static bool limit_restore(const struct rate_guard *guard)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%" PRId64 "\n", guard->limit);

	if (limit_read(guard) >= guard->limit)
		return true;
	averages_cool(guard);
	return pwrite(guard->fd, text, (size_t)length, 0) == length;
}

/* In the keeper, which shares the collector's lock. */
static void limit_restore_last(void *guard)
{
	if (lock_set(guard, F_OFD_SETLK, F_UNLCK) && lock_set(guard, F_OFD_SETLKW, F_WRLCK))
		limit_restore(guard);
}

static void lowering_tell(const struct rate_guard *guard)
{
	notice(recording_notices(guard->recording),
	       "the kernel found the counters' interrupts slow and lowered its limit on the rate to "
	       "%" PRId64 "; `sysctl kernel." LIMIT_NAME "=%" PRId64 "` as root puts it back, and "
	       "-e cpu-clock leaves it alone",
	       limit_read(guard), guard->limit);
}

static void guard_end(struct rate_guard *guard)
{
	if (guard->fd >= 0 && limit_read(guard) < guard->limit) {
		/* Another recording still runs, and the keeper waits for it. */
		if (guard->keeper >= 0 && !lock_set(guard, F_OFD_SETLK, F_WRLCK))
			fd_close(&guard->keeper);
		else if (guard->keeper < 0 || !limit_restore(guard))
			lowering_tell(guard);
	}
	lock_set(guard, F_OFD_SETLK, F_UNLCK);
	keeper_dismiss(&guard->keeper);
	fd_close(&guard->fd);
}

static void rate_limit_close(void *part)
{
	guard_end(part);
	g_free(part);
}

static bool goes_through_perf(const char *source)
{
	return g_strcmp0(source, "pmu") && g_strcmp0(source, "timer");
}

static bool rate_limit_open(struct recording *recording, void **part, GError **error)
{
	struct keeper_job job = { .name = "rate-keeper", .run = limit_restore_last };
	struct rate_guard *guard;

	if (!goes_through_perf(recording_settings(recording)->source) ||
	    !processor_has_perf_pmu() || !allowed_ns())
		return true;
	guard = job.context = g_new0(struct rate_guard, 1);
	guard->recording = recording;
	guard->keeper = -1;
	job.fd = fd_checked(open(LIMIT_PATH, O_RDWR | O_CLOEXEC));
	guard->fd = job.fd >= 0 ? job.fd : fd_checked(open(LIMIT_PATH, O_RDONLY | O_CLOEXEC));
	if (job.fd >= 0)
		lock_set(guard, F_OFD_SETLKW, F_RDLCK);
	guard->limit = limit_read(guard);
	if (job.fd >= 0) {
		processor_detect(&guard->processor);
		guard->keeper = keeper_start(&job);
	}
	if (job.fd >= 0 && guard->keeper < 0) {
		fail_errno(error, errno, "cannot start the process that guards kernel." LIMIT_NAME);
		rate_limit_close(guard);
		return false;
	}
	*part = guard;
	return true;
}

static bool rate_limit_start(void *part, GError **error)
{
	struct rate_guard *guard = part;
	const struct source *source = guard->recording->source;
	bool uses_pmu = false;

	for (u32 i = 0; i < source->events.count; i++)
		uses_pmu |= event_needs_pmu(&source->events.events[i]);
	if (!uses_pmu || !goes_through_perf(source->ops->name))
		guard_end(guard);
	return true;
}

const struct part_ops rate_limit_part = {
	.open = rate_limit_open,
	.start = rate_limit_start,
	.close = rate_limit_close,
};
