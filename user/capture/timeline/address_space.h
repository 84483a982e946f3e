/* SPDX-License-Identifier: GPL-2.0-only */
/* The executable mappings of one process, now and at earlier times. */
#pragma once

#include "capture/timeline/history.h"
#include "capture/timeline/mappings.h"

struct address_space {
	struct mapping_tree *current;
	GArray *replacements; /* oldest first */
	u64 stamp;	      /* a number for this state of @current: a key for caches */
	u64 changed_ns;
};

void address_space_init(struct address_space *space);
void address_space_deinit(struct address_space *space);
/* Gives an empty @space what @parent has now. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);
void address_space_map(struct address_space *space, struct file_set *set,
		       const struct record_mapping *record);
void address_space_forget(struct address_space *space, u64 before_ns);

/* The mappings at @time_ns, among others that began later. */
const struct mapping_tree *address_space_at(const struct address_space *space, u64 time_ns);
/* What held @addr at @time_ns, or NULL. Valid until the space changes. */
const struct mapping *address_space_find(const struct address_space *space, u64 addr, u64 time_ns);
/* Within a timeline, equal stamps mean equal mappings. 0 if they have changed since @time_ns. */
static inline u64 address_space_stamp(const struct address_space *space, u64 time_ns)
{
	return time_ns >= space->changed_ns ? space->stamp : 0;
}

/* The current mappings, and those that were replaced but not yet forgotten. */
GPtrArray *address_space_list(const struct address_space *space);
