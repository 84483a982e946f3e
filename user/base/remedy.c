// SPDX-License-Identifier: GPL-2.0-only
#include "base/remedy.h"
#include "base/error.h"

char *remedies_join(const struct remedy *remedies)
{
	GString *text = g_string_new(NULL);

	for (const struct remedy *remedy = remedies; remedy->text; remedy++) {
		if (remedy->can_help)
			g_string_append_printf(text, "%s%s", text->len ? ", or " : "",
					       remedy->text);
	}
	return g_string_free(text, !text->len);
}

bool fail_advising(GError **error, const struct remedy *remedies, const char *format, ...)
{
	g_autofree char *advice = remedies_join(remedies);
	g_autofree char *cause = NULL;
	va_list args;

	va_start(args, format);
	cause = g_strdup_vprintf(format, args);
	va_end(args);
	return advice ? fail(error, "%s; %s", cause, advice) : fail(error, "%s", cause);
}
