/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the samples by the address that they fell on or were called from. */
#pragma once

#include "analyze/pass.h"

struct address_counts {
	u32 location;
	u32 event;
	struct tally self;
	struct tally exact; /* the samples of @self that have no skid */
	struct tally calls; /* samples in callees; in recursion, only at the innermost call */
	u32 function;
};

struct address_profile {
	struct aggregator aggregator;
	struct dataset *data;
	GArray *counts; /* struct address_counts; once finished, only the main event's */

	struct table count_indexes;
	struct table function_ids;
	GArray *last_samples; /* by function: the number of the last sample that counted for it */
	u64 sample_count;
};

struct address_profile *address_profile_new(struct dataset *data);
void address_profile_free(struct address_profile *profile);

typedef struct address_profile AddressProfile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddressProfile, address_profile_free)
