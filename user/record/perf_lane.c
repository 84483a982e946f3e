// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/file.h"
#include "record/forwarder.h"
#include "record/locked_memory.h"
#include "record/perf_lane.h"
#include "record/proc.h"
#include "record/target.h"

/* Threads that start later than this inherit the event from one that has it. */
#define MAX_ATTACH_ROUNDS 8
#define MAX_FORWARDED_RING_SIZE MIB

static void lane_detach(struct perf_lane *lane)
{
	array_for_each(int, fd, lane->fds)
		close(*fd);
	g_array_set_size(lane->fds, 0);
}

static void lane_unmap(struct perf_lane *lane)
{
	perf_ring_unmap(&lane->ring);
	fd_close(&lane->ring_fd);
}

static void lane_free(void *element)
{
	struct perf_lane *lane = element;

	if (lane->channel)
		channel_close(lane->channel);
	lane_detach(lane);
	lane_unmap(lane);
	g_array_unref(lane->fds);
	table_deinit(&lane->chosen_ids);
	g_free(lane);
}

GPtrArray *perf_lanes_new(void)
{
	return g_ptr_array_new_with_free_func(lane_free);
}

struct perf_lane *perf_lanes_add(GPtrArray *lanes, const struct perf_event_attr *attr, u32 cpu)
{
	struct perf_lane *lane = g_new0(struct perf_lane, 1);

	lane->attr = *attr;
	lane->cpu = cpu;
	lane->ring_fd = -1;
	lane->fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_ptr_array_add(lanes, lane);
	return lane;
}

bool perf_lanes_add_everywhere(GPtrArray *lanes, const struct perf_event_attr *attr, GError **error)
{
	struct cpu_list online;

	if (!cpus_read_online(&online, error))
		return false;
	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpu_list_has(&online, cpu))
			perf_lanes_add(lanes, attr, cpu);
	return true;
}

/* The ring belongs to an event on blip itself, which no target's exit can hang up. */
static bool lane_map(struct perf_lane *lane, u64 size, u64 wake_divisor)
{
	struct perf_event_attr attr = perf_attr_dummy(&(struct target){ .scope = SCOPE_SYSTEM });

	attr.watermark = 1;
	attr.wakeup_watermark = wake_divisor ? (u32)(size / wake_divisor) : 1;
	lane->ring_fd = perf_open(&attr, 0, (int)lane->cpu, 0);
	return lane->ring_fd >= 0 && perf_ring_map(&lane->ring, lane->ring_fd, size);
}

static int lanes_try_map(GPtrArray *lanes, u64 size, u64 wake_divisor)
{
	pointers_for_each(struct perf_lane, lane, lanes)
		lane_unmap(lane);
	pointers_for_each(struct perf_lane, lane, lanes)
		if (!lane_map(lane, size, wake_divisor))
			return errno;
	return 0;
}

static bool lanes_make_rings(GPtrArray *lanes, const struct target *target, u64 size,
			     u64 wake_divisor, GError **error)
{
	pointers_for_each(struct perf_lane, lane, lanes) {
		lane->wake_fill = wake_divisor ? size / wake_divisor : 1;
		lane->ring_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (lane->ring_fd < 0)
			return fail_perf(error, errno, target);
		if (!perf_ring_map(&lane->ring, -1, size))
			return fail_errno(error, errno, "cannot make a ring");
	}
	return true;
}

bool perf_lanes_map(GPtrArray *lanes, const struct target *target, u64 *size, u64 least_size,
		    u64 wake_divisor, GError **error)
{
	least_size = MAX(least_size, (u64)getpagesize());
	if (target->forwarder) {
		*size = MAX(MIN(*size, MAX_FORWARDED_RING_SIZE), least_size);
		return lanes_make_rings(lanes, target, *size, wake_divisor, error);
	}
	*size = MIN(*size, locked_ring_size(lanes->len));
	for (*size = MAX(*size, least_size);; *size /= 2) {
		int errnum = lanes_try_map(lanes, *size, wake_divisor);

		if (!errnum)
			return true;
		if (errnum == EMFILE || errnum == ENFILE)
			return fail_perf(error, errnum, target);
		if (errnum != EPERM && errnum != ENOMEM)
			return fail_errno(error, errnum, "cannot make a perf ring");
		if (*size <= least_size)
			return fail_locking(error, lanes->len, least_size);
	}
}

/* 0 or an errno. */
static int lanes_open(GPtrArray *lanes, int pid, unsigned long flags)
{
	pointers_for_each(struct perf_lane, lane, lanes) {
		int fd = perf_open(&lane->attr, pid, (int)lane->cpu, flags);

		if (fd < 0)
			return errno;
		g_array_append_val(lane->fds, fd);
		if (lane->ring_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, lane->ring_fd))
			return errno;
	}
	return 0;
}

