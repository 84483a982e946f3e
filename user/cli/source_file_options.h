/* SPDX-License-Identifier: GPL-2.0-only */
/* The option --source-map, and the source files that a command may show. */
#pragma once

#include "analyze/dataset.h"
#include "cli/options.h"
#include "resolve/source_files.h"

/* The settings of this group are a GArray * of struct source_map, which starts as NULL. */
extern const struct option_spec source_specs[];

/* The sources of the code that @data names. Both arguments must outlive the result. */
struct sources *sources_open(GArray *maps, const struct dataset *data);
/* Says which files a capture from elsewhere was not allowed to show, and how to allow it. */
void source_omissions_tell(const struct sources *sources);
