/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides when to seek the origin of code that has no file. A JIT maps thousands of such pages in a
 * second, and a program that moves its text may not have finished when its mapping is announced.
 */
#pragma once

#include "linux/loaded/code_origin.h"

struct fileless_code;

struct fileless_code *fileless_code_new(struct identities *identities);
void fileless_code_free(struct fileless_code *code);

/* The struct code_piece of @mapping, or NULL if it has none. See code_origin.h for @is_binary. */
GArray *fileless_code_examine(struct fileless_code *code, const struct record_mapping *mapping,
			      bool is_binary);
/* The same for the mappings whose memory was not filled yet. Call it a few times a second. */
void fileless_code_retry(struct fileless_code *code,
			 void (*found)(void *context, const GArray *pieces), void *context);
/* The process has ended, or runs another program. */
void fileless_code_forget(struct fileless_code *code, u32 pid);
