/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/file_id.h"

/* The directory with copies of sampled binaries. Under sudo it is the invoking user's. */
char *store_dir(void);
/* Each is named by file_id_key(). */
char *store_entry_path(const char *dir, const struct file_id *id);

/* The @member ("elf", "debug", ...) of a binary in perf's own store. NULL without a build ID. */
char *perf_cache_path(const struct file_id *id, const char *member);
