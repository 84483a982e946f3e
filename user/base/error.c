// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"

G_DEFINE_QUARK(blip_error, blip_error)

bool fail(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error, g_error_new_valist(BLIP_ERROR, BLIP_ERROR_FAILED, format, args));
	va_end(args);
	return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_propagate_error(error, g_error_new_valist(BLIP_ERROR, BLIP_ERROR_USAGE, format, args));
	va_end(args);
	return false;
}

bool fail_errno(GError **error, int errnum, const char *format, ...)
{
	g_autofree char *what = NULL;
	va_list args;

	va_start(args, format);
	what = g_strdup_vprintf(format, args);
	va_end(args);
	return fail(error, "%s: %s", what, g_strerror(errnum));
}
