// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux/priority.h"
#include "linux/proc.h"
#include "linux/rights.h"

#define BEST_NICE (-20)
#define RESET_ON_FORK 1
/* From Linux 6.12 on, anybody can ask for a short slice, and then waits less for a CPU. */
#define SHORT_SLICE_NS (100 * NS_PER_US)

/* The first version of struct sched_attr, which older C libraries lack. */
struct scheduling {
	u32 size;
	u32 policy;
	u64 flags;
	s32 nice;
	u32 priority;
	u64 slice_ns;
	u64 deadline_ns;
	u64 period_ns;
};

/* RLIMIT_NICE counts down from 20. */
static int allowed_nice(void)
{
	return 20 - (int)MIN(proc_own_limit(RLIMIT_NICE), 20 - BEST_NICE);
}

static bool scheduling_set(int nice, u64 flags)
{
	struct scheduling scheduling = { sizeof(scheduling), SCHED_OTHER, flags, nice,
					 .slice_ns = SHORT_SLICE_NS };

	return !syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

static bool is_real_time(void)
{
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;

	return policy == SCHED_FIFO || policy == SCHED_RR;
}

bool priority_may_raise(void)
{
	return is_real_time() || allowed_nice() == BEST_NICE || rights_have_on_host(CAP_SYS_NICE);
}

static void nice_lower(u64 flags)
{
	int nice = MIN(allowed_nice(), getpriority(PRIO_PROCESS, 0));

	if (!is_real_time() && !scheduling_set(BEST_NICE, flags))
		scheduling_set(nice, flags);
}

void priority_raise(void)
{
	nice_lower(0);
}

/* RESET_ON_FORK gives children the default, so a priority that the user chose is left alone. */
void priority_raise_alone(void)
{
	if (sched_getscheduler(0) == SCHED_OTHER && !getpriority(PRIO_PROCESS, 0))
		nice_lower(RESET_ON_FORK);
}

void priority_real_time(int tid, enum urgency urgency)
{
	int policy = sched_getscheduler(tid);

	/* The kernel kills a process whose real-time thread runs past this limit unbroken. */
	if (proc_own_limit(RLIMIT_RTTIME) == RLIM_INFINITY &&
	    (policy & ~SCHED_RESET_ON_FORK) == SCHED_OTHER &&
	    getpriority(PRIO_PROCESS, (id_t)tid) == BEST_NICE)
		sched_setscheduler(tid, SCHED_FIFO | (policy & SCHED_RESET_ON_FORK),
				   &(struct sched_param){ .sched_priority = (int)urgency });
}

void priority_real_time_alone(void)
{
	if (sched_getscheduler(0) & SCHED_RESET_ON_FORK)
		priority_real_time(0, URGENCY_MAPPINGS);
}

void priority_lock_init(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
}
