// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <unistd.h>

#include "import/input.h"

void input_init(struct input *input, int fd)
{
	*input = (struct input){
		.fd = fd,
		.left = fd < 0 ? 0 : UINT64_MAX,
		.bytes = g_malloc(INPUT_SIZE),
	};
}

void input_deinit(struct input *input)
{
	g_free(input->bytes);
}

void input_seek(struct input *input, u64 offset, u64 size)
{
	input->start = input->end = 0;
	input->offset = offset;
	input->left = lseek(input->fd, (off_t)offset, SEEK_SET) < 0 ? 0 : size;
}

void input_make_room(struct input *input)
{
	input->end -= input->start;
	memmove(input->bytes, input->bytes + input->start, input->end);
	input->start = 0;
}

static void input_read(struct input *input)
{
	size_t room = MIN(INPUT_SIZE - input->end, input->left);
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, input->bytes + input->end, room));

	if (got <= 0) {
		input->errnum = got ? errno : 0;
		input->left = 0;
		return;
	}
	input->end += (size_t)got;
	input->left -= (u64)got;
}

struct cursor input_peek(struct input *input, size_t size)
{
	while (input->end - input->start < size && input->left) {
		input_make_room(input);
		input_read(input);
	}
	return cursor_over(input->bytes + input->start, input->end - input->start);
}

bool input_skip(struct input *input, u64 size)
{
	while (size) {
		struct cursor bytes = input_peek(input, 1);
		size_t step = MIN(size, cursor_left(&bytes));

		if (!step)
			return false;
		input->start += step;
		input->offset += step;
		size -= step;
	}
	return true;
}
