/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps one copy of each path and file ID that mappings name, for as long as one does. */
#pragma once

#include "capture/record.h"

/* Lives in a GRcBox. */
struct mapped_file {
	u64 serial; /* from 1, never reused within a timeline: a key for caches */
	struct file_id id;
	char *path;
	GHashTable *owner;
};

/* The files that the address spaces of one timeline map. */
struct file_set {
	GHashTable *files;
	u64 last_serial;
	u64 last_stamp; /* of those spaces */
};

void file_set_init(struct file_set *set);
/* After every file has been released. */
void file_set_deinit(struct file_set *set);

/* The file of @record, acquired. */
struct mapped_file *file_set_get(struct file_set *set, const struct record_mapping *record);
void mapped_file_release(struct mapped_file *file);
