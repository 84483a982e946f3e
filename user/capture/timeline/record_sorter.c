// SPDX-License-Identifier: GPL-2.0-only
#include "capture/timeline/record_sorter.h"

void record_sorter_init(struct record_sorter *sorter)
{
	*sorter = (struct record_sorter){ .records = g_ptr_array_new_with_free_func(g_free) };
}

void record_sorter_deinit(struct record_sorter *sorter)
{
	g_ptr_array_unref(sorter->records);
}

void record_sorter_add(struct record_sorter *sorter, const struct record *record)
{
	g_ptr_array_add(sorter->records, record_copy(record));
}

static int time_compare(const void *a, const void *b)
{
	return COMPARE((*(struct record *const *)a)->time_ns,
		       (*(struct record *const *)b)->time_ns);
}

static bool is_in_gap(const struct record_sorter *sorter, const struct record *record)
{
	return record->time_ns < sorter->gap_end_ns && record->type >= RECORD_PROCESS &&
	       record->type <= RECORD_MAPPING;
}

void record_sorter_release(struct record_sorter *sorter, u64 settled_ns, record_emitter *emit,
			   void *context)
{
	guint count;

	g_ptr_array_sort(sorter->records, time_compare);
	/* By index, since @emit may add records. */
	for (count = 0; count < sorter->records->len; count++) {
		const struct record *record = sorter->records->pdata[count];

		if (record->time_ns > settled_ns)
			break;
		if (record->type == RECORD_GAP)
			sorter->gap_end_ns = MAX(sorter->gap_end_ns, record->gap.until_ns);
		if (!is_in_gap(sorter, record))
			emit(context, record);
	}
	g_ptr_array_remove_range(sorter->records, 0, count);
}
