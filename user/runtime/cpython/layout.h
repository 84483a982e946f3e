/* SPDX-License-Identifier: GPL-2.0-only */
/* Where each version of CPython keeps its threads, frames and code objects, with 64-bit words. */
#pragma once

#include "base/cursor.h"

#define CPYTHON_OLDEST_MINOR 9
#define CPYTHON_NEWEST_MINOR 14

/* The same in all those versions. */
#define OBJECT_TYPE 8
#define OBJECT_LENGTH 16 /* of bytes and strings */
#define TYPE_OBJECT_SIZE 32
#define BYTES_DATA 32
#define STRING_STATE 32
#define STRING_KIND_SHIFT 2 /* in the state: the bytes of a character */
#define STRING_KIND_MASK 7
#define STRING_IS_COMPACT 0x20
#define STRING_IS_ASCII 0x40
#define STRING_HASH 24
#define OWNED_BY_THREAD 0
#define OWNED_BY_GENERATOR 1
#define GENERATOR_STATE (-5) /* from its frame; 0 while it runs */
#define THREAD_NEXT 8
#define THREAD_INTERPRETER 16

/* What ties Python frames to the call of the evaluation loop that runs them. */
enum cpython_anchors {
	ANCHORS_NONE,	      /* each frame has a call of its own */
	ANCHORS_EACH_FRAME,   /* the same, and each call has a "cframe" on the C stack */
	ANCHORS_CFRAMES,      /* a call runs several, and its cframe points to the innermost */
	ANCHORS_ENTRY_FRAMES, /* they follow a frame that is on the C stack; 3.12 has cframes too */
};

/* Most are offsets. One that a version lacks is 0, except for a link to the next in a list. */
struct cpython_layout {
	u8 minor;
	u8 anchors; /* enum cpython_anchors */

	u32 runtime_interpreters;
	u32 interpreter_next;
	u32 interpreter_threads;

	u32 thread_id;
	u32 thread_frame;
	u32 thread_cframe;
	u32 thread_data_top; /* of the stack that frames are taken from; its limit follows */
	u32 cframe_frame;
	u32 cframe_previous;

	u32 frame_previous;
	u32 frame_code;
	u32 frame_instruction; /* an index up to 3.10, and then a pointer */
	u32 frame_state;       /* up to 3.10 whether it runs, and then who owns it */
	u32 frame_is_entry;    /* whether it is the first of its call of the loop */
	u32 frame_head_size;   /* unless its code has counted that in */
	u8 running_state;
	u8 entry_state; /* and any higher one */
	u8 code_tag_mask;

	u32 code_size; /* up to its instructions, where it holds them */
	u32 code_name;
	u32 code_qualified_name;
	u32 code_file;
	u32 code_lines;
	u32 code_first_line;
	u32 code_first_traceable;
	u32 code_version;
	u32 code_frame_words[2]; /* these add up to the size of its frames */

	u32 ascii_data;
	u32 compact_data;
};

/*
 * @runtime is the start of _PyRuntime, where versions from 3.13 on describe themselves. False for
 * a version or a build that is not known.
 */
bool cpython_layout_find(u32 minor, struct cursor runtime, struct cpython_layout *layout);
