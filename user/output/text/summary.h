/* SPDX-License-Identifier: GPL-2.0-only */
/* The text that opens and closes the views: what was recorded, and how far to trust it. */
#pragma once

#include "analyze/trust/trust.h"
#include "output/printer.h"

#define TRUST_HEADING "How far this can be trusted"

/* What was recorded, how, and which filters apply. */
void recording_print(const struct printer *out, const struct dataset *data);

/* The section that closes a view of samples. */
void trust_print(const struct printer *out, const struct dataset *data, u32 event,
		 const struct trust *trust);
/* Like trust_print(), without the heading. */
void trust_items_print(const struct printer *out, const struct dataset *data, u32 event,
		       const struct trust *trust);
/* The section that closes a view of context switches, if it has caveats. */
void switch_trust_print(const struct printer *out, const struct trust *trust);
void caveats_print(const struct printer *out, const struct trust *trust);
