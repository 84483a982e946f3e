/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks up the names of sampled kernel addresses, on a thread of its own. */
#pragma once

#include "capture/writer.h"
#include "linux/kallsyms.h"

struct kernel_symbolizer {
	struct kallsyms *kallsyms; /* NULL where the addresses are hidden */
	GThreadPool *pool;
	GAsyncQueue *symbols;
};

void kernel_symbolizer_init(struct kernel_symbolizer *symbolizer);
void kernel_symbolizer_deinit(struct kernel_symbolizer *symbolizer);

/* Queues @addrs, an array of u64, to be named, and takes ownership of it. */
void kernel_symbolizer_ask(struct kernel_symbolizer *symbolizer, GArray *addrs);
/* Waits for the answers, after which nothing more can be asked. */
void kernel_symbolizer_wait(struct kernel_symbolizer *symbolizer);
/* Writes the symbols found so far, and says whether there were any. */
bool kernel_symbolizer_collect(struct kernel_symbolizer *symbolizer, struct capture_writer *writer);
