/* SPDX-License-Identifier: GPL-2.0-only */
/* Groups the waits that have the same kind, thread name and description of their callers. */
#pragma once

#include "analyze/waits/waits.h"

/* Numbers the groups from 0. All but the first member start as 0. */
struct wait_grouper {
	const struct wait_stacks *names;
	struct table text_ids; /* by stack: 1 + the id of its description in @texts */
	struct interner texts;
	struct interner ids;
};

u32 wait_group_id(struct wait_grouper *grouper, const struct thread_entry *thread,
		  enum wait_kind kind, u32 stack);
/* The text of wait_callers_describe() for a stack that wait_group_id() has seen. */
const char *wait_group_text(const struct wait_grouper *grouper, u32 stack);
void wait_grouper_deinit(struct wait_grouper *grouper);

struct wait_group {
	char *text;    /* "epoll_wait < read_request < serve" */
	char *waiters; /* "postgres (8)" */
	char *wakers;  /* "each other 90%, a timer 10%"; NULL if none is known */
	enum wait_kind kind;
	struct wait_tally tally;
	GPtrArray *rows;
};

/* The struct wait_group of the idle or the working threads, heaviest first; unref frees all. */
GArray *wait_groups_new(const struct waits *waits, bool of_idle);
