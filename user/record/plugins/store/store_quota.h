/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the store within its size limit: whole binaries shrink to outlines long before those go. */
#pragma once

#include "base/types.h"

#define STORE_TEMP_PREFIX "part-"

struct store_quota {
	int dir_fd;
	u64 size_limit;
	u64 start_unix_ns; /* entries used since then are the running recording's */
	u64 size;	   /* as last counted; UINT64_MAX before the first count */
	/* Writes an outline of the whole file @name, with its times. @size is the bytes added. */
	bool (*outline)(void *context, const char *name, u64 *size);
	void *context;

	u64 shrunk_count; /* of the binaries that have only an outline left */
	u64 gone_count;	  /* of the binaries that have nothing left */
};

struct store_newcomer {
	u64 size;
	bool is_outline;
	bool is_a_strangers;
};

/* Evicts until @newcomer fits. If it cannot fit, nothing is evicted. */
bool store_quota_make_room(struct store_quota *quota, const struct store_newcomer *newcomer);
