// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/perf_attr.h"

/* The descriptors that a recording opens after its events. */
#define OTHER_FILES 64

const struct target everybody = { .scope = SCOPE_SYSTEM };

static int event_open(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
		      unsigned long flags)
{
	/* The kernel writes to the attribute when it refuses its size. */
	struct perf_event_attr copy = *attr;

	return fd_checked((int)syscall(SYS_perf_event_open, &copy, pid, cpu, leader_fd,
				       flags | PERF_FLAG_FD_CLOEXEC));
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
	return event_open(attr, pid, cpu, -1, flags);
}

int perf_open_member(const struct perf_event_attr *attr, int leader_fd)
{
	return event_open(attr, 0, -1, leader_fd, 0);
}

bool perf_files_suffice(u64 count)
{
	auto_close int next = fd_checked(open("/", O_PATH | O_CLOEXEC));

	return proc_count_free_fds(next) >= count + OTHER_FILES;
}

bool perf_follows_tasks(const struct target *target)
{
	return (target->scope == SCOPE_PROCESSES || target->scope == SCOPE_COMMAND) &&
	       !target->pid_filter;
}

struct perf_event_attr perf_attr_for(const struct target *target)
{
	bool inherits = perf_follows_tasks(target) && !target->forwarder;

	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = inherits,
		.inherit_thread = inherits && !target->follows_children,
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

void perf_attr_copy_code(struct perf_event_attr *attr, const struct perf_event_attr *from)
{
	attr->type = from->type;
	attr->config = from->config;
	attr->config1 = from->config1;
	attr->config2 = from->config2;
}

struct perf_event_attr perf_attr_counter(const struct perf_event_attr *sampler,
					 const struct target *target)
{
	struct perf_event_attr attr = perf_attr_for(target);

	perf_attr_copy_code(&attr, sampler);
	attr.exclude_user = sampler->exclude_user;
	attr.exclude_kernel = sampler->exclude_kernel;
	attr.exclude_hv = sampler->exclude_hv;
	attr.exclude_guest = sampler->exclude_guest;
	return attr;
}

int perf_attr_try(const struct perf_event_attr *attr, const struct target *target, u32 cpu)
{
	auto_close int fd = -1;

	if (target->scope == SCOPE_CGROUP)
		fd = perf_open(attr, target->cgroup_fd, (int)cpu, PERF_FLAG_PID_CGROUP);
	else
		fd = perf_open(attr, perf_follows_tasks(target) ? 0 : -1,
			       target->forwarder ? -1 : (int)cpu, 0);
	return fd < 0 ? errno : 0;
}

bool perf_may_sample_everybody(void)
{
	struct perf_event_attr attr = perf_attr_dummy(&everybody);

	return !perf_attr_try(&attr, &everybody, (u32)sched_getcpu());
}

bool perf_attr_count_lost(struct perf_event_attr *attr, const struct target *target, u32 cpu)
{
	attr->read_format |= PERF_READ_LOST;
	if (perf_attr_try(attr, target, cpu))
		attr->read_format &= ~PERF_READ_LOST;
	return attr->read_format & PERF_READ_LOST;
}

static bool fail_permission(GError **error, const struct target *target)
{
	s64 paranoid = proc_read_setting("perf_event_paranoid", -1);
	int needed = perf_follows_tasks(target) ? 2 : 0;
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.perf_event_paranoid=%d`",
						 rights_sudo(), needed);

	if (!rights_are_privileged() && paranoid > needed)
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
		return fail(error, "too many open files, with some for each CPU and event; "
				   "raise ulimit -n, or use --cpus or fewer events");
	/* Under a bare cgroup2 mount, perf_event is missing until some controller is enabled. */
	if (errnum == ENOENT && target->scope == SCOPE_CGROUP)
		return fail(error,
			    "the cgroup lacks the perf_event controller; take that off version 1, "
			    "or: echo +pids >/sys/fs/cgroup/cgroup.subtree_control");
	return fail_errno(error, errnum, "perf_event_open failed");
}
