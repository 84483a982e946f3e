/* SPDX-License-Identifier: GPL-2.0-only */
/* Lists where calls enter the functions of a binary, for the probes that count them. */
#pragma once

#include "resolve/binary_set.h"

/* Where a call of a function arrives, under one of its names. */
struct entry_point {
	char *name; /* readable */
	const char *linker_name;
	struct binary *binary;
	u64 elf_addr;
	u64 file_offset;
	bool is_indirect; /* this is the resolver, which runs once */
};

/* Of the binary at @path, which @fd is open on. Empty if it is no ELF file. */
GArray *entry_points_list(struct binary_set *set, int fd, const char *path);

/* What reports call the function. */
const char *entry_point_name(const struct entry_point *point);
bool entry_point_fits_tag(const struct entry_point *point, const char *tag);
