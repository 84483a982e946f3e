// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/gaps.h"

#define LOGGING "run Python with -X perf or PYTHONPERFSUPPORT=1"

static const struct {
	const char *key;
	const char *cause;
	const char *remedy;
	bool is_helped_by_log;
} texts[CPYTHON_GAP_COUNT] = {
	[CPYTHON_NO_MODULE] = { "no_module",
				"they are on the heap, which only blip's module can read in a sample",
				"load the module and record with one of its sources", true },
	[CPYTHON_UNKNOWN_VERSION] = { "unknown_version", NULL, NULL, true },
	[CPYTHON_REFUSED] = { "refused", "the module would not read the process's memory",
			      "record as root, with the module that came with this blip", true },
	[CPYTHON_NOT_WALKED] = { "not_walked",
				 "they were taken before the module was told of the interpreter" },
	[CPYTHON_NO_THREAD] = { "no_thread", "the interpreter did not list their thread" },
	[CPYTHON_HALF_BUILT] = { "half_built", "a frame was being entered or left" },
	[CPYTHON_UNREAD] = { "unread", "a frame or its name was not in memory" },
	[CPYTHON_TOO_DEEP] = { "too_deep", "there are more than the module reads in one sample" },
	[CPYTHON_RING_FULL] = { "ring_full", "the ring had no room for them",
				"raise --buffer-size" },
	[CPYTHON_CUT_STACK] = { "cut_stack", "the native stack ends too early to place them" },
	[CPYTHON_OTHER_STACK] = { "other_stack", "the outer ones belong to another greenlet" },
};

static bool is_known_version(const struct cpython_interpreter *interpreter)
{
	return interpreter->major == 3 && interpreter->minor >= CPYTHON_OLDEST_MINOR &&
	       interpreter->minor <= CPYTHON_NEWEST_MINOR;
}

static char *unknown_cause(const struct cpython_interpreter *interpreter)
{
	u32 major = interpreter->major, minor = interpreter->minor;

	if (major == 3 && minor < CPYTHON_OLDEST_MINOR)
		return g_strdup_printf("blip knows no Python before 3.%u", CPYTHON_OLDEST_MINOR);
	if (!is_known_version(interpreter))
		return g_strdup_printf("blip does not know Python %u.%u", major, minor);
	return g_strdup_printf("blip does not know this %s of Python %u.%u",
			       interpreter->is_final ? "build" : "pre-release", major, minor);
}

u32 cpython_gap_id(const struct runtime_host *host, const struct cpython_interpreter *interpreter,
		   enum cpython_gap gap)
{
	g_autofree char *cause =
		texts[gap].cause ? g_strdup(texts[gap].cause) : unknown_cause(interpreter);
	g_autoptr(GString) remedy = g_string_new(texts[gap].remedy);

	if (cpython_can_log(interpreter) && texts[gap].is_helped_by_log)
		g_string_append(remedy, remedy->len ? ", or " LOGGING : LOGGING);
	else if (gap == CPYTHON_UNKNOWN_VERSION)
		g_string_printf(remedy, "use a standard build of Python 3.%u to 3.%u%s",
				CPYTHON_OLDEST_MINOR, CPYTHON_NEWEST_MINOR,
				host->has_module ? "" : ", and load the module");
	return host->gap_id(host, (struct record_runtime_gap){ .key = texts[gap].key,
							       .cause = cause,
							       .remedy = remedy->str });
}
