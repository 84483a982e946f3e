/* SPDX-License-Identifier: GPL-2.0-only */
/* Has the module fetch, with each sample of a Go program, the stack that the thread is not on. */
#pragma once

#include "runtime/live_runtime.h"

extern const struct live_runtime_ops go_live;
