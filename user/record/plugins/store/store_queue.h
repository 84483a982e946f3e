/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs the thread that copies binaries into the store. It secures each file at once, and copies it
 * when a CPU is spare, when the recording has ended, or when the file can wait no longer.
 */
#pragma once

#include <sys/stat.h>

#include "record/plugins/plugin.h"

/* How many files are remembered, before all are forgotten. */
#define STORE_KNOWN_LIMIT 65536

/* A file to be copied, or one that is held open in case it gets samples. */
struct store_job {
	struct file_id id;
	int fd; /* of a member, its container; -1 if the file is to be found through the process */
	u64 held_since_ns;
	u64 samples;
	struct record_mapping mapping; /* its PID, addresses and path */
	bool is_exposed; /* held for a new process, and not yet guarded against a write in place */

	/* The queue's own. */
	u64 due_ns;
	bool is_of_command; /* and not of a child */
	bool is_installed;
	bool needs_process; /* only its running process keeps it from being overwritten */
};

struct store_queue;

/* Takes @fd. */
struct store_job *store_job_new(const struct file_id *id, int fd);
void store_job_free(void *job);
/* Exchanges a small file, which has @status, for a copy in memory. False if it stays as it is. */
bool store_job_copy_to_memory(struct store_job *job, const struct stat *status);
/* Opens the file, or the container, that @mapping leads to, if it has the identity @id. */
int store_open_mapped(const struct record_mapping *mapping, const struct file_id *id);
u64 store_key(const struct file_id *id);
/* Whether @new_fd may stay open: enough descriptors are left for what cannot do without. */
bool store_may_hold(int new_fd);

/* Leaves @*queue NULL if the store is turned off. */
bool store_queue_open(const struct plugin_host *host, struct store_queue **queue, GError **error);
bool store_queue_start(struct store_queue *queue, GError **error);
/* Waits until all jobs are done, and tells the user what the store could not keep. */
void store_queue_close(struct store_queue *queue);

/* Takes @job. */
void store_queue_push(struct store_queue *queue, struct store_job *job);
/* Sampling is over: no job waits any more. */
void store_queue_hurry(struct store_queue *queue);
/* The descriptors of the jobs that the thread has not seen yet. */
u32 store_queue_count_fds(const struct store_queue *queue);
