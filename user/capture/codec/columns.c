// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/columns.h"

void predictors_deinit(struct table *predictors)
{
	for (size_t i = 0; i < predictors->capacity; i++)
		g_free(GSIZE_TO_POINTER(predictors->slots[i].value));
	table_deinit(predictors);
}

struct predictor *predictors_get(struct table *predictors, u32 key)
{
	struct predictor *predictor = GSIZE_TO_POINTER(table_get(predictors, key));

	if (predictor)
		return predictor;
	if (predictors->count == MAX_PREDICTORS)
		predictors_deinit(predictors);
	predictor = g_new0(struct predictor, 1);
	predictor->key = key;
	table_put(predictors, key, GPOINTER_TO_SIZE(predictor));
	return predictor;
}
