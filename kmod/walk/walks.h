/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the walk of each process of a recording, through fork, exec and exit. */
#pragma once

#include <linux/rculist.h>
#include <linux/refcount.h>

#include <blip/abi.h>

/* Checked, and constant from then on. A process shares it with its children. */
struct walk {
	refcount_t references;
	u32 mask; /* as in struct walk_run */
	u32 max_output;
	u16 tag;
	struct blip_walk_instruction instructions[];
};

/* A process that has a walk. */
struct walker {
	struct hlist_node node; /* in the table, or among the spare ones */
	pid_t tgid;
	const struct mm_struct *mm; /* only to compare with */
	struct walk *walk;
	u64 serial; /* never 0, and never used again in this recording */
	struct walks *walks;
	struct rcu_head rcu;
};

/* A failure is an ERR_PTR. */
struct walks *walks_create(void);
/* No sample may be under way. */
void walks_destroy(struct walks *walks);
int walks_set(struct walks *walks, const struct blip_walk *request);

/* That of the current task, or NULL. In any context, and valid while interrupts stay off. */
const struct walker *walks_find(struct walks *walks);
