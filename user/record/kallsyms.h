/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/process.h"

/* The kernel's text symbols. Listing them all takes a tenth of a second, so it reads lazily. */
struct kallsyms;

bool kallsyms_shows_addresses(void);

struct kallsyms *kallsyms_new(void);
void kallsyms_free(struct kallsyms *kallsyms);

/* Emits the symbol around each of the u64 @addrs, unless it has before or there is none. */
void kallsyms_name(struct kallsyms *kallsyms, const GArray *addrs, record_emitter *emit,
		   void *context);
