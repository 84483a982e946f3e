/* SPDX-License-Identifier: GPL-2.0-only */
/* Sorts a perf.data's tasks and mappings by time, identifies their files, and writes them. */
#pragma once

#include "import/kernel.h"

/* How to find the files of which a perf.data has no build ID. */
struct recorded_files {
	u64 unix_ns;	     /* the recording's end; a file changed later is not trusted */
	const char *sysroot; /* or NULL */
};

struct task_log {
	const struct perf_info *info;
	struct recorded_kernel *kernel;
	struct capture_writer *writer;
	struct recorded_files files;

	GSequence *waiting;
	u64 arrived_count;
	size_t waiting_size;
	u64 written_ns;
	u64 late_count;		/* records that came after a later one was written */
	u64 unidentified_count; /* mappings of files that nothing identifies */
	u64 vouched_count;	/* mappings of files taken from the sysroot by path alone */
	u64 refused_map_count;	/* JIT maps that a stranger could have written */
	struct identities *identities;
	struct members *members;
	GHashTable *jit_processes; /* by PID: its last process with anonymous code */
	struct record_image vdso;  /* of this machine */
};

/* Set the first four members before calling this. */
void task_log_init(struct task_log *log);
void task_log_deinit(struct task_log *log);

/* Takes a FORK, EXIT, EXEC or NAME, or a MAPPING of user code. */
void task_log_add(struct task_log *log, const struct perf_sideband *parsed);
/* Writes the records up to @time_ns. */
void task_log_release(struct task_log *log, u64 time_ns);
/* Writes the rest, and the names that JIT compilers have left for perf. */
void task_log_finish(struct task_log *log);
