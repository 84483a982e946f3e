/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies a sample's stack into one piece of memory, so that it outlives the ring that it came in.
 */
#pragma once

#include "capture/types/sample.h"

size_t stack_copy_size(const struct sample_stack *stack);
/* @storage is aligned for a pointer. The result lies at its start. */
struct sample_stack *stack_copy(void *storage, const struct sample_stack *stack);
