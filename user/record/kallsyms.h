/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/process.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* The kernel's text symbols. Listing them all takes a tenth of a second, so it reads lazily. */
struct kallsyms;

bool kallsyms_shows_addresses(void);

/* @path, which must outlive it, is KALLSYMS_PATH or a copy of that. */
struct kallsyms *kallsyms_new(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/* Emits the symbol around each of the u64 @addrs, unless it has before or there is none. */
void kallsyms_name(struct kallsyms *kallsyms, const GArray *addrs, record_emitter *emit,
		   void *context);
