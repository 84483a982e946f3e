/* SPDX-License-Identifier: GPL-2.0-only */
/* Disassembles one function, wherever it is inlined, and puts its samples on the instructions. */
#pragma once

#include "analyze/annotate/code_range.h"
#include "analyze/dataset.h"
#include "resolve/vmlinux.h"

struct code_request {
	struct dataset *data;
	const GArray *all_counts; /* struct address_counts */
	u32 frame;
	const char *vmlinux; /* or NULL */
	bool in_intel_syntax;
};

struct function_code {
	struct frame frame;
	struct module module;
	GArray *ranges;	   /* struct code_range, each with its instructions but not yet analyzed */
	char *kernel_note; /* where the kernel's code is from, or why there is none; or NULL */
	bool has_only_outline; /* only an outline of the binary was found, which has no code */
	struct vmlinux vmlinux;
	GStringChunk *texts;
};

/* Call function_code_deinit() even after a failure. It also accepts a zeroed structure. */
bool function_code_init(struct function_code *code, const struct code_request *request,
			GError **error);
void function_code_deinit(struct function_code *code);
