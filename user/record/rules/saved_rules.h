/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps each file's rule set in the user's cache directory, for later recordings. */
#pragma once

#include "base/account.h"
#include "capture/types/record.h"
#include "record/rules/rule_set.h"

/* For one thread, whose rights it changes. It is a cache, so a failure is no error. */
struct saved_rules {
	const struct account *owner;
	char *dir; /* NULL if it is not to be used */
	int dir_fd;
	u64 seed; /* stands for the code that finds the rules */
	bool has_grown;
};

/* Touches no file. */
void saved_rules_init(struct saved_rules *saved, const struct account *owner);
/* Removes the sets that were used longest ago, if there are too many. Then it is of no more use. */
void saved_rules_close(struct saved_rules *saved);

/*
 * Empty unless the same build of blip has saved one for a file of the mapped one's identity and
 * file_stamp(). @stamp is 0 for an empty set, and for the vDSO.
 */
struct rule_set *saved_rules_load(struct saved_rules *saved, const struct record_mapping *mapping,
				  u64 *stamp);
void saved_rules_save(struct saved_rules *saved, const struct file_id *id, u64 stamp,
		      const struct rule_set *set);
