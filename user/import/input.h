/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads a file or a pipe through a window that is wide enough for any of perf's records. */
#pragma once

#include "base/cursor.h"

#define INPUT_SIZE MIB

struct input {
	int fd;
	int errnum;
	u64 offset; /* in the stream, of the first byte that was not taken */
	u64 left;   /* bytes that may still be read from @fd */
	u8 *bytes;
	size_t start;
	size_t end;
};

/* Reads from @fd's offset. With an @fd of -1, the owner adds at @end after input_make_room(). */
void input_init(struct input *input, int fd);
void input_deinit(struct input *input);

typedef struct input Input;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_deinit)

/* For a regular file: drops the buffer, and goes on with @size bytes at @offset. */
void input_seek(struct input *input, u64 offset, u64 size);
void input_make_room(struct input *input);
/* The buffered bytes: at least @size, unless the stream ends. Valid until the next call. */
struct cursor input_peek(struct input *input, size_t size);
/* False if the stream ends first. */
bool input_skip(struct input *input, u64 size);
