/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/notice.h"
#include "capture/file_id.h"

/* Downloads from the servers in DEBUGINFOD_URLS. Without that, it does nothing and loads nothing.
 */
struct debuginfod;

struct debuginfod *debuginfod_new(const struct notices *notices);
void debuginfod_free(struct debuginfod *servers);

/* The path of the downloaded "executable" or "debuginfo" of @id, or NULL. */
char *debuginfod_fetch(struct debuginfod *servers, const struct file_id *id, const char *role);
