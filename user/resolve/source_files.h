/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds and reads the source files that binaries name, and judges whether they still match. */
#pragma once

#include "resolve/resolver.h"

#define SOURCE_MAX_SIZE (64 * MIB)

/* Paths that start with the directory @from are sought below @to. */
struct source_map {
	char *from; /* "" for all relative paths */
	char *to;
};

enum source_state {
	SOURCE_VERIFIED, /* by its checksum */
	SOURCE_PLAUSIBLE,
	SOURCE_NEWER,
	SOURCE_TOO_SHORT,
	SOURCE_DIFFERENT,
	/* These have no lines. */
	SOURCE_MISSING,
	SOURCE_UNREADABLE,
	SOURCE_NOT_A_FILE,
	SOURCE_TOO_LARGE,
	SOURCE_WITHHELD, /* another user chose the path */
	SOURCE_OUTSIDE,	 /* outside the project, and a foreign capture names it */
};

struct source_state_text {
	const char *key;
	const char *text; /* completes "the file ..." */
};

struct source_file {
	char *path;	  /* as the binary has it */
	char *found_path; /* NULL if it is missing */
	char *real_path;  /* likewise, or if it cannot be opened */
	enum source_state state;
	GPtrArray *lines;
	char *text;
};

/* Each file is read once. Only regular files are ever opened. */
struct sources;

struct sources_options {
	const GArray *maps;  /* of struct source_map, or NULL */
	const char *sysroot; /* or NULL */
	u64 recorded_unix_ns;
	/* A capture that may have been sent, and so may name any file of the user's; or NULL. */
	const char *foreign_capture;
};

/* @resolver and what @options points to must outlive the result. */
struct sources *sources_new(struct resolver *resolver, const struct sources_options *options);
void sources_free(struct sources *sources);

typedef struct sources Sources;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)

/* The file @path, which a location in that binary has named. Never NULL; lives as @sources does. */
const struct source_file *sources_get(struct sources *sources, const char *binary_path,
				      const struct file_id *binary_id, const char *path);

const char *sources_foreign_capture(const struct sources *sources);
/* The real paths of the files so far that are SOURCE_OUTSIDE, sorted. Free only the array. */
GPtrArray *sources_outside(const struct sources *sources);

const struct source_state_text *source_state_text(enum source_state state);

/* Whether its lines may not be those that were compiled. */
static inline bool source_is_suspect(const struct source_file *file)
{
	return file->state >= SOURCE_NEWER && file->state <= SOURCE_DIFFERENT;
}

/* Line @number, from 1 and without its end, or NULL. Untrusted: it may hold any bytes. */
static inline const char *source_line(const struct source_file *file, u32 number)
{
	return number - 1 < file->lines->len ? file->lines->pdata[number - 1] : NULL;
}
