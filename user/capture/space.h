/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/record.h"

/* A path with its identity, shared by all mappings of it. It lives as long as one of them. */
struct mapped_file {
	u64 serial; /* from 1, never reused within a timeline: a key for caches */
	struct file_id id;
	char *path;
	GHashTable *owner;
};

struct mapping {
	u64 addr;
	u64 end_addr;
	u64 file_offset;
	u64 since_ns;
	u64 until_ns; /* UINT64_MAX while nothing has replaced it */
	struct mapped_file *file;
};

/* The files that the spaces of one timeline map. */
struct file_set {
	GHashTable *files;
	u64 last_serial;
};

/* The executable memory of one process, over time. */
struct space {
	GArray *current;  /* of struct mapping, by address */
	GArray *replaced; /* of struct mapping, by @until_ns */
};

void file_set_init(struct file_set *set);
/* After every space that uses it. */
void file_set_deinit(struct file_set *set);

void space_init(struct space *space);
void space_deinit(struct space *space);
/* Gives an empty @space what @parent has now. */
void space_inherit(struct space *space, const struct space *parent);
void space_map(struct space *space, struct file_set *set, const struct record_mapping *record);
void space_forget(struct space *space, u64 before_ns);

/* What held @addr at @time_ns, or NULL. Valid until the space changes. */
const struct mapping *space_find(const struct space *space, u64 addr, u64 time_ns);
