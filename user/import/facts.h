/* SPDX-License-Identifier: GPL-2.0-only */
/* Ends an imported capture with its machine, setup and events, and with notes on what it lacks. */
#pragma once

#include "import/tasks.h"

/* What is known only once all records have been read. */
struct import_facts {
	u64 start_ns;
	u64 lost_count;
	u64 unreadable_count;
	const char *flaw; /* why the records ended early, or NULL */
};

/* Writes to the writer of @tasks. Call it after task_log_finish(). */
void import_facts_write(const struct task_log *tasks, const struct import_facts *facts);
