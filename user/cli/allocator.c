// SPDX-License-Identifier: GPL-2.0-only
/* Wraps the C library's allocator for the whole process, and ends blip when that fails. */
/*
 * Libraries report a lack of memory as they do bad input: as a damaged block, a binary without
 * symbols, a name that does not demangle. Builds with sanitizers, which wrap it too, omit this
 * file.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/types.h"
#include "cli/fatal.h"

/* A failure from this size on returns NULL, since a damaged file may have claimed the size. */
#define REFUSABLE_SIZE (256 * MIB)

#define NEXT(function)                                       \
	({                                                   \
		static typeof(function) *_Atomic next_;      \
		if (G_UNLIKELY(!next_))                      \
			next_ = dlsym(RTLD_NEXT, #function); \
		(typeof(function) *)next_;                   \
	})

static void *checked(void *memory, size_t size)
{
	if (G_UNLIKELY(!memory) && size && size < REFUSABLE_SIZE)
		fatal_out_of_memory();
	return memory;
}

void *malloc(size_t size)
{
	return checked(NEXT(malloc)(size), size);
}

void *calloc(size_t nmemb, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(nmemb, size, &total))
		total = SIZE_MAX;
	return checked(NEXT(calloc)(nmemb, size), total);
}

void *realloc(void *ptr, size_t size)
{
	return checked(NEXT(realloc)(ptr, size), size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return checked(NEXT(aligned_alloc)(alignment, size), size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	int errnum = NEXT(posix_memalign)(memptr, alignment, size);

	if (errnum == ENOMEM)
		checked(NULL, size);
	return errnum;
}
