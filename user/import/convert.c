// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "import/convert.h"
#include "import/translate.h"

/* Compressed data may expand to FREE_EXPANSION plus MAX_RATIO times its size. */
#define FREE_EXPANSION (64 * MIB)
#define MAX_RATIO 4096
#define SWAPPED_MAGIC "2ELIFREP"
#define FIRST_MAGIC "PERFFILE"
#define PROGRESS_STEP (4 * MIB)

struct converter {
	const struct conversion *conversion;
	struct translation *translation;
	ZSTD_DStream *zstd;
	struct input expanded;
	u64 compressed_size;
	u64 expanded_size;
	u64 size;
	u64 told_size;
	char *flaw; /* the first reason for which records ended early */
};

static bool starts_with(struct cursor bytes, const char *magic)
{
	const u8 *start = cursor_take(&bytes, PERF_DATA_MAGIC_SIZE);

	return start && !memcmp(start, magic, PERF_DATA_MAGIC_SIZE);
}

enum perf_form perf_form_of(struct input *input)
{
	struct cursor bytes = input_peek(input, PERF_DATA_STREAM_HEADER_SIZE);

	if (starts_with(bytes, SWAPPED_MAGIC) || starts_with(bytes, FIRST_MAGIC))
		return PERF_FORM_STREAM; /* so that it is refused without being copied first */
	if (!starts_with(bytes, PERF_DATA_MAGIC))
		return PERF_FORM_NONE;
	cursor_take(&bytes, PERF_DATA_MAGIC_SIZE);
	return cursor_u64(&bytes) == PERF_DATA_STREAM_HEADER_SIZE ? PERF_FORM_STREAM :
								    PERF_FORM_FILE;
}

static void flaw_set(struct converter *converter, const char *what, const struct input *input)
{
	if (!converter->flaw)
		converter->flaw = g_strdup_printf("%s at byte %" PRIu64, what, input->offset);
}

enum found {
	FOUND_RECORD,
	FOUND_END,
	FOUND_CUT,
	FOUND_DAMAGE,
};

/* The record is valid until @input is used again. */
static enum found record_next(struct input *input, struct perf_record *record)
{
	struct cursor bytes = input_peek(input, sizeof(struct perf_event_header));
	size_t at_hand = cursor_left(&bytes);
	u16 size = (u16)(cursor_u64(&bytes) >> 48);

	if (bytes.failed)
		return at_hand ? FOUND_CUT : FOUND_END;
	if (size < sizeof(struct perf_event_header))
		return FOUND_DAMAGE;
	bytes = input_peek(input, size);
	*record = perf_record_take(&bytes);
	if (bytes.failed)
		return FOUND_CUT;
	input_skip(input, size);
	return FOUND_RECORD;
}

/* The compressed records of a file form one zstd stream; a record inside may span two of them. */
static bool compressed_take(struct converter *converter, struct cursor packed, bool *is_damaged,
			    GError **error)
{
	struct input *expanded = &converter->expanded;
	ZSTD_inBuffer in = { packed.at, cursor_left(&packed) };
	ZSTD_outBuffer out = { expanded->bytes, INPUT_SIZE };
	struct perf_record record;
	enum found found;

	converter->compressed_size += in.size;
	do {
		input_make_room(expanded);
		out.pos = expanded->end;
		*is_damaged = ZSTD_isError(ZSTD_decompressStream(converter->zstd, &out, &in));
		converter->expanded_size += out.pos - expanded->end;
		expanded->end = out.pos;
		if (converter->expanded_size >
		    FREE_EXPANSION + MAX_RATIO * converter->compressed_size)
			return fail(
				error,
				"its compressed data grows more than %d-fold; if it is genuine, unpack it with 'perf inject'",
				MAX_RATIO);
		while ((found = record_next(expanded, &record)) == FOUND_RECORD)
			if (!translation_take(converter->translation, record, error))
				return false;
		*is_damaged |= found == FOUND_DAMAGE;
	} while (!*is_damaged && (in.pos < in.size || out.pos == out.size));
	return true;
}

static bool record_take(struct converter *converter, struct input *input, struct perf_record record,
			bool *is_damaged, GError **error)
{
	switch (record.type) {
	case PERF_DATA_COMPRESSED_PADDED:
		record.body = cursor_split(&record.body, cursor_u64(&record.body));
		G_GNUC_FALLTHROUGH;
	case PERF_DATA_COMPRESSED:
		return compressed_take(converter, record.body, is_damaged, error);
	case PERF_DATA_TRACING:
		/* The descriptions of tracepoints follow the record. */
		*is_damaged = !input_skip(input, cursor_u32(&record.body));
		return true;
	default:
		return translation_take(converter->translation, record, error);
	}
}

