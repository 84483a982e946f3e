// SPDX-License-Identifier: GPL-2.0-only
#include "base/shortage.h"
#include "record/kernel_symbolizer.h"

static void symbol_queue(void *context, const struct record *record)
{
	g_async_queue_push(context, record_copy(record));
}

static void addrs_name(void *addrs, void *context)
{
	struct kernel_symbolizer *symbolizer = context;

	kallsyms_name(symbolizer->kallsyms, addrs, symbol_queue, symbolizer->symbols);
	g_array_unref(addrs);
}

void kernel_symbolizer_init(struct kernel_symbolizer *symbolizer)
{
	*symbolizer = (struct kernel_symbolizer){ .symbols = g_async_queue_new_full(g_free) };
	if (!kallsyms_shows_addresses())
		return;
	symbolizer->kallsyms = kallsyms_new(KALLSYMS_PATH);
	kallsyms_set_gentle(symbolizer->kallsyms, true);
	symbolizer->pool = thread_start_for_jobs(addrs_name, symbolizer);
}

void kernel_symbolizer_deinit(struct kernel_symbolizer *symbolizer)
{
	kernel_symbolizer_wait(symbolizer);
	g_clear_pointer(&symbolizer->kallsyms, kallsyms_free);
	g_async_queue_unref(symbolizer->symbols);
}

void kernel_symbolizer_ask(struct kernel_symbolizer *symbolizer, GArray *addrs)
{
	if (symbolizer->pool && addrs->len)
		g_thread_pool_push(symbolizer->pool, addrs, NULL);
	else
		g_array_unref(addrs);
}

void kernel_symbolizer_wait(struct kernel_symbolizer *symbolizer)
{
	if (symbolizer->kallsyms)
		kallsyms_set_gentle(symbolizer->kallsyms, false);
	if (symbolizer->pool)
		g_thread_pool_free(g_steal_pointer(&symbolizer->pool), FALSE, TRUE);
}

bool kernel_symbolizer_collect(struct kernel_symbolizer *symbolizer, struct capture_writer *writer)
{
	bool has_written = false;

	for (struct record *record; (record = g_async_queue_try_pop(symbolizer->symbols));) {
		capture_write(writer, record);
		g_free(record);
		has_written = true;
	}
	return has_written;
}
