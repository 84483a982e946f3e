/* SPDX-License-Identifier: GPL-2.0-only */
/* Names the kernel addresses of a perf.data, which has only the kernel's address and build ID. */
#pragma once

#include "capture/writer.h"
#include "perf/info.h"

struct recorded_kernel {
	const struct perf_info *info;
	struct record_mapping text; /* path: a symbol's name; file_offset: its address */
	GArray *modules;	    /* struct record_mapping */
	struct table addrs;	    /* of samples and their call chains */
	GStringChunk *storage;
	int is_running; /* -1 until kernel_is_running() is called */
};

void kernel_init(struct recorded_kernel *kernel, const struct perf_info *info);
void kernel_deinit(struct recorded_kernel *kernel);

void kernel_map(struct recorded_kernel *kernel, struct record_mapping mapping);
void kernel_note_sample(struct recorded_kernel *kernel, const struct sample *sample);

/* Whether this machine runs the recorded build, if perhaps at another address. */
bool kernel_is_running(struct recorded_kernel *kernel);
/* Writes where each module was, which holds whether or not its functions have names. */
void kernel_write_modules(const struct recorded_kernel *kernel, struct capture_writer *writer);
/* Writes the symbols of the sampled addresses. False if no symbol list is sure to match. */
bool kernel_write_symbols(struct recorded_kernel *kernel, struct capture_writer *writer);
