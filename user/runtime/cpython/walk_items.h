/* SPDX-License-Identifier: GPL-2.0-only */
/* The items that CPython's walk appends to a sample: how it makes them, and how they are read. */
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/walk_program.h"

#define CPYTHON_MAX_STRING_SIZE (4 * KIB)
#define CPYTHON_MAX_LINES_SIZE (32 * KIB)

enum cpython_item_kind {
	ITEM_FRAME,	  /* the innermost comes first; the value is the key of its code */
	ITEM_CODE,	  /* what a key stands for, before its first frame in a ring */
	ITEM_THREAD,	  /* the interpreter knows this thread */
	ITEM_ANCHOR,	  /* an address in the C frame of a call of the evaluation loop */
	ITEM_SUSPENDED,	  /* a generator that is among the frames, but does not run */
	ITEM_MISSED_CODE, /* the address of one that is out of reach, which is also its key */
	ITEM_BROKEN,	  /* the last item: something was not what it should be */
};

/* From its head on. It may be cut, and is empty if it was out of reach. */
struct cpython_object_copy {
	struct cursor bytes;
	u64 missed_addr; /* where it is, in that case */
};

struct cpython_code_copy {
	u64 addr;
	u32 first_line;
	u32 first_traceable;
	struct cpython_object_copy name;
	struct cpython_object_copy file;
	struct cpython_object_copy lines;
};

struct cpython_item {
	u32 kind;
	u32 instruction; /* or the lower half of its address; of an anchor, that of a second one */
	u64 value;
};

struct cpython_assembly;

/* Each adds the instructions that append an item. */
void cpython_item_emit(struct cpython_assembly *as, enum cpython_item_kind kind,
		       struct walk_operand value);
/* For the frame in its register, and before that for its code if that is new. */
void cpython_frame_emit(struct cpython_assembly *as);
/* @other is a second address that has to be in the same C frame. */
void cpython_anchor_emit(struct cpython_assembly *as, struct walk_register anchor,
			 struct walk_register other);

/* Reads what follows an ITEM_CODE. */
void cpython_code_copy_read(struct cursor *output, struct cpython_code_copy *copy);

/* False at the end of @output. Sets @copy for an ITEM_CODE. */
static inline bool cpython_item_read(struct cursor *output, struct cpython_item *item,
				     struct cpython_code_copy *copy)
{
	item->instruction = cursor_u32(output);
	item->kind = cursor_u32(output);
	item->value = cursor_u64(output);
	if (item->kind == ITEM_CODE)
		cpython_code_copy_read(output, copy);
	return !output->failed;
}
