/* SPDX-License-Identifier: GPL-2.0-only */
/* Spells out a sample's registers, chains and stack bytes, for --raw-stacks. */
#pragma once

#include "capture/types/sample.h"

/* Appends the contents of @stack as recorded, in lines that start with "# ". */
void raw_stack_append(GString *text, const struct sample_stack *stack);
