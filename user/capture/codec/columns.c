// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/columns.h"

void predictors_init(struct predictors *predictors)
{
	*predictors = (struct predictors){ .all = g_ptr_array_new_with_free_func(g_free) };
}

void predictors_deinit(struct predictors *predictors)
{
	table_deinit(&predictors->by_key);
	g_ptr_array_unref(predictors->all);
}

void predictors_clear(struct predictors *predictors)
{
	table_clear(&predictors->by_key);
	g_ptr_array_set_size(predictors->all, 0);
}

struct predictor *predictors_get(struct predictors *predictors, u32 key)
{
	u64 number = table_get(&predictors->by_key, key);
	struct predictor *predictor;

	if (number)
		return predictors->all->pdata[number - 1];
	if (predictors->all->len == MAX_PREDICTORS)
		predictors_clear(predictors);
	predictor = g_new0(struct predictor, 1);
	predictor->key = key;
	g_ptr_array_add(predictors->all, predictor);
	table_put(&predictors->by_key, key, predictors->all->len);
	return predictor;
}
