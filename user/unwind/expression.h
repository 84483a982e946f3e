/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "unwind/frame.h"

/* Evaluates a DWARF expression of call-frame information, in a bounded number of steps. */
enum outcome expression_run(const Dwarf_Op *ops, size_t count, const struct frame *frame, u64 cfa,
			    struct snapshot *snapshot, u64 *result);
