/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes a running recording's timeline in the order of time, and fills its gaps from /proc. */
#pragma once

#include "record/plugins/plugin_table.h"
#include "record/unwind/live_code.h"

struct live_timeline {
	const struct sampler *sampler;
	struct capture_output *output;
	const GArray *plugins;	       /* they see each record */
	struct process_set *processes; /* likewise */
	struct task_tracker tracker;
	struct live_code *code; /* sees them too, if stacks are unwound; otherwise NULL */
	u64 settled_ns;		/* the timeline is written up to here */
	u64 reread_ns;		/* when all processes were last read from /proc */
};

/* Only @tracker needs a deinit, and @processes a free. */
void live_timeline_init(struct live_timeline *live, const struct sampler *sampler,
			struct capture_output *output, const GArray *plugins);

/* Reads from /proc the target's processes that are there already. */
void live_timeline_start(struct live_timeline *live);
/* Reads the processes again if the side-band has lost records since they were last read. */
void live_timeline_mend(struct live_timeline *live);
/* Reads from /proc each of the sampled u32 @pids that the timeline may know too little about. */
void live_timeline_check(struct live_timeline *live, const GArray *pids);
/* Takes in every record up to now, but writes none. */
void live_timeline_catch_up(struct live_timeline *live);
/* Gives the runtimes their turns. Returns when the next is due. */
u64 live_timeline_tend_runtimes(struct live_timeline *live, u64 now_ns);
/* Writes what the runtimes have found, as far as the timeline has their processes. */
void live_timeline_write_runtimes(struct live_timeline *live);
/* Writes the records that are too old for an earlier one to still come; with @is_last, all. */
void live_timeline_settle(struct live_timeline *live, bool is_last);
