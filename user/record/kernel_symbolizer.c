// SPDX-License-Identifier: GPL-2.0-only
#include "base/shortage.h"
#include "record/kernel_symbolizer.h"

static void symbol_queue(void *context, const struct record *record)
{
	g_async_queue_push(context, record_copy(record));
}

static void addrs_name(void *addrs, void *context)
{
	struct namer *namer = context;

	kallsyms_name(namer->kallsyms, addrs, symbol_queue, namer->symbols);
	g_array_unref(addrs);
}

void namer_init(struct namer *namer)
{
	*namer = (struct namer){
		.kallsyms = kallsyms_shows_addresses() ? kallsyms_new(KALLSYMS_PATH) : NULL,
		.symbols = g_async_queue_new_full(g_free),
	};
	if (namer->kallsyms)
		kallsyms_set_gentle(namer->kallsyms, true);
	if (namer->kallsyms)
		namer->pool = thread_start_for_jobs(addrs_name, namer);
}

void namer_deinit(struct namer *namer)
{
	namer_wait(namer);
	g_clear_pointer(&namer->kallsyms, kallsyms_free);
	g_async_queue_unref(namer->symbols);
}

void namer_ask(struct namer *namer, GArray *addrs)
{
	if (!namer->pool || !addrs->len) {
		g_array_unref(addrs);
		return;
	}
	g_thread_pool_push(namer->pool, addrs, NULL);
}

void namer_wait(struct namer *namer)
{
	if (namer->kallsyms)
		kallsyms_set_gentle(namer->kallsyms, false);
	if (namer->pool)
		g_thread_pool_free(g_steal_pointer(&namer->pool), FALSE, TRUE);
}

bool namer_collect(struct namer *namer, struct capture_writer *writer)
{
	bool has_written = false;

	for (struct record *record; (record = g_async_queue_try_pop(namer->symbols));) {
		capture_write(writer, record);
		g_free(record);
		has_written = true;
	}
	return has_written;
}
