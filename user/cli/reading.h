/* SPDX-License-Identifier: GPL-2.0-only */
/* The options, progress bar and warnings that all the commands that read captures share. */
#pragma once

#include "analyze/pass.h"
#include "cli/options.h"
#include "import/imports.h"

struct reading {
	const char *sysroot;
	GPtrArray *debug_dirs;
	bool no_inline;
	bool wall;
	const char *event;
	struct filter filter;

	struct imports imports;
	bool writes_to_terminal; /* output comes during the pass, so no progress bar is drawn */
	u64 started_ns;
	u64 drawn_ns;
};

/* The settings of both groups are a struct reading. */
extern const struct option_spec filter_specs[];
extern const struct option_spec symbol_specs[];

struct reading reading_defaults(void);
void reading_deinit(struct reading *reading);

typedef struct reading Reading;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_deinit)

/* The captures that @operands name, or the default one. */
const char *const *reading_paths(char **operands);
/* Converts those of @paths that need it to temporary captures, with progress on a terminal. */
bool reading_import(struct imports *imports, const char *const *paths, GError **error);
/* Opens the captures of @operands. A pass over the dataset shows its progress on a terminal. */
struct dataset *reading_open(struct reading *reading, char **operands, enum frame_grain grain,
			     GError **error);
/* Like reading_open(), but fails if the captures have no event. */
struct dataset *reading_start(struct reading *reading, char **operands, enum frame_grain grain,
			      GError **error);
/* Says on standard error what is gravely missing, for formats that have no room for caveats. */
void reading_warn(const struct dataset *data);
