/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds names for a perf.data's kernel, of which it has only the address and perhaps build ID. */
#pragma once

#include "capture/writer.h"
#include "perf/info.h"

struct recorded_kernel {
	const struct perf_info *info;
	struct record_mapping text; /* its path is a symbol, and its offset that one's address */
	GArray *modules;	    /* struct record_mapping */
	struct table addrs;	    /* of samples and their call chains */
	GStringChunk *storage;
	int is_running; /* -1 until it is asked */
};

void kernel_init(struct recorded_kernel *kernel, const struct perf_info *info);
void kernel_deinit(struct recorded_kernel *kernel);

void kernel_map(struct recorded_kernel *kernel, struct record_mapping mapping);
void kernel_note_sample(struct recorded_kernel *kernel, const struct sample *sample);

/* Whether this machine runs the recorded build, if perhaps at another address. */
bool kernel_is_running(struct recorded_kernel *kernel);
/* Writes where each module was, which holds whether or not its functions have names. */
void kernel_write_modules(const struct recorded_kernel *kernel, struct capture_writer *writer);
/* Writes the symbols of those addresses. False if there is no sure list of them. */
bool kernel_write_symbols(struct recorded_kernel *kernel, struct capture_writer *writer);
