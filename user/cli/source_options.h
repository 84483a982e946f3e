/* SPDX-License-Identifier: GPL-2.0-only */
/* The option --source-map, and the source files that a command may show. */
#pragma once

#include "analyze/dataset.h"
#include "cli/options.h"
#include "resolve/locate/sources.h"

/* The settings of source_specs. Zero it to start. */
struct source_settings {
	GArray *maps;
};

extern const struct option_spec source_specs[];

void source_settings_deinit(struct source_settings *settings);

typedef struct source_settings SourceSettings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceSettings, source_settings_deinit)

/* The sources of the code that @data names. Both arguments must outlive the result. */
struct sources *source_settings_open(const struct source_settings *settings,
				     const struct dataset *data);
/* Says which files a capture from elsewhere was not allowed to show, and how to allow it. */
void source_omissions_tell(const struct sources *sources);
