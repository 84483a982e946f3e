/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/timeline/mapping_tree.h"

/* The executable memory of one process, over time. */
struct space {
	struct mapping_tree *current;
	GArray *replacements; /* oldest first */
	u64 stamp;	      /* of @current */
	u64 changed_ns;
};

void space_init(struct space *space);
void space_deinit(struct space *space);
/* Gives an empty @space what @parent has now. */
void space_inherit(struct space *space, const struct space *parent);
void space_map(struct space *space, struct file_set *set, const struct record_mapping *record);
void space_forget(struct space *space, u64 before_ns);

/* The mappings at @time_ns, among others that began later. */
const struct mapping_tree *space_at(const struct space *space, u64 time_ns);
/* What held @addr at @time_ns, or NULL. Valid until the space changes. */
const struct mapping *space_find(const struct space *space, u64 addr, u64 time_ns);
/* Within a timeline, equal stamps mean equal mappings. 0 if they have changed since @time_ns. */
static inline u64 space_stamp(const struct space *space, u64 time_ns)
{
	return time_ns >= space->changed_ns ? space->stamp : 0;
}

/* The current mappings, and those that were replaced but not yet forgotten. */
GPtrArray *space_list(const struct space *space);
