// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/columns.h"

void lanes_init(struct lanes *lanes)
{
	*lanes = (struct lanes){ .all = g_ptr_array_new_with_free_func(g_free) };
}

void lanes_deinit(struct lanes *lanes)
{
	table_deinit(&lanes->by_key);
	g_ptr_array_unref(lanes->all);
}

void lanes_clear(struct lanes *lanes)
{
	table_clear(&lanes->by_key);
	g_ptr_array_set_size(lanes->all, 0);
}

struct lane *lanes_get(struct lanes *lanes, u32 key)
{
	u64 place = table_get(&lanes->by_key, key);
	struct lane *lane;

	if (place)
		return lanes->all->pdata[place - 1];
	if (lanes->all->len == MAX_LANES)
		lanes_clear(lanes);
	lane = g_new0(struct lane, 1);
	lane->key = key;
	g_ptr_array_add(lanes->all, lane);
	table_put(&lanes->by_key, key, lanes->all->len);
	return lane;
}
