// SPDX-License-Identifier: GPL-2.0-only
/* The operations of HotSpot, OpenJDK's virtual machine. */
#include "runtime/runtime.h"

const struct runtime_ops hotspot_runtime = { "Java", "[java]" };
