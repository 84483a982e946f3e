/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists the sources of samples, and opens the one that was named or the best that works. */
#pragma once

#include "record/source/source.h"

/* "auto", then the sources from best to worst; NULL-terminated. */
GStrv source_names(void);

/*
 * Opens the source that the settings name, or else the first that works. If a named source refuses,
 * and this is no trial, the message ends by naming the best source that would work.
 */
struct source *source_open(const struct source_request *request, GError **error);
