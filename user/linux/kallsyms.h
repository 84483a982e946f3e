/* SPDX-License-Identifier: GPL-2.0-only */
/* Names kernel addresses from /proc/kallsyms, or from a copy of it. */
#pragma once

#include "capture/types/record.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* Listing all symbols takes a tenth of a second, so the list is read only as far as needed. */
struct kallsyms;

bool kallsyms_shows_addresses(void);

/* @path is KALLSYMS_PATH or a copy of that file. The string must outlive the result. */
struct kallsyms *kallsyms_new(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

/*
 * The kernel formats a page of the list without giving up the CPU, so a task that wakes meanwhile
 * runs late, and is charged for the wait. Reading gently takes a few lines at a time. Any thread
 * may change this.
 */
void kallsyms_set_gentle(struct kallsyms *kallsyms, bool is_gentle);

/* Emits the symbol that holds each of the u64 @addrs, if any. No symbol is emitted twice. */
void kallsyms_name(struct kallsyms *kallsyms, const GArray *addrs, record_emitter *emit,
		   void *context);
