/* SPDX-License-Identifier: GPL-2.0-only */
/* Defines how a source hands over its rings of context switches, and decodes their records. */
#pragma once

#include "record/sched/thread_states.h"

/* The head and the tail count bytes, and never wrap. */
struct switch_ring {
	int fd;
	u32 cpu;
	const __u64 *head;
	__u64 *tail;
	u64 size;
	bool has_switches; /* if it drops a record, the states of threads are unknown */
};

struct switch_record {
	const void *bytes;
	u32 size;
	u64 time_ns;
};

/* A source embeds this as the first member of its own reader. */
struct switch_reader {
	const struct switch_reader_ops *ops;
	GArray *rings;	 /* of struct switch_ring */
	u32 blind_spots; /* enum switch_blind_spot */
	u64 ring_size;	 /* the largest, if they are not sized as those of the samples */
};

struct switch_reader_ops {
	/* The record at @position. It stays valid until the ring's next one is fetched. */
	struct switch_record (*fetch)(struct switch_reader *reader, u32 ring, u64 position);
	void (*take)(struct switch_reader *reader, u32 ring, const void *record,
		     struct thread_states *states);
	void (*close)(struct switch_reader *reader);

	/* The rest may be NULL. await() waits until the rings have all from before @time_ns. */
	void (*await)(struct switch_reader *reader, u64 time_ns);
	/* Counts the lost records that no record has told of. */
	void (*count_lost)(struct switch_reader *reader, struct thread_states *states);
	bool (*enable)(struct switch_reader *reader, bool enable, GError **error);
	bool (*add_command)(struct switch_reader *reader, u32 pid, GError **error);
	bool (*rejoin)(struct switch_reader *reader, const struct cpu_list *cpus, GError **error);
};
