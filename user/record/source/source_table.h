/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the sources of samples, and opens the one that was named or the best that works. */
#pragma once

#include "record/source/source.h"

/* "auto", then the sources from best to worst; NULL-terminated. */
GStrv source_names(void);

/*
 * The source that the settings name, or else the first that works. Unless this is a trial, the
 * refusal of a named one ends with the best that takes the request instead.
 */
struct source *source_open(const struct source_request *request, GError **error);
