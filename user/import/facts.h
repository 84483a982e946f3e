/* SPDX-License-Identifier: GPL-2.0-only */
/* Ends an imported capture with its machine, setup and events, and with notes on what it lacks. */
#pragma once

#include "import/tasks.h"

/* What only the whole of the records tells. */
struct import_facts {
	u64 start_ns;
	u64 lost_count;
	u64 unreadable_count;
	const char *flaw; /* why they ended early, or NULL */
};

/* To the writer of @tasks, after task_log_finish(). */
void import_facts_write(const struct task_log *tasks, const struct import_facts *facts);
