/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds where the functions that `record --count-calls` names begin. */
#pragma once

#include "record/settings.h"

struct call_sites {
	GArray *sites; /* struct call_site */
	GPtrArray *files;
	GStringChunk *names;
};

/* @lists has the option's values. Deinit even after a failure; a zeroed structure is safe too. */
bool call_sites_init(struct call_sites *found, const GPtrArray *lists,
		     const struct record_settings *settings, GError **error);
void call_sites_deinit(struct call_sites *found);
