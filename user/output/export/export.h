/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdio.h>

#include "analyze/scan.h"
#include "resolve/locate/sources.h"

struct export_options {
	bool counts_weights;
	bool shows_lines;
	bool shows_raw_stacks;
	struct sources *sources; /* NULL if source text is to be left out */
};

enum exporter_trait {
	EXPORTS_ONE_EVENT = 1 << 0, /* the scan's main one */
	EXPORTS_WEIGHTS_ON_REQUEST = 1 << 1,
	EXPORTS_RAW_STACKS = 1 << 2,
	EXPORTS_SOURCE = 1 << 3,
	EXPORTS_BINARY = 1 << 4,
	EXPORTS_LINES_ON_REQUEST = 1 << 5,
};

/* Reads @scan to its end, either hit by hit or into a profile; or until @out fails. */
typedef void export_writer(FILE *out, struct scan *scan, const struct export_options *options);

struct exporter {
	const char *name;
	export_writer *write;
	enum frame_grain grain;
	u32 traits; /* enum exporter_trait */
};

GStrv exporter_names(void);
/* NULL with a usage error that lists the formats; @name may be NULL too. */
const struct exporter *exporter_find(const char *name, GError **error);

struct event_range {
	u32 first;
	u32 count;
};

/* The chosen event, or all. */
struct event_range export_events(const struct scan *scan);
/* Tools tell the kernel by perf's name for it. */
const char *module_perf_path(const struct module *module);

export_writer callgrind_write;
export_writer firefox_write;
export_writer folded_write;
export_writer html_write;
export_writer perf_write;
export_writer pprof_write;
export_writer script_write;
export_writer speedscope_write;
