/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"
#include "runtime/jit_log.h"

/* A process that runs code from no file, and the logs that may name that code. */
struct jit_process {
	struct recording *recording;
	u32 pid;
	u64 start_ns;
	u32 exec_count;
	u64 birth_ns; /* of its program; a file that was last written before is another's */

	u32 inner_pid; /* as it knows itself */
	uid_t uid;
	int tmp_fd; /* its /tmp, where that is not ours: it may write there as it exits */
	struct jit_log map;
	struct jit_log dump;
	bool was_refused;
};

struct jit_process *jit_process_new(struct recording *recording, const struct process *process);
void jit_process_free(struct jit_process *jit);

/* Each opens its log if that exists by now. @path is of a mapping, of any file. */
void jit_process_seek_map(struct jit_process *jit);
void jit_process_seek_dump(struct jit_process *jit, const char *path);
