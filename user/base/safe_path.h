/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "base/types.h"

/* The errno of a path that leads root through a stranger's link. */
#define EPLANTED ENOLINK

/* Where a path leads. Its directory is held open, so nobody can redirect it afterwards. */
struct safe_path {
	int dir_fd;
	char *name; /* NULL unless it was found */
	bool is_taken;
	bool is_descriptor; /* such as /dev/stdout */
	struct stat status; /* of what has taken it */
};

/*
 * Follows links, but not a stranger's: as the last name that is itself what takes the place, and
 * before that it stops root. False with errno set.
 */
bool safe_path_find(struct safe_path *place, const char *path);
void safe_path_deinit(struct safe_path *place);

typedef struct safe_path SafePath;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SafePath, safe_path_deinit)

bool safe_path_is_a_strangers(const struct safe_path *place);
/* Opens what was found there and nothing else. -1 with errno set. */
int safe_path_open(const struct safe_path *place, int flags);
/* A name for an unfinished file beside it. */
char *safe_path_spare_name(void);
const char *safe_path_strerror(int errnum);

/* Opens a directory by the same rules, and makes it and its parents with mode 0700. */
int directory_make(const char *path);
/* file_open_regular(), but root follows no link of a stranger. */
int file_open_unplanted(const char *path, struct stat *status);
