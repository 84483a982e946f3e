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

enum runtime_id logged_name_parse(const char *logged, struct logged_name *name)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		if (runtimes[id]->name_parse && runtimes[id]->name_parse(logged, name))
			return id;
	*name = (struct logged_name){ g_strdup(logged) };
	return RUNTIME_NONE;
}

void logged_name_deinit(struct logged_name *name)
{
	g_free(name->function);
	g_free(name->file);
	g_free(name->tier);
}
