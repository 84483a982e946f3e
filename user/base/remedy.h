/* SPDX-License-Identifier: GPL-2.0-only */
/* Builds the end of a message from the remedies that can help here. */
#pragma once

#include "base/types.h"

/* Something that the user could do. */
struct remedy {
	const char *text;
	bool can_help; /* false if it was done already, or would change nothing here */
};

/* A list of alternatives, which ends with one that has no text. */
#define REMEDIES(...) ((const struct remedy[]){ __VA_ARGS__, {} })

/* Joins the texts of the remedies that can help with ", or "; NULL if none can. */
char *remedies_join(const struct remedy *remedies);

/* Like fail(): the cause, and after "; " the remedies that can help. */
bool fail_advising(GError **error, const struct remedy *remedies, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
