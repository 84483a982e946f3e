/* SPDX-License-Identifier: GPL-2.0-only */
/* The interface of the formats that "blip export" writes, and the table of them. */
#pragma once

#include <stdio.h>

#include "analyze/pass.h"
#include "resolve/source_files.h"

struct export_options {
	bool counts_weights;
	bool shows_lines;
	bool shows_raw_stacks;
	struct sources *sources; /* NULL if source text is to be left out */
};

enum exporter_trait {
	EXPORTS_ONE_EVENT = 1 << 0, /* only the dataset's main event */
	EXPORTS_WEIGHTS_ON_REQUEST = 1 << 1,
	EXPORTS_RAW_STACKS = 1 << 2,
	EXPORTS_SOURCE = 1 << 3,
	EXPORTS_BINARY = 1 << 4,
	EXPORTS_LINES_ON_REQUEST = 1 << 5,
};

/* A new format is a file that defines an exporter, and a line in the table of export.c. */
struct exporter {
	const char *name;
	/* Returns the aggregator for the pass. Some formats write during the pass. */
	void *(*begin)(FILE *out, struct dataset *data, const struct export_options *options);
	/* After the pass: writes the rest, and frees the aggregator. */
	void (*end)(FILE *out, void *aggregator, const struct export_options *options);
	enum frame_grain grain;
	u32 traits; /* enum exporter_trait */
};

extern const struct exporter html_exporter, folded_exporter, script_exporter, pprof_exporter,
	perf_exporter, firefox_exporter, speedscope_exporter, callgrind_exporter;

GStrv exporter_names(void);
/* NULL with a usage error that lists the formats; @name may be NULL too. */
const struct exporter *exporter_find(const char *name, GError **error);
