/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers the frames that runtimes find, and takes their records from any thread to the capture. */
#pragma once

#include "capture/timeline/timeline.h"

/* In the id of a gap. */
#define GAP_ID_BIT (1U << 31)

struct runtime_facts;

struct runtime_facts *runtime_facts_new(void);
void runtime_facts_free(struct runtime_facts *facts);

/* The id for a RECORD_RUNTIME_FRAME or RECORD_RUNTIME_GAP whose own is 0. */
u32 runtime_facts_number(struct runtime_facts *facts, struct record *record);
/* Takes a RECORD_JIT_SYMBOL or RECORD_JIT_CODE of the process that had its PID at @alive_ns. */
void runtime_facts_add(struct runtime_facts *facts, const struct record *record, u64 alive_ns);
/* The bytes of code that it has been given, less those that the capture has let go. */
u64 runtime_facts_code_size(const struct runtime_facts *facts);
void runtime_facts_note_freed_code(struct runtime_facts *facts, u64 size);

/* Emits the records so far, but for those whose process @timeline may not have by @settled_ns. */
void runtime_facts_release(struct runtime_facts *facts, const struct timeline *timeline,
			   u64 settled_ns, record_emitter *emit, void *context);
