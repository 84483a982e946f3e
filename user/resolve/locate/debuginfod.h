/* SPDX-License-Identifier: GPL-2.0-only */
/* Downloads binaries and debug files from the servers in DEBUGINFOD_URLS, if that is set. */
#pragma once

#include "base/notice.h"
#include "capture/types/file_id.h"

/* For any thread. They take turns, so that each file is downloaded once. */
struct debuginfod;

struct debuginfod *debuginfod_new(const struct notices *notices);
struct debuginfod *debuginfod_ref(struct debuginfod *servers);
void debuginfod_unref(struct debuginfod *servers);

/* The path of the downloaded "executable" or "debuginfo" of @id, or NULL. */
char *debuginfod_fetch(struct debuginfod *servers, const struct file_id *id, const char *role);
