/* SPDX-License-Identifier: GPL-2.0-only */
/* Works out how long stacks may be for a small perf ring to hold enough samples. */
#pragma once

#include "record/settings.h"

/* What a sample takes of a ring. perf takes the whole room for a stack, however little is live. */
u64 ring_fit_sample_size(enum call_graph call_graph, u32 stack_size);
/* The stack size for a ring of @ring_size: that of @settings, unless they leave it open. */
u32 ring_fit_stack(const struct record_settings *settings, u64 ring_size);
/* The smallest ring that will do, with the stack that ring_fit_stack() gives it. */
u64 ring_fit_least_size(const struct record_settings *settings);