static GArray *threads_list_new(const struct target *target, struct table *met)
{
	GArray *tids = g_array_new(FALSE, FALSE, sizeof(u32));

	array_for_each(const u32, pid, target->pids) {
		g_autoptr(GArray) threads = proc_list_threads(*pid);

		array_for_each(const u32, tid, threads) {
			if (!table_get(met, *tid))
				g_array_append_val(tids, *tid);
			table_put(met, *tid, true);
		}
	}
	return tids;
}

static int threads_open(GPtrArray *lanes, const GArray *tids, bool may_overlap)
{
	pointers_for_each(struct perf_lane, lane, lanes)
		lane->may_overlap = may_overlap;
	array_for_each(const u32, tid, tids) {
		int errnum = lanes_open(lanes, (int)*tid, 0);

		if (errnum && errnum != ESRCH)
			return errnum;
	}
	return 0;
}

static int processes_open(GPtrArray *lanes, const struct target *target)
{
	struct table met = {};
	int errnum = 0;

	for (u32 round = 0; round < MAX_ATTACH_ROUNDS && !errnum; round++) {
		g_autoptr(GArray) tids = threads_list_new(target, &met);

		if (!tids->len)
			break;
		errnum = threads_open(lanes, tids, round > 0);
	}
	table_deinit(&met);
	return errnum;
}

static int target_open(GPtrArray *lanes, const struct target *target)
{
	switch (target->scope) {
	case SCOPE_SYSTEM:
		return lanes_open(lanes, -1, 0);
	case SCOPE_CGROUP:
		return lanes_open(lanes, target->cgroup_fd, PERF_FLAG_PID_CGROUP);
	case SCOPE_PROCESSES:
		return target->family ? lanes_open(lanes, -1, 0) : processes_open(lanes, target);
	default:
		return lanes_open(lanes, (int)g_array_index(target->pids, u32, 0), 0);
	}
}

bool perf_lanes_attach(GPtrArray *lanes, const struct target *target, GError **error)
{
	int errnum;

	if (target->forwarder)
		return forwarder_attach(target->forwarder, lanes, error);
	pointers_for_each(struct perf_lane, lane, lanes)
		lane->family.family = target->family;
	errnum = target_open(lanes, target);
	return !errnum || fail_perf(error, errnum, target);
}

bool perf_lanes_move(GPtrArray *lanes, u32 pid, bool enable_on_exec, GError **error)
{
	int errnum;

	pointers_for_each(struct perf_lane, lane, lanes) {
		lane->retired = perf_lane_count(lane);
		lane_detach(lane);
		lane->attr.enable_on_exec = enable_on_exec;
	}
	errnum = lanes_open(lanes, (int)pid, 0);
	return !errnum || fail_errno(error, errnum, "cannot attach to the next run");
}

bool perf_lanes_enable(GPtrArray *lanes, bool enable, GError **error)
{
	pointers_for_each(struct perf_lane, lane, lanes) {
		if (lane->channel)
			channel_enable(lane->channel, enable);
		array_for_each(const int, fd, lane->fds)
			if (ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
				return fail_errno(error, errno, "cannot %s a perf event",
						  enable ? "start" : "stop");
	}
	return true;
}

struct perf_counts perf_lane_count(const struct perf_lane *lane)
{
	struct perf_counts sum = lane->retired;

	if (lane->channel)
		return channel_count(lane->channel, lane->cpu);
	array_for_each(const int, fd, lane->fds) {
		struct perf_counts counts = {};

		if (read(*fd, &counts, sizeof(counts)) <= 0)
			continue;
		sum.count += counts.count;
		sum.enabled_ns += counts.enabled_ns;
		sum.running_ns += counts.running_ns;
		sum.lost += counts.lost;
	}
	return sum;
}

void perf_lane_wake(struct perf_lane *lane)
{
	if (perf_ring_fill(&lane->ring) >= lane->wake_fill && !lane->is_woken) {
		lane->is_woken = true;
		eventfd_write(lane->ring_fd, 1);
	}
}

void perf_lane_refresh(struct perf_lane *lane)
{
	eventfd_t count;

	/* The read fails if perf_lane_wake() is half done, and then another wake-up follows. */
	if (lane->is_woken && !eventfd_read(lane->ring_fd, &count))
		lane->is_woken = false;
	perf_ring_refresh(&lane->ring);
}

bool perf_lane_is_second(struct perf_lane *lane, u32 tid, u64 id, u64 time_ns)
{
	u64 chosen;

	/* Forgetting keeps the table small, and frees a TID for its next thread. */
	if (time_ns > lane->chosen_ns + NS_PER_S) {
		table_clear(&lane->chosen_ids);
		lane->chosen_ns = time_ns;
	}
	chosen = table_get(&lane->chosen_ids, tid);
	if (!chosen)
		table_put(&lane->chosen_ids, tid, id);
	return chosen && chosen != id;
}
