/* SPDX-License-Identifier: GPL-2.0-only */
/* Ends blip with one message where it cannot go on. */
#pragma once

#include "base/types.h"

/*
 * From now on, a shortage of descriptors, threads or memory, or a mapped file that shrinks, ends
 * blip with one message and status 1, not with a core or a wrong result.
 */
void fatal_watch(void);
/* Sets the advice, or NULL, that the message for a lack of memory ends with. */
void fatal_advise(const char *remedy);
G_GNUC_NORETURN void fatal_out_of_memory(void);
