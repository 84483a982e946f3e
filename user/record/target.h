/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the processes, cgroup and CPUs that the settings name, and describes them. */
#pragma once

#include "record/settings.h"

enum target_scope {
	SCOPE_SYSTEM,
	SCOPE_CGROUP,
	SCOPE_PROCESSES, /* they run already: every thread, present and future */
	SCOPE_COMMAND,	 /* one process that is held before its exec, from that exec on */
};

struct target {
	enum target_scope scope;
	GArray *pids; /* of u32; one that has exited since is no error */
	int cgroup_fd;
	bool follows_children; /* the processes that are forked from now on */
	struct cpu_list cpus;  /* also those that are offline, and may come online */
	u32 cpu_count;
	struct cpu_list online;	 /* at the start, sampled or not */
	struct cpu_list present; /* the online CPUs, and all that can be put online */
	u32 present_count;

	/* For processes with too many threads, attach_mode_choose() sets one of these. */
	struct pid_filter *pid_filter;
	struct forwarder *forwarder;
	bool lacks_files; /* no descriptors are left for optional events */
};

/* Checks what the settings name. For SCOPE_COMMAND, the caller adds the held process. */
bool target_init(struct target *target, const struct record_settings *settings, GError **error);
void target_deinit(struct target *target);

/* The u32 PIDs that matter to @target now: all of them, or its own with their descendants. */
GArray *target_list_processes(const struct target *target);
/* @roots and their descendants, including those that this user may not sample. */
GArray *processes_with_descendants(GArray *roots);

/* Counts the threads of the processes that @target had at the start. */
u64 target_count_threads(const struct target *target);

/* Describes the target in words, for the capture. */
char *target_describe(const struct record_settings *settings);
/* NULL-terminated @arguments, quoted where a shell would need it. */
char *arguments_quote(char *const *arguments);
