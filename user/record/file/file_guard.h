/* SPDX-License-Identifier: GPL-2.0-only */
/* Notices that another program has removed, overwritten or moved the file of a capture. */
#pragma once

#include "capture/file/block.h"

struct file_guard {
	int fd;
	const char *name; /* for messages */
	bool had_links;
	char *first_path; /* as the kernel gives it; NULL without /proc */
	char *moved_path; /* the path at the last check, if not @first_path */
	/* The start of the file, which is never written twice, as far as it has been seen. */
	u8 start[sizeof(struct file_header) + sizeof(struct block_header)];
	size_t start_size;
	size_t seen_size;
};

void file_guard_init(struct file_guard *guard, int fd, const char *name, bool wraps);
void file_guard_deinit(struct file_guard *guard);

bool file_guard_check(struct file_guard *guard, GError **error);
/* Checks that the file has @size bytes. Call it only while no write is under way. */
bool file_guard_check_size(const struct file_guard *guard, u64 size, GError **error);
