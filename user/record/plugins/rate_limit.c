// SPDX-License-Identifier: GPL-2.0-only
/* Puts kernel.perf_event_max_sample_rate back if the recording has made the kernel lower it. */

/*
 * Each recording holds a read lock on the setting's file, and the limit is put back under a write
 * lock, so only after the last one. One that began in between has seen a lowered limit, which is
 * why it is only ever raised: whoever saw the highest has the last word.
 *
 * The kernel lowers the limit without writing to the file, so inotify tells that from a value that
 * somebody has set, which stays. blip marks its own write by touching the file before and after.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/sample_rate.h"
#include "record/perf_events/perf_attr.h"
#include "record/plugins/plugin.h"
#include "record/plugins/setting_keeper.h"

/*
 * Cooling means causing quick interrupts, to bring down the kernel's average of their duration. It
 * averages over 128, so after this many a thousandth of the old value is left.
 */
#define COOLING_INTERRUPTS 900
#define COOLING_PERIOD 5000 /* cycles: more than Intel's handler needs to unmask the next one */
#define COOLING_MAX_NS (250 * NS_PER_MS)

/* The write lock is held for little more than the cooling, unless its holder has been stopped. */
#define LOCK_WAIT_NS (4 * COOLING_MAX_NS)
#define LOCK_RETRY_MS 10

enum outcome {
	OUTCOME_AS_FOUND,
	OUTCOME_LOWERED,
	OUTCOME_SET_BY_HAND,
};

#define ONLY_WATCH 1 /* the number that an inotify instance gives its first */

struct rate_guard {
	const struct plugin_host *host;
	struct processor processor;
	s64 limit;	/* at the start */
	int fd;		/* of the setting */
	int watch;	/* -1 without the right to write it, or with no inotify instance left */
	int idle_watch; /* a copy of it that outlasts a guard which proved needless, or -1 */
	int keeper;	/* -1 whenever @watch is */
};

/* 0 if it cannot be read. */
static s64 limit_read(const struct rate_guard *guard)
{
	char text[32] = {};

	return pread(guard->fd, text, sizeof(text) - 1, 0) > 0 ? strtoll(text, NULL, 10) : 0;
}

static bool limit_has_fallen(const struct rate_guard *guard)
{
	s64 limit = limit_read(guard);

	return limit && limit < guard->limit;
}

/* inotify's EMFILE is no shortage of ours: a user has few instances, and others may hold all. */
static int watch_open(void)
{
	int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	if (fd >= 0 && inotify_add_watch(fd, SAMPLE_RATE_PATH, IN_MODIFY | IN_ATTRIB) < 0)
		fd_close(&fd);
	return fd;
}

/* Can be asked only once. inotify merges equal events in a row, so blip's write needs two marks. */
static bool was_set_by_hand(const struct rate_guard *guard)
{
	struct inotify_event event;
	u32 last = 0;

	for (; read(guard->watch, &event, sizeof(event)) == sizeof(event); last = event.mask) {
		if (event.mask != IN_ATTRIB && last != IN_ATTRIB)
			return true;
	}
	return last && last != IN_ATTRIB;
}

static bool limit_write(const struct rate_guard *guard)
{
	char text[32];
	int length = snprintf(text, sizeof(text), "%" PRId64 "\n", guard->limit);
	bool is_written;

	futimens(guard->fd, NULL);
	is_written = pwrite(guard->fd, text, (size_t)length, 0) == length;
	futimens(guard->fd, NULL);
	return is_written;
}

static bool lock_set(const struct rate_guard *guard, int command, short type)
{
	return !TEMP_FAILURE_RETRY(fcntl(guard->fd, command, &(struct flock){ .l_type = type }));
}

