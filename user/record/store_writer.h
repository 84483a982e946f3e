/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/store.h"
#include "base/account.h"

/* Adds binaries to the store, with the rights of its owner. For one thread, whose rights it edits.
 */
struct store_writer {
	char *dir;
	const struct account *owner;
	u64 size_limit;
	u64 start_unix_ns;
	int dir_fd;
	u64 size; /* of the store, as last counted */
};

/* Reads BLIP_STORE_SIZE. Touches no file. */
bool store_writer_init(struct store_writer *writer, const struct account *owner, GError **error);
void store_writer_deinit(struct store_writer *writer);

/* Copies @fd if it is @id and the store lacks it, and marks the entry as just used. */
bool store_writer_add(struct store_writer *writer, const struct file_id *id, int fd,
		      GError **error);
