/* SPDX-License-Identifier: GPL-2.0-only */
/* Picks the function to annotate: the hottest that has code, or the hottest that a name fits. */
#pragma once

#include "analyze/dataset.h"

struct other_match {
	u32 frame;
	struct tally tally;
};

struct function_choice {
	u32 frame;
	const char *hotter;    /* a function that was passed over for having no code, or NULL */
	GArray *other_matches; /* lighter functions that the name fits too */
};

/* @name is as for function_match(), or NULL. The caller frees @other_matches, on failure too. */
bool function_choose(struct function_choice *choice, struct dataset *data, const GArray *all_counts,
		     const char *name, GError **error);
