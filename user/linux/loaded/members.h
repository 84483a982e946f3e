/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the binary inside a container that a mapping of the container runs; see elf_member.h. */
#pragma once

#include <sys/stat.h>

#include "capture/types/record.h"

struct members;

struct members *members_new(void);
void members_free(struct members *members);

/*
 * If @mapping of the file @fd holds a member's code, makes it a mapping of that member, and returns
 * its new path for the caller to free. Otherwise NULL.
 */
char *member_find(struct members *members, int fd, struct record_mapping *mapping);
