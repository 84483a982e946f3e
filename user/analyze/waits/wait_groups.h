/* SPDX-License-Identifier: GPL-2.0-only */
/* The waits that read the same to a person: threads of one name, and stacks that begin alike. */
#pragma once

#include "analyze/waits/waits.h"

struct wait_group {
	char *text;    /* "epoll_wait < read_request < serve" */
	char *waiters; /* "postgres (8)" */
	char *wakers;  /* "each other 90%, a timer 10%"; NULL if none is known */
	enum wait_kind kind;
	struct wait_tally tally;
};

/* Those of the idle threads or of the others, heaviest first. The array frees the strings. */
GArray *wait_groups_new(const struct waits *waits, bool of_idlers);
