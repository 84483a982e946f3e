/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes one sample's snapshot into a chain with what is at hand, or says what that has to
 * wait for. */
#pragma once

#include "base/buffer.h"
#include "record/unwind/live_lookup.h"

enum unwind_outcome {
	OUTCOME_UNWOUND,
	OUTCOME_FOR_READER,
	OUTCOME_AWAITS_RULE,
	OUTCOME_AWAITS_MAPPING,
};

/* Zero it before its init. */
struct sample_unwinder {
	struct live_horizon horizon;
	struct backtrace backtrace;
	struct buffer pruned;
	GArray *pruned_chain;
	bool has_met_fault; /* a copy has ended too soon, at an absent page; for its user to clear
			     */

	/* Its user sets these. */
	bool is_horizon_fresh; /* it was updated in this batch */
	bool awaits_mapping;   /* an earlier sample does */
	bool is_giving_up;     /* the sample can wait no longer */

	struct live_lookup lookup;
};

void sample_unwinder_init(struct sample_unwinder *unwinder, struct live_code *code);
void sample_unwinder_deinit(struct sample_unwinder *unwinder);
void sample_unwinder_update_horizon(struct sample_unwinder *unwinder);

/* What these two give is valid until the next call. */
enum unwind_outcome sample_unwind(struct sample_unwinder *unwinder, const struct sample *sample,
				  struct sample_stack *to);
/* For the reader to finish. @unwound is as far as a walk has come, or NULL. */
const struct sample_stack *sample_prune(struct sample_unwinder *unwinder,
					const struct sample *sample,
					const struct sample_stack *unwound);

/* Whether @sample leads out of the code that is known so far, while more may turn up. */
bool sample_lacks_code(struct sample_unwinder *unwinder, const struct sample *sample);
