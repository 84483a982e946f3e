// SPDX-License-Identifier: GPL-2.0-only
/* Files that users name, through whole commands. An input's first byte chooses the command. */
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "capture/file/container.h"
#include "cli/commands/commands.h"
#include "cli/message.h"
#include "fuzz.h"
#include "resolve/locate/tar.h"

#define TAR_CHECKSUM_OFFSET 148
#define TAR_CHECKSUM_SIZE 8
#define TAR_MAGIC_OFFSET 257

/* @ stands for the file. */
static const struct {
	command_run *run;
	const char *line;
} commands[] = {
	{ report_command, "report @" },
	{ report_command, "report @ --by line --sort total --format json" },
	{ report_command, "report @ --tree --exclude-module lib" },
	{ report_command, "report @ --callers * --format csv" },
	{ report_command, "report @ @ --by thread --from 5ms --until 70ms" },
	{ report_command, "report @ --by task --process app" },
	{ report_command, "report @ --view metrics" },
	{ report_command, "report @ --view calls" },
	{ report_command, "report @ --view waits" },
	{ report_command, "report @ --view waits --by thread --format json" },
	{ report_command, "report @ --view concurrency" },
	{ report_command, "report @ --wall --tree" },
	{ info_command, "info @" },
	{ info_command, "info @ --format json" },
	{ annotate_command, "annotate @" },
	{ diff_command, "diff @ @" },
	{ export_command, "export @ --format folded --weights" },
	{ export_command, "export @ --format script --raw-stacks" },
	{ export_command, "export @ --format html --no-source" },
	{ export_command, "export @ --format pprof" },
	{ export_command, "export @ --format perf" },
	{ export_command, "export @ --format firefox" },
	{ export_command, "export @ --format speedscope" },
	{ export_command, "export @ --format callgrind" },
};

static void command_try(u8 choice, struct cursor contents)
{
	size_t index = choice % G_N_ELEMENTS(commands);
	auto_close int fd = file_holding(contents);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_auto(GStrv) words = g_strsplit(commands[index].line, " ", 0);
	g_autofree char **argv = g_new0(char *, g_strv_length(words) + 1);
	g_autoptr(GError) error = NULL;
	int status;

	for (int i = 0; words[i]; i++)
		argv[i] = g_str_equal(words[i], "@") ? path : words[i];
	if (!commands[index].run(argv, &status, &error))
		message_error(error);
}

/* A block as the fuzzer writes it. Its records or packed columns follow. */
struct __attribute__((packed)) bare_block {
	u8 kind;
	u8 stream;
	u8 number;
	u8 chunk;
	u64 first_ns;
	u64 last_ns;
	u16 size;
};

static void block_seal(u8 *at, u64 offset, size_t left)
{
	struct block_header header;

	memcpy(&header, at, sizeof(header));
	header.checksum = XXH3_64bits(at + sizeof(header), MIN(header.size, left - sizeof(header)));
	header.header_checksum = block_header_checksum(&header, offset);
	memcpy(at, &header, sizeof(header));
}

/* With an empty part of a zstd frame, all of the payload is plain. */
static void block_append(struct buffer *file, struct bare_block bare, struct cursor *input)
{
	u32 size = (u32)MIN(bare.size, cursor_left(input));
	struct block_header header = {
		.marker = BLOCK_MARKER,
		.first_ns = bare.first_ns,
		.last_ns = bare.last_ns,
		.kind = bare.kind,
		.stream = bare.stream,
		.number = bare.number,
		.chunk = bare.chunk,
		.size = size + sizeof(size),
		.raw_size = size,
	};
	size_t offset = buffer_size(file);

	buffer_append(file, &header, sizeof(header));
	buffer_append(file, cursor_take(input, size), size);
	buffer_append(file, &size, sizeof(size));
	block_seal(file->bytes + offset, offset, buffer_size(file) - offset);
}

static void bare_run(struct cursor input, u16 version)
{
	u8 choice = cursor_u8(&input);
	struct file_header header = { FILE_MAGIC, version, sizeof(header),
				      choice & 0x80 ? FILE_WRAPS : 0 };
	struct buffer file = {};
	struct bare_block bare;

	buffer_append(&file, &header, sizeof(header));
	while (cursor_left(&input) >= sizeof(bare)) {
		memcpy(&bare, cursor_take(&input, sizeof(bare)), sizeof(bare));
		block_append(&file, bare, &input);
	}
	command_try(choice, cursor_over(file.bytes, buffer_size(&file)));
	buffer_deinit(&file);
}

void fuzz_capture(struct cursor input)
{
	bare_run(input, FILE_VERSION);
}

void fuzz_capture_1(struct cursor input)
{
	bare_run(input, 1);
}

void capture_print_bare(const char *path)
{
	struct stat status;
	auto_close int fd = file_open_regular(path, &status);
	struct block_decompressor decompressor = {};
	struct container container;
	const struct block *last = NULL;

	if (fd < 0 || !container_init(&container, fd, 0, (u64)status.st_size, path, NULL))
		g_error("%s is no capture", path);
	array_for_each(const struct block, block, container.blocks) {
		const struct block_header *header = &block->header;
		struct bare_block bare = { (u8)header->kind,	 (u8)header->stream,
					   (u8)header->number,	 (u8)header->chunk,
					   header->first_ns,	 header->last_ns,
					   (u16)header->raw_size };
		struct cursor records;

		if ((last && block_is_copy(last, block)) ||
		    !block_read(&container, &decompressor, block, &records))
			continue;
		last = block;
		fwrite(&bare, sizeof(bare), 1, stdout);
		fwrite(records.at, bare.size, 1, stdout);
	}
	block_decompressor_deinit(&decompressor);
	container_deinit(&container);
}

/* The byte that chose the command also says whether to make the checksums right. */
static void mended_run(struct cursor input, void (*mend)(u8 *bytes, size_t size))
{
	u8 choice = cursor_u8(&input);
	size_t size = cursor_left(&input);
	g_autofree u8 *bytes = g_memdup2(input.at, size);

	if (choice < 0xc0)
		mend(bytes, size);
	command_try(choice, cursor_over(bytes, size));
}

static void blocks_mend(u8 *bytes, size_t size)
{
	for (size_t at = 0; at + sizeof(struct block_header) <= size; at++)
		if (bytes[at] == (u8)BLOCK_MARKER && !memcmp(bytes + at + 1, "BLK", 3))
			block_seal(bytes + at, at, size - at);
}

void fuzz_capture_file(struct cursor input)
{
	mended_run(input, blocks_mend);
}

static void members_mend(u8 *bytes, size_t size)
{
	for (size_t at = 0; at + TAR_BLOCK_SIZE <= size; at += TAR_BLOCK_SIZE) {
		char *field = (char *)bytes + at + TAR_CHECKSUM_OFFSET;
		u32 sum = 0;

		if (memcmp(bytes + at + TAR_MAGIC_OFFSET, "ustar", 5) != 0)
			continue;
		memset(field, ' ', TAR_CHECKSUM_SIZE);
		for (size_t i = 0; i < TAR_BLOCK_SIZE; i++)
			sum += bytes[at + i];
		g_snprintf(field, TAR_CHECKSUM_SIZE, "%07o", sum);
	}
}

void fuzz_archive(struct cursor input)
{
	mended_run(input, members_mend);
}

void fuzz_perf_data(struct cursor input)
{
	u8 choice = cursor_u8(&input);

	command_try(choice, input);
}
