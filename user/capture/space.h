/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/mapping_tree.h"

/* The executable memory of one process, over time. */
struct space {
	struct mapping_tree *current;
	GArray *replacements; /* oldest first */
};

void space_init(struct space *space);
void space_deinit(struct space *space);
/* Gives an empty @space what @parent has now. */
void space_inherit(struct space *space, const struct space *parent);
void space_map(struct space *space, struct file_set *set, const struct record_mapping *record);
void space_forget(struct space *space, u64 before_ns);

/* What held @addr at @time_ns, or NULL. Valid until the space changes. */
const struct mapping *space_find(const struct space *space, u64 addr, u64 time_ns);
/* The current mappings, and those that were replaced but not yet forgotten. */
GPtrArray *space_list(const struct space *space);
