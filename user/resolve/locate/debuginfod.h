/* SPDX-License-Identifier: GPL-2.0-only */
/* Downloads binaries and debug files from the servers in DEBUGINFOD_URLS, if that is set. */
#pragma once

#include "base/notice.h"
#include "capture/types/file_id.h"

/* Set @notices, and zero the rest, to start. */
struct debuginfod {
	const struct notices *notices;
	void *library; /* loaded on demand, as it and its dozens of dependencies slow every start */
	struct debuginfod_client *client;
	bool is_off; /* not wanted, or it has failed */
};

void debuginfod_deinit(struct debuginfod *servers);

/* The path of the downloaded "executable" or "debuginfo" of @id, or NULL. */
char *debuginfod_fetch(struct debuginfod *servers, const struct file_id *id, const char *role);
