/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A member is a binary that lies inside another file, its container: a library in a zip file, say.
 * A capture has it as a file of its own, whose path is CONTAINER@0xOFFSET!/NAME.
 */
#pragma once

#include "capture/types/elf_headers.h"
#include "capture/types/file_id.h"

char *member_path_make(const char *container, u64 offset, const char *name);
/* The offset, and the length of the container's path. For any other file 0, and its length. */
u64 member_path_parse(const char *path, size_t *container_length);

static inline u64 member_offset(const char *path)
{
	return member_path_parse(path, &(size_t){ 0 });
}

/* For any other file, a copy of @path. */
char *member_container(const char *path);

/* By the member's own headers; 0 if there is none. An @input.start of 0 gives @container_size. */
u64 member_size(struct elf_input input, u64 container_size);
/* The part of @container that starts at @offset; empty if it is no binary. */
struct cursor member_bytes(struct cursor container, u64 offset);
/* As file_id_of_fd(), for the part of @fd that starts at @offset. */
struct file_id file_id_of_member(int fd, u64 offset);
