// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/runtime.h"

extern const struct runtime_ops go_runtime, cpython_runtime, hotspot_runtime, v8_runtime,
	openmp_runtime;

static const struct runtime_ops any_runtime = {
	"interpreted", "[jit]", .unnamed_remedy = "have the JIT write a perf map or a jitdump"
};

const struct runtime_ops *const runtimes[RUNTIME_COUNT] = {
	[RUNTIME_NONE] = &any_runtime,	      [RUNTIME_GO] = &go_runtime,
	[RUNTIME_CPYTHON] = &cpython_runtime, [RUNTIME_HOTSPOT] = &hotspot_runtime,
	[RUNTIME_V8] = &v8_runtime,	      [RUNTIME_OPENMP] = &openmp_runtime,
};
