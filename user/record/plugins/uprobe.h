/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts how often each process reaches an instruction, with uprobes and a BPF map. */
#pragma once

#include "base/types.h"

/*
 * The probes are descriptors of perf's uprobe PMU and go with blip, however it ends. Such an event
 * cannot follow new tasks: to inherit it, the kernel reads its path from the forking task's memory,
 * and the fork fails. So an event only sets the breakpoint, and a BPF program on it counts.
 */
struct uprobes {
	u32 perf_type;
	int map_fd;
	GArray *fds;
};

struct uprobe_key {
	u32 pid; /* 0 for the calls that found the map full */
	u32 counter;
};

struct uprobe_count {
	struct uprobe_key key;
	u64 calls;
};

#define UPROBE_ALL_PROCESSES (-1)

bool uprobes_init(struct uprobes *uprobes, GError **error);
/* Safe after a failed init. The kernel takes several grace periods to remove each probe. */
void uprobes_deinit(struct uprobes *uprobes);

bool uprobes_add(struct uprobes *uprobes, int file_fd, u64 file_offset, int pid, u32 counter,
		 GError **error);

/* Returns a struct uprobe_count for each entry of the map. */
GArray *uprobes_read(const struct uprobes *uprobes);
/* Only for a process that is gone. */
void uprobes_forget(const struct uprobes *uprobes, struct uprobe_key key);

/* The CPU time that a probe adds to a call, tried on blip itself with @counter; 0 if that fails. */
u64 uprobes_measure_cost(struct uprobes *uprobes, u32 counter);
