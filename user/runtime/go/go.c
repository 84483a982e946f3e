// SPDX-License-Identifier: GPL-2.0-only
/* The operations of Go's runtime. */
#include "runtime/runtime.h"

const struct runtime_ops go_runtime = { "Go", "[go]" };
