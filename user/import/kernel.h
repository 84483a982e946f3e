/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/writer.h"
#include "import/header.h"

/* The recorded kernel, of which a perf.data has the place and perhaps the build ID, but no names.
 */
struct recorded_kernel {
	const struct perf_header *header;
	struct record_mapping text; /* its path is a symbol, and its offset that one's address */
	GArray *modules;	    /* struct record_mapping */
	struct table addrs;	    /* that were hit */
	GStringChunk *storage;
	int is_running; /* -1 until it is asked */
};

void kernel_init(struct recorded_kernel *kernel, const struct perf_header *header);
void kernel_deinit(struct recorded_kernel *kernel);

void kernel_map(struct recorded_kernel *kernel, struct record_mapping mapping);
void kernel_hit(struct recorded_kernel *kernel, const struct sample *sample);

/* Whether this machine runs the recorded build, if perhaps at another address. */
bool kernel_is_running(struct recorded_kernel *kernel);
/* Writes where each module was, which holds whether or not its functions have names. */
void kernel_write_modules(const struct recorded_kernel *kernel, struct capture_writer *writer);
/* Writes the symbols that were hit. False if there is no sure list of them. */
bool kernel_write_symbols(struct recorded_kernel *kernel, struct capture_writer *writer);
