/* SPDX-License-Identifier: GPL-2.0-only */
/* The module's parameters, and what is fixed for one recording before it starts to sample. */
#pragma once

#include <linux/cgroup.h>
#include <linux/sched.h>

#include "source_ops.h"

/* Constant once parameters_init() has checked them. */
extern unsigned int max_stack_size;
extern unsigned int max_cpu_percent;
extern unsigned int ring_memory_mib;
int parameters_init(void);

/* The recordings that exist. They divide max_cpu_percent among them. */
extern atomic_t recording_count;

struct settings {
	/* From the collector's request: config.c */
	const struct blip_source *source;
	struct pid_namespace *pid_ns; /* NULL for the initial one */
	u32 flags;		      /* BLIP_CONFIG_* */
	u32 stack_size;
	u8 stack_cut; /* the reason for a snapshot that ends at @stack_size */
	u8 scope;     /* enum blip_scope */
	bool has_stacks;

	/* Who is sampled, where the scope needs either: target.c, which also changes the bits */
	unsigned long *target_pids; /* a bit for each global process ID */
	struct cgroup *target_cgroup;

	struct walks *walks; /* NULL until the first is set: recording.c */

	/* Measured: check.c */
	u32 interrupt_ns;  /* what entering and leaving an interrupt costs on this machine */
	u32 overflow_ns;   /* the same with an overflow's handler; or 0 */
	u32 recording_ns;  /* what the hardware takes to record a batched sample; or 0 */
	u64 dead_counters; /* those that stood still */
	u64 dead_config;   /* the event that the general ones among them did not count */
};

/* In any context, with preemption off. */
static __always_inline bool is_target(const struct settings *settings, struct task_struct *task)
{
	if (settings->target_pids)
		return test_bit(task->tgid, settings->target_pids);
	if (settings->target_cgroup)
		return !is_idle_task(task) &&
		       task_under_cgroup_hierarchy(task, settings->target_cgroup);
	return settings->scope == BLIP_SCOPE_ALL;
}
