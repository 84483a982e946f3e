/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the set of sampled tasks up to date, and stops a CPU's counters while any other runs. */
#pragma once

#include <linux/workqueue.h>

#include "cpu_state.h"

struct targets {
	struct settings *settings; /* has the set itself, for is_target() */
	struct cpu_state **cpus;
	unsigned long *pids_at_exec; /* processes that become targets at their next exec */
	struct work_struct refresh_work;
	const struct hook *hooks; /* NULL unless attached */
};

int targets_init(struct targets *targets, struct settings *settings, struct cpu_state **cpus,
		 int cgroup_fd);
void targets_deinit(struct targets *targets);
int targets_add(struct targets *targets, pid_t pid, bool at_exec);
