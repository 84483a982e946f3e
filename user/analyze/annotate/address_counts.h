/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up the samples of a scan by the address that they hit or were called from. */
#pragma once

#include "analyze/scan.h"

struct address_counts {
	u32 location;
	u32 event;
	struct tally self;
	struct tally exact; /* those of @self whose address is that of its cause */
	struct tally calls; /* in what was called here; under recursion, at the innermost call */
	u32 function;
};

/* Reads @scan to its end, and returns the struct address_counts of its main event. */
GArray *address_counts_collect(struct scan *scan);