static bool progress_tell(struct converter *converter, const struct input *input, GError **error)
{
	const struct conversion *conversion = converter->conversion;
	u64 size = converter->size + input->offset;

	if (size + converter->expanded_size < converter->told_size + PROGRESS_STEP)
		return true;
	converter->told_size = size + converter->expanded_size;
	return conversion->progress(conversion->context, size, error);
}

static bool records_read(struct converter *converter, struct input *input, GError **error)
{
	enum found found = FOUND_RECORD;
	struct perf_record record;
	bool is_damaged = false;

	ZSTD_initDStream(converter->zstd);
	converter->expanded.start = converter->expanded.end = 0;
	while (!is_damaged && (found = record_next(input, &record)) == FOUND_RECORD)
		if (!record_take(converter, input, record, &is_damaged, error) ||
		    !progress_tell(converter, input, error))
			return false;
	if (input->errnum)
		return fail(error, "%s", g_strerror(input->errnum));
	if (is_damaged || found == FOUND_DAMAGE)
		flaw_set(converter, "it is damaged", input);
	else if (found == FOUND_CUT || converter->expanded.start < converter->expanded.end)
		flaw_set(converter, "it is cut off", input);
	converter->size += input->offset;
	return true;
}

static bool stream_read(struct converter *converter, struct input *input, GError **error)
{
	struct cursor bytes = input_peek(input, PERF_DATA_MAGIC_SIZE);

	if (starts_with(bytes, SWAPPED_MAGIC))
		return fail(
			error,
			"it was recorded on a big-endian machine, and blip reads x86-64 and arm64; use perf");
	if (starts_with(bytes, FIRST_MAGIC))
		return fail(
			error,
			"it has perf's first format, from before Linux 3.4; record again with a newer perf");
	input_skip(input, PERF_DATA_STREAM_HEADER_SIZE);
	return records_read(converter, input, error);
}

/* With --threads, each of perf's threads writes a file of bare records. */
static bool thread_files_read(struct converter *converter, GError **error)
{
	for (u32 number = 0;; number++) {
		g_autofree char *path =
			g_strdup_printf("%s/data.%u", converter->conversion->directory, number);
		auto_close int fd = file_open_regular(path, NULL);
		int errnum = errno;
		g_auto(Input) input;

		input_init(&input, fd);
		if (fd < 0)
			return errnum == ENOENT || fail_errno(error, errnum, "%s", path);
		if (!records_read(converter, &input, error))
			return false;
	}
}

static bool file_read(struct converter *converter, struct input *input, GError **error)
{
	struct translation *translation = converter->translation;
	const char *directory = converter->conversion->directory;
	struct perf_data_section data;

	if (!perf_info_read(&translation->info, input->fd, &data, error))
		return false;
	if (translation->info.is_of_directory && !directory)
		return fail(
			error,
			"it is one part of what 'perf record --threads' wrote; name the directory");
	/* perf fills in the size when it ends. */
	input_seek(input, data.offset, data.size ?: UINT64_MAX);
	if (!records_read(converter, input, error))
		return false;
	if (!data.size || input->offset - data.offset < data.size)
		flaw_set(converter, data.size ? "it is cut off" : "perf left it unfinished", input);
	return !directory || thread_files_read(converter, error);
}

/* When the recording ended: the file's mtime, or UINT64_MAX for a pipe, as it may still run. */
static u64 recording_unix_ns(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) ? timespec_ns(status.st_mtim) :
								UINT64_MAX;
}

bool perf_convert(struct input *input, const struct conversion *conversion, u64 *size,
		  GError **error)
{
	struct recorded_files files = { recording_unix_ns(input->fd), conversion->sysroot };
	struct translation *translation = translation_new(conversion->sink, files);
	struct converter converter = { conversion, translation, ZSTD_createDStream() };
	bool is_done;

	input_init(&converter.expanded, -1);
	is_done = (perf_form_of(input) == PERF_FORM_STREAM ? stream_read :
							     file_read)(&converter, input, error) &&
		  translation_finish(translation, converter.flaw, error);
	if (!is_done)
		g_prefix_error(error, "cannot read %s: ", conversion->name);
	*size = converter.size;
	input_deinit(&converter.expanded);
	ZSTD_freeDStream(converter.zstd);
	g_free(converter.flaw);
	translation_free(translation);
	return is_done;
}
