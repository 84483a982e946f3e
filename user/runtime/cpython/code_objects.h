/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the names and lines of the code objects that walks have copied out of one process. */
#pragma once

#include "base/table.h"
#include "runtime/cpython/walk_items.h"
#include "runtime/live_runtime.h"

/* Set the first two members to start. */
struct cpython_codes {
	const struct cpython_layout *layout;
	const struct runtime_host *host;
	struct table by_key;
	size_t size; /* of the memory that they take */
};

enum cpython_frame_state {
	FRAME_NAMED,
	FRAME_HIDDEN, /* as in tracebacks: it has not begun to run, or is the interpreter's own */
	FRAME_UNREAD,
	FRAME_BROKEN,
};

/* Forgets all; @codes may be used again. */
void cpython_codes_clear(struct cpython_codes *codes);
void cpython_codes_add(struct cpython_codes *codes, u64 key, const struct cpython_code_copy *copy);
/* Reads the code object at @addr from the process, for a sample of @time_ns that has missed it. */
void cpython_codes_fetch(struct cpython_codes *codes, u64 addr, u64 time_ns);
/* Sets @id, for a chain, if the ITEM_FRAME @frame is named. */
enum cpython_frame_state cpython_codes_name(struct cpython_codes *codes,
					    const struct cpython_item *frame, u32 *id);
