/* SPDX-License-Identifier: GPL-2.0-only */
/* The reasons why a stack lacks Python frames, and their words for reports. */
#pragma once

#include "runtime/cpython/interpreter.h"
#include "runtime/live_runtime.h"

enum cpython_gap {
	CPYTHON_NO_GAP,
	CPYTHON_NO_MODULE,
	CPYTHON_UNKNOWN_VERSION,
	CPYTHON_REFUSED,
	CPYTHON_NOT_WALKED,
	CPYTHON_NO_THREAD,
	CPYTHON_HALF_BUILT,
	CPYTHON_UNREAD,
	CPYTHON_TOO_DEEP,
	CPYTHON_RING_FULL,
	CPYTHON_CUT_STACK,
	CPYTHON_OTHER_STACK,
	CPYTHON_GAP_COUNT,
};

/* Returns the id for chains. The remedy is one that works with @interpreter. */
u32 cpython_gap_id(const struct runtime_host *host, const struct cpython_interpreter *interpreter,
		   enum cpython_gap gap);
