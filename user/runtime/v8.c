// SPDX-License-Identifier: GPL-2.0-only
/* The operations of V8, which Node.js runs on. */
#include "runtime/runtime.h"

const struct runtime_ops v8_runtime = { "JavaScript", "[jit]" };
