/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes the records out of a perf.data, be it a file, a directory or a stream, and unpacks them. */
#pragma once

#include "capture/writer.h"
#include "import/input.h"

enum perf_form {
	PERF_FORM_NONE,	  /* not a perf.data */
	PERF_FORM_FILE,	  /* can be converted only from a regular file */
	PERF_FORM_STREAM, /* as `perf record -o -` writes it */
};

struct conversion {
	const char *name;
	const char *directory; /* set if the input is the file `data` in it; else NULL */
	struct capture_sink sink;
	/* Is told the bytes read so far; the conversion fails if it returns false. */
	bool (*progress)(void *context, u64 size, GError **error);
	void *context;
	const char *sysroot; /* or NULL */
};

/* Only peeks: consumes no bytes of @input. */
enum perf_form perf_form_of(struct input *input);

/*
 * Writes a capture from the perf.data of @input, in one pass, and sets @size to the bytes read. A
 * perf.data that is cut off or damaged gives an incomplete capture.
 */
bool perf_convert(struct input *input, const struct conversion *conversion, u64 *size,
		  GError **error);
