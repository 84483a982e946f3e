/* SPDX-License-Identifier: GPL-2.0-only */
/* Evaluates a DWARF expression of call-frame information, in a bounded number of steps. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/frame.h"

enum step_result expression_run(const Dwarf_Op *ops, size_t count, const struct unwind_frame *frame,
				u64 cfa, struct snapshot *snapshot, u64 *value);
