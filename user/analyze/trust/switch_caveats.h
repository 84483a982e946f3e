/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/trust/trust.h"

/* What is missing from a capture's stints; @shows_waits if their causes matter, not only times. */
void switch_caveats_add(struct trust *trust, const struct capture_summary *capture,
			bool shows_waits);
