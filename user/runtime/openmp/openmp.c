// SPDX-License-Identifier: GPL-2.0-only
/* The operations of the OpenMP libraries. */
#include "runtime/runtime.h"

const struct runtime_ops openmp_runtime = { "OpenMP", "[openmp]" };
