// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "record/perf_lane.h"
#include "record/proc.h"
#include "record/situation.h"

/* PERF_FORMAT_LOST, which the headers of Linux 5 may lack. */
#define FORMAT_LOST (1ULL << 4)

/* Threads that start later than this inherit the event from one that has it. */
#define MAX_ATTACH_ROUNDS 8

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	/* The kernel writes to the attribute when it refuses its size. */
	struct perf_event_attr copy = *attr;

	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

static bool is_per_task(const struct target *target)
{
	return target->scope == SCOPE_PROCESSES || target->scope == SCOPE_COMMAND;
}

struct perf_event_attr perf_attr_for(const struct target *target)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = is_per_task(target),
		.inherit_thread = is_per_task(target) && !target->follows_children,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

struct perf_event_attr perf_attr_dummy(const struct target *target)
{
	struct perf_event_attr attr = perf_attr_for(target);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = 1;
	attr.exclude_hv = 1;
	return attr;
}

int perf_attr_try(const struct perf_event_attr *attr, const struct target *target, u32 cpu)
{
	auto_close int fd = perf_open(attr, is_per_task(target) ? 0 : -1, (int)cpu, 0);

	return fd < 0 ? errno : 0;
}

static bool fail_permission(GError **error, const struct target *target)
{
	s64 paranoid = proc_read_setting("perf_event_paranoid", -1);
	int needed = is_per_task(target) ? 2 : 0;
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.perf_event_paranoid=%d`",
						 situation_sudo(), needed);

	if (!situation_is_privileged() && paranoid > needed)
		return fail_advising(
			error, REMEDIES(PERMISSION_REMEDIES, { lower, true }),
			"no permission to sample %s, as kernel.perf_event_paranoid is %" PRId64,
			needed ? "a program" : "the whole system", paranoid);
	return fail_advising(
		error,
		REMEDIES(remedy_perfmon(),
			 { "record from outside the container or sandbox", true }),
		"no permission for perf_event_open, which a sandbox or a security policy forbids");
}

bool fail_perf(GError **error, int errnum, const struct target *target)
{
	if (errnum == EACCES || errnum == EPERM)
		return fail_permission(error, target);
	if (errnum == ENOSYS)
		return fail(error, "perf_event_open is not available; use a kernel that has "
				   "CONFIG_PERF_EVENTS, outside a sandbox");
	if (errnum == EMFILE || errnum == ENFILE)
		return fail(error, "too many open files, with one for each thread, CPU and event; "
				   "raise ulimit -n, or use --cpus, --cgroup or -a");
	/* Under a bare mount the kernel leaves it out until some controller is enabled. */
	if (errnum == ENOENT && target->scope == SCOPE_CGROUP)
		return fail(error,
			    "the cgroup lacks the perf_event controller; take that off version 1, "
			    "or: echo +pids >/sys/fs/cgroup/cgroup.subtree_control");
	return fail_errno(error, errnum, "perf_event_open failed");
}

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

bool perf_lanes_map(GPtrArray *lanes, u64 *size, u64 least_size, u64 wake_divisor, GError **error)
{
	least_size = MAX(least_size, (u64)getpagesize());
	for (*size = MAX(*size, least_size);; *size /= 2) {
		int errnum = lanes_try_map(lanes, *size, wake_divisor);

		if (!errnum)
			return true;
		if (errnum != EPERM && errnum != ENOMEM)
			return fail_errno(error, errnum, "cannot make a perf ring");
		if (*size <= least_size)
			return fail_advising(
				error,
				REMEDIES({ "raise ulimit -l or kernel.perf_event_mlock_kb", true },
					 remedy_sudo()),
				"cannot lock the memory for the rings");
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
		return processes_open(lanes, target);
	default:
		return lanes_open(lanes, (int)g_array_index(target->pids, u32, 0), 0);
	}
}

bool perf_lanes_attach(GPtrArray *lanes, const struct target *target, GError **error)
{
	int errnum = target_open(lanes, target);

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
	pointers_for_each(struct perf_lane, lane, lanes)
		array_for_each(const int, fd, lane->fds)
			if (ioctl(*fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
				return fail_errno(error, errno, "cannot %s a perf event",
						  enable ? "start" : "stop");
	return true;
}

struct perf_counts perf_lane_count(const struct perf_lane *lane)
{
	struct perf_counts sum = lane->retired;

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

void perf_attr_count_lost(struct perf_event_attr *attr, const struct target *target, u32 cpu)
{
	attr->read_format |= FORMAT_LOST;
	/* Before Linux 6.0, losses at the very end of a recording go untold. */
	if (perf_attr_try(attr, target, cpu))
		attr->read_format &= ~FORMAT_LOST;
}
