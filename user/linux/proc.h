/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads tasks, mappings and settings from /proc, and any small file of /proc or /sys. */
#pragma once

#include <sys/resource.h>

#include "base/types.h"

/* What /proc/PID/task/TID/stat says. */
struct proc_task {
	char name[64];
	u32 parent_pid;
	char state; /* as ps shows it */
	bool is_kernel;
	bool is_exiting;
	bool has_execed;  /* since its fork */
	u16 cpu;	  /* where it last ran */
	u64 start_ns;	  /* on CLOCK_MONOTONIC */
	u64 reaped_ticks; /* the CPU time of the children that its process has waited for */
};

/* One line of /proc/PID/maps. */
struct proc_mapping {
	u64 addr;
	u64 end_addr;
	u64 file_offset;
	u64 device;
	u64 inode;
	const char *path;
};

/* A small file of /proc or /sys, without the space around it, or NULL. @format makes its path. */
G_GNUC_PRINTF(1, 2) char *proc_read_text(const char *format, ...);
/* The number in such a file: decimal, or hexadecimal after 0x. */
G_GNUC_PRINTF(2, 3) s64 proc_read_number(s64 if_missing, const char *format, ...);

/* Whether /proc shows the PIDs of this process's namespace. */
bool proc_is_ours(void);
/* Whether this process is in the machine's own PID namespace, not in a container's. */
bool proc_is_in_first_namespace(void);
/* Whether the process has exited and been reaped. This needs no /proc. */
bool process_has_ended(u32 pid);
/* A descriptor that is readable once the process has exited, or -1 with errno set. */
int pidfd_new(pid_t pid);

/* Both give u32 IDs, and none if the directory is gone. */
GArray *proc_list_processes(void);
GArray *proc_list_threads(u32 pid);

bool proc_read_task(u32 pid, u32 tid, struct proc_task *task);
/* As proc_read_task(), but false if the task started after @seen_ns, and so only reuses the ID. */
bool proc_read_same_task(u32 pid, u32 tid, u64 seen_ns, struct proc_task *task);
/* The last number on the line @key of a thread's status file. */
u32 proc_read_status(u32 tid, const char *key, u32 if_missing);
/* The process that the thread @tid belongs to, or 0. */
u32 proc_read_process_of(u32 tid);
/* Visits the executable mappings. */
void proc_read_mappings(u32 pid, u32 tid,
			void (*visit)(void *context, const struct proc_mapping *mapping),
			void *context);
void proc_read_all_mappings(u32 pid,
			    void (*visit)(void *context, const struct proc_mapping *mapping),
			    void *context);

/* The path that a capture has for what the kernel calls @path. */
char *mapped_path_clean(const char *path);
bool mapped_path_is_deleted(const char *path);
/* Whether it is memory of some kind, even if the kernel has a file for that. Takes either form. */
bool mapped_path_is_memory(const char *path);

/* The threads of the whole machine that run, or wait for a CPU. */
u64 proc_count_runnable(void);
/* The soft limit that getrlimit() gives. */
u64 proc_own_limit(int resource);
/* About how many descriptors were free before @new_fd was opened: the lowest is taken first. */
u64 proc_count_free_fds(int new_fd);
/* In user and kernel mode together. */
u64 rusage_cpu_ns(const struct rusage *usage);

/* A number in /proc/sys/kernel. */
s64 proc_read_setting(const char *name, s64 if_missing);
