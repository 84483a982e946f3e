/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the events of a processor, for `blip list` and to suggest one for a misspelt name. */
#pragma once

#include "event/model.h"

enum catalog_kind {
	CATALOG_GENERIC,
	CATALOG_CACHE,
	CATALOG_SOFTWARE,
	CATALOG_ARCHITECTURAL,
	CATALOG_MODEL,
	CATALOG_KIND_COUNT,
};

struct catalog_entry {
	struct event event;
	enum catalog_kind kind;
	const char *description; /* may be empty */
	bool is_precise;	 /* the vendor's table or libpfm marks it as fit for :p */
};

/* Every name that -e takes on @core, as a GArray of struct catalog_entry, each name once. */
GArray *catalog_new(const struct core *core);

/* The names alone, for this machine. */
GStrv catalog_names(void);

/* Up to a few names that someone who typed @typed may have meant, best first; or NULL. */
char *catalog_nearest(const GArray *catalog, const char *typed);
