/* SPDX-License-Identifier: GPL-2.0-only */
/* Shortens stacks and slows sampling until a small perf ring holds enough samples. */
#pragma once

#include "record/source/source.h"

/* What a sample takes of a ring. perf takes the whole room for a stack, however little is live. */
u64 ring_fit_sample_size(enum call_graph call_graph, u32 stack_size);
/* The stack size for a ring of @ring_size: that of @settings, unless they leave it open. */
u32 ring_fit_stack(const struct record_settings *settings, u64 ring_size);
/* The smallest ring that will do, with the stack that ring_fit_stack() gives it. */
u64 ring_fit_least_size(const struct record_settings *settings);
/* Refuses a thread's ring of @ring_size that has no room even for one sample. */
bool ring_fit_check(const struct record_settings *settings, u64 ring_size, GError **error);
/* The interval at which the reader of a ring for that many samples has time to come. */
u64 ring_fit_interval(const struct source_request *request, u64 samples);
bool ring_fit_is_short(u64 samples, u64 interval_ns);
