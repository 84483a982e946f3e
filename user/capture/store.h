/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives the paths in blip's store of sampled binaries, and in perf's build-ID cache. */
#pragma once

#include "capture/types/file_id.h"

#define STORE_SIZE_VARIABLE "BLIP_STORE_SIZE"

/* In blip's cache directory; under sudo, the invoking user's. */
char *cache_path(const char *name);
char *store_dir(void);
bool store_size_limit(u64 *size, GError **error);
char *store_entry_path(const char *dir, const struct file_id *id);

/* The @member ("elf", "debug", ...) of a binary in perf's cache. NULL without a build ID. */
char *perf_cache_path(const struct file_id *id, const char *member);
