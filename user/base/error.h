/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets a GError with the message for the user, and with it the exit status. */
#pragma once

#include "base/types.h"

#define BLIP_ERROR (blip_error_quark())

enum blip_error {
	BLIP_ERROR_FAILED, /* exit status 1 */
	BLIP_ERROR_USAGE,  /* exit status 2 */
};

GQuark blip_error_quark(void);

/* Each returns false, so that a function can end with `return fail(error, ...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends ": " and the text of @errnum. */
bool fail_errno(GError **error, int errnum, const char *format, ...) G_GNUC_PRINTF(3, 4);
