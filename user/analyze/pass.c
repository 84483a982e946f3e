// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/pass.h"
#include "analyze/iterator/sample_iterator.h"

bool pass_run(struct dataset *data, struct aggregator *const *aggregators, GError **error)
{
	const struct resolved_sample *resolved;
	struct sample_iterator *iterator;
	u32 needs = 0;
	bool is_read;

	for (struct aggregator *const *at = aggregators; *at; at++)
		needs |= (*at)->needs;
	iterator = sample_iterator_new(data, needs);
	while (needs && (resolved = sample_iterator_next(iterator))) {
		needs = 0;
		for (struct aggregator *const *at = aggregators; *at; at++) {
			if ((*at)->needs & resolved->needs)
				(*at)->add(*at, resolved);
			needs |= (*at)->needs;
		}
	}
	is_read = sample_iterator_close(iterator, error);
	for (struct aggregator *const *at = aggregators; *at; at++)
		if ((*at)->finish)
			(*at)->finish(*at);
	return is_read;
}

bool pass_skim(struct dataset *data, GError **error)
{
	return pass_run(data, AGGREGATORS(&(struct aggregator){ NEED_SUMMARY }), error);
}
