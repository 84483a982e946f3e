/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <stdio.h>

#include "analyze/scan.h"
#include "resolve/sources.h"

struct export_options {
	bool counts_weights;
	bool shows_raw_stacks;
	struct sources *sources; /* NULL if source text is to be left out */
};

enum exporter_trait {
	EXPORTS_ONE_EVENT = 1 << 0, /* the scan's main one */
	EXPORTS_WEIGHTS_ON_REQUEST = 1 << 1,
	EXPORTS_RAW_STACKS = 1 << 2,
	EXPORTS_SOURCE = 1 << 8,
};

/* Reads @scan to its end, either hit by hit or into a profile; or until @out fails. */
typedef void export_writer(FILE *out, struct scan *scan, const struct export_options *options);

struct exporter {
	const char *name;
	export_writer *write;
	enum frame_grain grain;
	u32 traits; /* enum exporter_trait */
};

/* NULL with a usage error that lists the formats; @name may be NULL too. */
const struct exporter *exporter_find(const char *name, GError **error);

export_writer folded_write;
export_writer html_write;
export_writer script_write;
