// SPDX-License-Identifier: GPL-2.0-only
/* Recognises the code of libgomp, libomp and libiomp5, and what compilers make of OpenMP. */
#include <string.h>

#include "runtime/openmp/wait_map.h"
#include "runtime/runtime.h"

/* The libraries export over a hundred names, and have less than a quarter of this in all. */
#define MIN_LIBRARY_NAMES 100
#define MAX_LIBRARY_NAMES_SIZE (256 * KIB)
#define MAX_SEARCHED_SIZE (16 * MIB)

static bool has_text(struct cursor bytes, const char *text)
{
	return cursor_left(&bytes) &&
	       memmem(bytes.at, MIN(cursor_left(&bytes), MAX_SEARCHED_SIZE), text, strlen(text));
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (!strncmp(name, *prefixes, strlen(*prefixes)))
			return true;
	return false;
}

/* A wheel adds a hash to the library's name. A program that only calls it has few of its names. */
static bool is_library(struct cursor dynamic_names)
{
	static const char *const exports[] = { "GOMP_", "omp_", "__kmp", "kmp", "acc_", NULL };
	static const char *const libraries[] = { "libgomp", "libomp", "libiomp", NULL };
	u32 count = 0, own_count = 0;
	bool has_library_name = false;

	if (cursor_left(&dynamic_names) > MAX_LIBRARY_NAMES_SIZE ||
	    !has_text(dynamic_names, "GOMP_barrier") ||
	    has_text(dynamic_names, "__libc_start_main"))
		return false;
	for (const char *name; cursor_left(&dynamic_names); count++) {
		name = cursor_string(&dynamic_names);
		if (dynamic_names.failed)
			break;
		own_count += has_any_prefix(name, exports);
		has_library_name |= has_any_prefix(name, libraries);
	}
	return has_library_name && own_count >= MAX(MIN_LIBRARY_NAMES, count / 2);
}

/* Not all of omp_*, since programs give such names to their own functions. */
static bool owns_symbol(const char *linker_name)
{
	static const char *const prefixes[] = {
		"GOMP_", "gomp_", "__kmp", "omp_set_lock", "omp_set_nest_lock", NULL,
	};

	if (strstr(linker_name, "._omp_fn."))
		return false;
	if (!strncmp(linker_name, "_Z", 2))
		return strstr(linker_name, "__kmp_") || strstr(linker_name, "kmp_flag");
	return has_any_prefix(linker_name, prefixes);
}

static bool may_be_within(struct cursor dynamic_names, struct cursor constants)
{
	return (!cursor_left(&dynamic_names) ||
		has_text(dynamic_names, "pthread_attr_setaffinity_np")) &&
	       has_text(constants, "GOMP_SPINCOUNT");
}

static bool is_any_function(const struct spin_source *source, const struct spin_function *function)
{
	return true;
}

static bool is_linked_in(const struct spin_source *source, const struct spin_function *function)
{
	return function->name ? owns_symbol(function->name) :
				code_has_futex_fallback(source->isa, function);
}

static bool defines_runtime(const struct spin_source *source)
{
	array_for_each(const struct spin_function, function, source->functions)
		if (function->name && g_str_has_prefix(function->name, "GOMP_"))
			return true;
	return false;
}

static void map_fill(struct spin_map *map, const struct spin_source *source)
{
	bool is_whole = is_library(source->dynamic_names) && defines_runtime(source);
	g_auto(Routines) routines;

	routines_init(&routines, source, is_whole ? is_any_function : is_linked_in);
	wait_map_fill(map, &routines);
}

/* GCC makes f._omp_fn.0; Clang f.omp_outlined, and before version 17 .omp_outlined..1. */
static bool is_outlined(const char *function, size_t *parent_size)
{
	static const char *const marks[] = { "._omp_fn.", ".omp_outlined", "..omp_par" };
	static const char clone[] = " [clone ";

	for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
		const char *mark = strstr(function, marks[i]);

		if (!mark)
			continue;
		*parent_size = (size_t)(MIN(mark, strstr(function, clone) ?: mark) - function);
		return true;
	}
	return false;
}

static const struct spin_ops spin_ops = {
	is_library,
	owns_symbol,
	may_be_within,
	map_fill,
	library_call_of,
	is_outlined,
	{
		[SPIN_OTHER] = "spinning in OpenMP",
		[SPIN_BARRIER] = "spinning at an OpenMP barrier",
		[SPIN_LOCK] = "spinning for an OpenMP lock",
		[SPIN_TASK] = "spinning for OpenMP tasks",
		[SPIN_IDLE] = "spinning between OpenMP regions",
	},
};

const struct runtime_ops openmp_runtime = { "OpenMP", "[openmp]", .spin = &spin_ops };