/* Takes the read lock, or gives up: at worst the limit is then put back too soon. */
static void lock_share(const struct rate_guard *guard)
{
	u64 end_ns = monotonic_ns() + LOCK_WAIT_NS;

	while (!lock_set(guard, F_OFD_SETLK, F_RDLCK) && monotonic_ns() < end_ns)
		poll(NULL, 0, LOCK_RETRY_MS);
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
 * lower the limit again. Interrupts that store nothing are quick.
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
static enum outcome limit_restore(const struct rate_guard *guard)
{
	if (!limit_has_fallen(guard))
		return OUTCOME_AS_FOUND;
	averages_cool(guard);
	if (was_set_by_hand(guard))
		return OUTCOME_SET_BY_HAND;
	return limit_write(guard) ? OUTCOME_AS_FOUND : OUTCOME_LOWERED;
}

/* In the keeper, which shares the collector's lock. */
static void limit_restore_last(void *guard)
{
	if (lock_set(guard, F_OFD_SETLK, F_UNLCK) && limit_has_fallen(guard) &&
	    lock_set(guard, F_OFD_SETLKW, F_WRLCK))
		limit_restore(guard);
}

static enum outcome guard_settle(struct rate_guard *guard)
{
	if (!limit_has_fallen(guard))
		return OUTCOME_AS_FOUND;
	if (guard->keeper < 0)
		return OUTCOME_LOWERED;
	if (lock_set(guard, F_OFD_SETLK, F_WRLCK))
		return limit_restore(guard);
	/* Another recording still runs, and the keeper waits for it. */
	fd_close(&guard->keeper);
	return OUTCOME_AS_FOUND;
}

static void guard_end(struct rate_guard *guard)
{
	enum outcome outcome = guard_settle(guard);

	lock_set(guard, F_OFD_SETLK, F_UNLCK);
	/* The last to close the watch waits for a grace period, so close it before the keeper. */
	fd_close(&guard->watch);
	keeper_dismiss(&guard->keeper);
	if (outcome == OUTCOME_LOWERED)
		notice(guard->host->notices,
		       "the kernel found the counters' interrupts slow and lowered its limit on "
		       "the rate to %" PRId64 "; `sysctl kernel.%s=%" PRId64 "` as root puts it "
		       "back, and -e cpu-clock leaves it alone",
		       limit_read(guard), SAMPLE_RATE_SETTING, guard->limit);
	else if (outcome == OUTCOME_SET_BY_HAND)
		notice(guard->host->notices,
		       "somebody set kernel.%s during the recording, so it stays at %" PRId64
		       "; before, it was %" PRId64,
		       SAMPLE_RATE_SETTING, limit_read(guard), guard->limit);
	fd_close(&guard->fd);
}

static bool guard_keep(struct rate_guard *guard, GError **error)
{
	processor_detect(&guard->processor);
	guard->keeper = keeper_start(&(struct keeper_job){
		"rate-keeper", { guard->fd, guard->watch }, limit_restore_last, guard });
	return guard->keeper >= 0 ||
	       fail_errno(error, errno,
			  "cannot start the process that guards kernel." SAMPLE_RATE_SETTING);
}

static void rate_limit_close(void *state)
{
	struct rate_guard *guard = state;

	guard_end(guard);
	fd_close(&guard->idle_watch);
	g_free(guard);
}

static bool goes_through_perf(const char *source)
{
	return g_strcmp0(source, "pmu") && g_strcmp0(source, "timer");
}

static bool rate_limit_open(const struct plugin_host *host, void **state, GError **error)
{
	struct rate_guard *guard;

	if (!goes_through_perf(host->settings->source) || !processor_has_perf_pmu() ||
	    !sample_rate_allowed_ns())
		return true;
	*state = guard = g_new(struct rate_guard, 1);
	*guard = (struct rate_guard){ .host = host, .watch = -1, .idle_watch = -1, .keeper = -1 };
	guard->fd = fd_checked(open(SAMPLE_RATE_PATH, O_RDWR | O_CLOEXEC));
	if (guard->fd >= 0) {
		lock_share(guard);
		guard->watch = watch_open();
	} else {
		guard->fd = fd_checked(open(SAMPLE_RATE_PATH, O_RDONLY | O_CLOEXEC));
	}
	guard->limit = limit_read(guard);
	return guard->watch < 0 || guard_keep(guard, error);
}

static bool rate_limit_start(void *state, GError **error)
{
	struct rate_guard *guard = state;
	const struct source *source = guard->host->sampler->source;
	bool uses_pmu = false;

	for (u32 i = 0; i < source->events.count; i++)
		uses_pmu |= event_needs_pmu(&source->events.events[i]);
	if (uses_pmu && goes_through_perf(source->ops->name))
		return true;
	/* The held command has the watch too, and its exec must not be the last to close it. */
	guard->idle_watch = fcntl(guard->watch, F_DUPFD_CLOEXEC, 0);
	guard_end(guard);
	inotify_rm_watch(guard->idle_watch, ONLY_WATCH);
	return true;
}

const struct recorder_plugin rate_limit_plugin = {
	.open = rate_limit_open,
	.start = rate_limit_start,
	.close = rate_limit_close,
};
