/* SPDX-License-Identifier: GPL-2.0-only */
/* Lets a layer that does not print pass on a line for the user. */
#pragma once

#include "base/types.h"

/* Where a lower layer sends a line for the user that is no error. Called from any thread. */
struct notices {
	void (*emit)(void *context, const char *text);
	void *context;
};

/* Does nothing if @notices is NULL. */
void notice(const struct notices *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);
