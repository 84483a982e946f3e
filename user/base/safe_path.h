/* SPDX-License-Identifier: GPL-2.0-only */
/* Walks a path one name at a time, so that another user's link cannot redirect what root opens. */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "base/types.h"

/* The errno of a path that leads root through a stranger's link. */
#define EPLANTED ENOLINK

/* Where a path leads. Its directory is held open, so nobody can redirect it afterwards. */
struct safe_path {
	int dir_fd;
	char *name;	    /* NULL unless it was found */
	bool is_taken;	    /* something has that name */
	bool is_descriptor; /* such as /dev/stdout */
	struct stat status; /* of what has that name */
};

/*
 * Follows links, but not a stranger's. If the last name is a stranger's link, the link itself is
 * found; if a directory on the way is one, this fails for root. False with errno set.
 */
bool safe_path_find(struct safe_path *found, const char *path);
void safe_path_deinit(struct safe_path *found);

typedef struct safe_path SafePath;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SafePath, safe_path_deinit)

bool safe_path_is_a_strangers(const struct safe_path *found);
/* Opens the file that was found; ESTALE if another has its name by now. -1 with errno set. */
int safe_path_open(const struct safe_path *found, int flags);
/* A random name, for an unfinished file in the directory of its final name. */
char *safe_path_spare_name(void);
const char *safe_path_strerror(int errnum);

/* Opens a directory by safe_path_find()'s rules, making it and its parents with mode 0700. */
int directory_make(const char *path);
/* file_open_regular(), but root follows no link of a stranger. */
int file_open_unplanted(const char *path, struct stat *status);
