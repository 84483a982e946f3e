/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "capture/writer.h"
#include "linux/kallsyms.h"

/* Names kernel addresses on a thread of its own. */
struct namer {
	struct kallsyms *kallsyms; /* NULL where the addresses are hidden */
	GThreadPool *pool;
	GAsyncQueue *symbols;
};

void namer_init(struct namer *namer);
void namer_deinit(struct namer *namer);

/* Takes over an array of u64. */
void namer_ask(struct namer *namer, GArray *addrs);
/* Waits for the answers, after which nothing more can be asked. */
void namer_wait(struct namer *namer);
/* Writes the symbols found so far, and says whether there were any. */
bool namer_collect(struct namer *namer, struct capture_writer *writer);
