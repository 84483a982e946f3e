// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/cpus.h"
#include "linux/locked_memory.h"
#include "linux/proc.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/perf_cpu_event.h"
#include "record/target.h"

/* Threads that start later than this inherit the event from one that has it. */
#define MAX_ATTACH_ROUNDS 8
#define MAX_FORWARDED_RING_SIZE MIB

static void lane_detach(struct perf_lane *lane)
{
	array_for_each(int, fd, lane->fds)
		close(*fd);
	g_array_set_size(lane->fds, 0);
	fd_close(&lane->starter_fd);
}

static void lane_retire(struct perf_lane *lane)
{
	lane->retired = perf_lane_count(lane);
	lane_detach(lane);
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
	lane->ring_fd = lane->starter_fd = -1;
	lane->is_enabled = !attr->disabled || attr->enable_on_exec;
	lane->fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_ptr_array_add(lanes, lane);
	return lane;
}

bool perf_lanes_add_everywhere(GPtrArray *lanes, const struct perf_event_attr *attr, GError **error)
{
	struct cpu_list present;

	if (!cpus_read_present(&present, error))
		return false;
	for (u32 cpu = 0; cpu < CPU_LIMIT; cpu++)
		if (cpu_list_has(&present, cpu))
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
		lane->ring_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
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
		if (errnum != EPERM && errnum != ENOMEM)
			return fail_errno(error, errnum, "cannot make a perf ring");
		if (*size <= least_size) {
			shortage_note(errnum);
			return fail_locking(error, lanes->len, least_size);
		}
	}
}

static bool cpu_is_offline(u32 cpu)
{
	struct cpu_list online;

	return cpus_read_online(&online, NULL) && !cpu_list_has(&online, cpu);
}

/* This and the next three return 0 or an errno. */
static int event_open(const struct perf_lane *lane, u64 period, int pid, unsigned long flags,
		      int *fd)
{
	struct perf_event_attr attr = lane->attr;

	attr.sample_period = period;
	*fd = perf_open(&attr, pid, (int)lane->cpu, flags);
	/* The kernel may have lowered its limit since the start. */
	if (*fd < 0 && errno == EINVAL && attr.freq) {
		attr.sample_freq = MIN(
			period, (u64)proc_read_setting("perf_event_max_sample_rate", INT64_MAX));
		*fd = perf_open(&attr, pid, (int)lane->cpu, flags);
	}
	if (*fd < 0 || (lane->ring_fd >= 0 && ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, lane->ring_fd)))
		return errno;
	return lane->filter && ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, lane->filter) ? errno : 0;
}

static int lane_open(struct perf_lane *lane, int pid, unsigned long flags)
{
	int errnum = 0, fd;

	for (u32 i = 0; i < MAX(lane->mix.count, 1) && !errnum; i++) {
		errnum = event_open(lane, lane->mix.periods_ns[i] ?: lane->attr.sample_period, pid,
				    flags, &fd);
		if (fd >= 0)
			g_array_append_val(lane->fds, fd);
	}
	return errnum;
}

static int starter_open(struct perf_lane *lane, int pid)
{
	int errnum = event_open(lane, lane->mix.starter_period_ns, pid, 0, &lane->starter_fd);

	return errnum ?: ioctl(lane->starter_fd, PERF_EVENT_IOC_ID, &lane->starter_id) ? errno : 0;
}

static int lanes_open(GPtrArray *lanes, int pid, unsigned long flags)
{
	pointers_for_each(struct perf_lane, lane, lanes) {
		int errnum = lane->is_away ? 0 : lane_open(lane, pid, flags);

		if (!errnum && !lane->is_away && lane->mix.starter_period_ns)
			errnum = starter_open(lane, pid);
		lane->mix.starter_period_ns = 0;
		/* Where cores differ, no PMU knows an offline one as its own. */
		if (errnum == ENODEV || (errnum == ENOENT && cpu_is_offline(lane->cpu)))
			lane->is_away = true;
		else if (errnum)
			return errnum;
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
	switch (target->family ? SCOPE_SYSTEM : target->scope) {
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
		lane_retire(lane);
		lane->attr.disabled = 1;
		lane->attr.enable_on_exec = lane->is_enabled = enable_on_exec;
		lane->is_away = false;
	}
	errnum = lanes_open(lanes, (int)pid, 0);
	return !errnum || fail_errno(error, errnum, "cannot attach to the next run");
}

bool perf_lane_enable(struct perf_lane *lane, bool enable, GError **error)
{
	unsigned long request = enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
	bool has_failed = lane->starter_fd >= 0 && ioctl(lane->starter_fd, request, 0);

	lane->is_enabled = enable;
	if (lane->channel)
		channel_enable(lane->channel, enable);
	array_for_each(const int, fd, lane->fds)
		has_failed = has_failed || ioctl(*fd, request, 0);
	return !has_failed ||
	       fail_errno(error, errno, "cannot %s a perf event", enable ? "start" : "stop");
}

bool perf_lanes_enable(GPtrArray *lanes, bool enable, GError **error)
{
	pointers_for_each(struct perf_lane, lane, lanes)
		if (!perf_lane_enable(lane, enable, error))
			return false;
	return true;
}

/* An event that follows a task outlasts its CPU. */
bool perf_lanes_rejoin(GPtrArray *lanes, const struct target *target, const struct cpu_list *cpus,
		       GError **error)
{
	g_autoptr(GPtrArray) lacking = g_ptr_array_new();
	bool is_per_task = perf_follows_tasks(target);
	g_autoptr(GArray) pids = NULL;
	struct target now = *target;
	int errnum;

	pointers_for_each(struct perf_lane, lane, lanes) {
		if (!cpu_list_has(cpus, lane->cpu) || (is_per_task && !lane->is_away))
			continue;
		lane_retire(lane);
		lane->attr.enable_on_exec = 0;
		lane->attr.disabled = !lane->is_enabled;
		lane->is_away = false;
		g_ptr_array_add(lacking, lane);
	}
	if (!lacking->len)
		return true;
	if (is_per_task) {
		now.scope = SCOPE_PROCESSES;
		now.pids = pids = target_list_processes(target);
	}
	errnum = target_open(lacking, &now);
	return !errnum || fail_perf(error, errnum, target);
}

void perf_lane_end_starter(struct perf_lane *lane)
{
	fd_close(&lane->starter_fd);
}

struct perf_counts perf_lane_count(const struct perf_lane *lane)
{
	struct perf_counts sum = lane->retired;

	if (lane->channel)
		return channel_count(lane->channel, lane->cpu);
	for (guint i = 0; i < lane->fds->len; i++) {
		struct perf_counts counts = {};

		if (read(g_array_index(lane->fds, int, i), &counts, sizeof(counts)) <= 0)
			continue;
		sum.lost += counts.lost;
		/* The timers of a mix all count the same time. */
		if (i && lane->mix.count)
			continue;
		sum.count += counts.count;
		sum.enabled_ns += counts.enabled_ns;
		sum.running_ns += counts.running_ns;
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
