// SPDX-License-Identifier: GPL-2.0-only
#include "capture/timeline/record_sorter.h"

void sorter_init(struct sorter *sorter)
{
	*sorter = (struct sorter){ .records = g_ptr_array_new_with_free_func(g_free) };
}

void sorter_deinit(struct sorter *sorter)
{
	g_ptr_array_unref(sorter->records);
}

void sorter_add(struct sorter *sorter, const struct record *record)
{
	g_ptr_array_add(sorter->records, record_copy(record));
}

static int time_compare(const void *a, const void *b)
{
	return COMPARE((*(struct record *const *)a)->time_ns,
		       (*(struct record *const *)b)->time_ns);
}

static bool is_in_gap(const struct sorter *sorter, const struct record *record)
{
	return record->time_ns < sorter->gap_end_ns && record->type >= RECORD_PROCESS &&
	       record->type <= RECORD_MAPPING;
}

void sorter_release(struct sorter *sorter, u64 settled_ns, record_emitter *emit, void *context)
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
