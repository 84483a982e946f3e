/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the samples on each page of user code, so that the store can tell which files ran. */
#pragma once

#include "base/table.h"

#define PAGE_TALLY_BITS 9
#define PAGE_TALLY_SHIFT 12

struct page_count {
	u64 page; /* an address, shifted */
	u32 pid;
	u32 count;
};

/* A cache in front of a list, where one page may stand several times. */
struct page_tally {
	GArray *list; /* of struct page_count */
	struct page_count slots[1 << PAGE_TALLY_BITS];
};

static inline void page_tally_spill(struct page_tally *tally, struct page_count *slot)
{
	if (slot->count)
		g_array_append_vals(tally->list, slot, 1);
	slot->count = 0;
}

/* Where to count the samples of @pid on the page of @addr, until the next call. */
static inline struct page_count *page_tally_find(struct page_tally *tally, u32 pid, u64 addr)
{
	u64 page = addr >> PAGE_TALLY_SHIFT;
	struct page_count *slot = &tally->slots[hash_u64(page + pid) >> (64 - PAGE_TALLY_BITS)];

	if (G_UNLIKELY(slot->page != page || slot->pid != pid)) {
		page_tally_spill(tally, slot);
		*slot = (struct page_count){ page, pid };
	}
	return slot;
}

/* Moves all counts to the end of @list. */
static inline void page_tally_move(struct page_tally *tally, GArray *list)
{
	for (size_t i = 0; i < G_N_ELEMENTS(tally->slots); i++)
		page_tally_spill(tally, &tally->slots[i]);
	g_array_append_vals(list, tally->list->data, tally->list->len);
	g_array_set_size(tally->list, 0);
}
