/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_TARGET_H
#define BLIP_TARGET_H

#include <linux/types.h>
#include <linux/workqueue.h>

struct recording;
struct task_struct;

struct targets {
	/* A bit for each global process ID. Every fork sets or clears its own, so none goes stale.
	 */
	unsigned long *processes;
	unsigned long *at_exec;
	struct cgroup *cgroup;
	struct work_struct refresh_work;
	unsigned long hooks; /* those that are registered */
};

int targets_init(struct recording *recording, int cgroup_fd);
void targets_deinit(struct recording *recording);
int target_add(struct recording *recording, pid_t pid, bool at_exec);

/* EOPNOTSUPP if the kernel has none of that name. A detached probe may still be running. */
int tracepoint_attach(const char *name, void *probe, void *data);
void tracepoint_detach(const char *name, void *probe, void *data);

/* In any context, with preemption off. */
bool target_has(const struct recording *recording, struct task_struct *task);

#endif
