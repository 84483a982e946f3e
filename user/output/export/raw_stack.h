/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/sample.h"

/* Appends the registers, chains and snapshot as recorded, in lines that start with "# ". */
void raw_stack_append(GString *text, const struct sample_stack *stack);
