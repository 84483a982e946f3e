// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/codec/stack_model.h"

void stack_model_deinit(struct stack_model *model)
{
	table_deinit(&model->page_places);
	free(model->pages);
}

void stack_model_clear(struct stack_model *model)
{
	table_clear(&model->page_places);
	model->end_addr = 0;
}

/* Only what gets used takes memory. Many threads would spend their time in small page faults. */
static u64 *pages_allocate(void)
{
	size_t size = MODEL_MAX_PAGES * PAGE_BYTES;
	u8 *pages = aligned_alloc(HUGE_PAGE_SIZE, size);

	g_assert(pages);
	madvise(pages + HUGE_PAGE_SIZE, size - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return (u64 *)pages;
}

u64 *stack_model_add_page(struct stack_model *model, u64 key)
{
	size_t index;

	if (!model->pages)
		model->pages = pages_allocate();
	if (model->page_places.count == MODEL_MAX_PAGES)
		table_clear(&model->page_places);
	index = model->page_places.count;
	table_put(&model->page_places, key, index + 1);
	return memset(model->pages + index * PAGE_WORDS, 0, PAGE_BYTES);
}
