// SPDX-License-Identifier: GPL-2.0-only
#include "capture/stack_model.h"

void stack_model_deinit(struct stack_model *model)
{
	table_deinit(&model->page_places);
	g_free(model->pages);
}

void stack_model_clear(struct stack_model *model)
{
	table_clear(&model->page_places);
	model->end_addr = 0;
}

u64 *stack_model_add_page(struct stack_model *model, u64 key)
{
	size_t index;

	/* Only the pages that get used take memory. */
	if (!model->pages)
		model->pages = g_malloc(MODEL_MAX_PAGES * PAGE_BYTES);
	if (model->page_places.count == MODEL_MAX_PAGES)
		table_clear(&model->page_places);
	index = model->page_places.count;
	table_put(&model->page_places, key, index + 1);
	return memset(model->pages + index * PAGE_WORDS, 0, PAGE_BYTES);
}
