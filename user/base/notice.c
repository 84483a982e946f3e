// SPDX-License-Identifier: GPL-2.0-only
#include "base/notice.h"

void notice(const struct notices *notices, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	if (!notices)
		return;
	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	notices->emit(notices->context, text);
}
