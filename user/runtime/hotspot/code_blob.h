/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads one block of the code cache: a compiled method, the interpreter, or stubs. */
#pragma once

#include "runtime/hotspot/reuse.h"

#define BLOB_MAX_SIZE (8 * MIB)

enum blob_kind {
	BLOB_COMPILED, /* a Java method, or the wrapper of a native one */
	BLOB_INTERPRETER,
	BLOB_ADAPTER,	/* between the interpreter's and the compilers' ways to pass arguments */
	BLOB_FRAMELESS, /* it only passes a call on, as a vtable's stubs do */
	BLOB_DEOPTIMIZER,
	BLOB_STUB,
};

/* One of the stubs in a blob, or one of the interpreter's codelets. */
struct blob_piece {
	u64 addr;
	u64 end_addr;
	char *name;
};

struct code_blob {
	struct tenure tenure;
	u64 addr; /* of its header */
	u64 code_addr;
	u64 end_addr;
	u8 *code; /* a copy, which the cache may drop while it is not in use */
	char *name;
	enum blob_kind kind;
	u32 frame_size; /* in bytes, with the return address; 0 if it has no fixed one */
	GArray *pieces; /* by address; NULL if it has none */
	bool is_dead;	/* it has been freed */
	bool is_named;	/* in the capture */

	/* Of an nmethod, which is compiled code or stands for a method of MethodHandle. */
	u64 method_addr;
	u32 compile_id;
	u8 level; /* of tiered compilation; 0 for a wrapper */
	bool is_osr;
	u64 entry_addr; /* where it starts to build its frame */
	u64 deopt_addrs[2];
	u32 original_pc_offset; /* in a deoptimized frame, of the return address that it had */
};

/* NULL unless there is a finished blob at @addr. Reads neither its code nor its pieces. */
struct code_blob *code_blob_read(struct jvm *jvm, u64 addr);
void code_blob_free(struct code_blob *blob);

bool code_blob_is_same(const struct code_blob *a, const struct code_blob *b);

/* The piece that holds @addr, or else all of the blob. */
struct blob_piece code_blob_piece(const struct code_blob *blob, u64 addr);

/* The code from @addr on; none if that is outside the blob. */
static inline struct cursor code_blob_at(const struct code_blob *blob, u64 addr)
{
	if (!blob->code || addr < blob->code_addr || addr >= blob->end_addr)
		return (struct cursor){ .failed = true };
	return cursor_over(blob->code + (addr - blob->code_addr), blob->end_addr - addr);
}

static inline bool code_blob_is_deopt(const struct code_blob *blob, u64 pc)
{
	return pc == blob->deopt_addrs[0] || pc == blob->deopt_addrs[1];
}
