// SPDX-License-Identifier: GPL-2.0-only
/* The operations of CPython. */
#include "runtime/runtime.h"

const struct runtime_ops cpython_runtime = { "Python", "[python]" };
