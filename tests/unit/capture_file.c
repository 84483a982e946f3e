// SPDX-License-Identifier: GPL-2.0-only
/* Cuts, damage, limits and time ranges cost what they must, and no sample gets a wrong name. */
#include <stdio.h>
#include <string.h>

#include "capture/file/container.h"
#include "support/memory_capture.h"
#include "support/unit.h"

#define PID 42
#define PROGRAM_ADDR 0x400000
#define PLUGIN_ADDR 0x7f0000000000

static const struct capture_limit no_limit, least_wrap = { CAPTURE_MIN_WRAP_LIMIT, .wrap = true };

static void map(struct memory_capture *capture, u64 time_ns, u64 addr, const char *path)
{
	capture_write(capture->writer,
		      &(struct record){ RECORD_MAPPING,
					.mapping = { time_ns, PID, addr, 0x1000, .path = path } });
}

static void program_start(struct memory_capture *capture, struct capture_limit limit)
{
	memory_capture_init(capture, limit);
	capture_write(capture->writer,
		      &(struct record){ RECORD_EXEC, .task = { second_ns(0), PID, PID, "app" } });
	map(capture, second_ns(0), PROGRAM_ADDR, "/app");
}

/* Each second, the program loads another plug-in at the same address. */
static void second_record(struct memory_capture *capture, u64 second, u64 rate_hz)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((guint32)second + 1);
	g_autofree char *path = g_strdup_printf("/%" PRIu64 ".so", second);

	map(capture, second_ns(second), PLUGIN_ADDR, path);
	for (u64 i = 0; i < rate_hz; i++) {
		struct sample sample = {
			.time_ns = second_ns(second) + i * NS_PER_S / rate_hz,
			.ip = (i % 2 ? PLUGIN_ADDR : PROGRAM_ADDR) + i % 0x1000,
			.weight = g_rand_int(random),
			.pid = PID,
			.tid = PID,
		};

		capture_stream_sample(capture->stream, &sample);
	}
}

/* Returns the samples. */
static u64 program_record(struct memory_capture *capture, struct capture_limit limit, u64 seconds,
			  u64 rate_hz)
{
	u64 second;

	program_start(capture, limit);
	for (second = 0; second < seconds && !capture_writer_is_full(capture->writer); second++) {
		second_record(capture, second, rate_hz);
		memory_capture_flush(capture, second_ns(second + 1));
	}
	memory_capture_close(capture, second_ns(seconds));
	return second * rate_hz;
}

struct tally {
	u64 named;
	u64 in_gap;
	u64 gap_causes[GAP_OVERWRITTEN + 1];
	u64 first_ns;
	u64 last_ns;
	struct capture_state state;
};

static struct tally reader_tally(struct capture_reader *reader)
{
	struct tally tally = { .first_ns = UINT64_MAX };
	const struct sample *sample;
	struct sample_context context;

	while ((sample = sample_next(reader, &context))) {
		const struct mapping *mapping;
		char path[32] = "/app";

		tally.first_ns = MIN(tally.first_ns, sample->time_ns);
		tally.last_ns = MAX(tally.last_ns, sample->time_ns);
		if (context.in_gap) {
			tally.in_gap++;
			tally.gap_causes[context.gap_cause]++;
			continue;
		}
		if (sample->ip >= PLUGIN_ADDR)
			snprintf(path, sizeof(path), "/%" PRIu64 ".so",
				 (sample->time_ns - second_ns(0)) / NS_PER_S);
		assert_non_null(context.process);
		mapping = address_space_find(&context.process->space, sample->ip, sample->time_ns);
		assert_non_null(mapping);
		assert_string_equal(mapping->file->path, path);
		assert_string_equal(context.thread_name, "app");
		tally.named++;
	}
	tally.state = *capture_state(reader);
	capture_close(reader);
	return tally;
}

static struct tally bytes_tally(const void *bytes, size_t size)
{
	return reader_tally(bytes_open(bytes, size, NULL));
}

static void a_cut_file_is_readable_up_to_the_cut(void **state)
{
	g_auto(MemoryCapture) capture;
	u64 count = program_record(&capture, no_limit, 12, 20);
	struct tally tally = bytes_tally(capture.bytes->data, capture.bytes->len);
	u64 named = 0;

	assert_true(tally.state.closed);
	assert_int_equal(tally.named, count);
	for (size_t size = sizeof(struct file_header); size < capture.bytes->len; size += 7) {
		tally = bytes_tally(capture.bytes->data, size);
		assert_false(tally.state.closed);
		assert_int_equal(tally.state.damaged_blocks, 0);
		assert_in_range(tally.named, named, named + 20);
		assert_in_range(tally.in_gap, 0, 20);
		assert_int_equal(tally.gap_causes[GAP_UNWRITTEN], tally.in_gap);
		named = tally.named;
	}
	assert_int_equal(named, count);
}

static void a_damaged_byte_costs_one_chunk_at_most(void **state)
{
	g_auto(MemoryCapture) capture;
	u64 count = program_record(&capture, no_limit, 25, 8);
	u64 costly = 0;

	for (size_t at = sizeof(struct file_header); at < capture.bytes->len; at += 13) {
		struct tally tally;

		capture.bytes->data[at] ^= 0x10;
		tally = bytes_tally(capture.bytes->data, capture.bytes->len);
		capture.bytes->data[at] ^= 0x10;
		assert_in_range(tally.state.damaged_samples, 0, 10 * 8);
		assert_int_equal(tally.named + tally.state.damaged_samples, count);
		costly += tally.state.damaged_blocks != 0;
	}
	assert_true(costly > 20);
}

/* Ruins both copies of a block, in the header or in the payload. */
static void block_ruin(GByteArray *bytes, enum block_kind kind, u32 number, size_t at)
{
	struct block block = { .offset = sizeof(struct file_header) };

	for (; block.offset + sizeof(block.header) <= bytes->len;
	     block.offset = block_end(&block)) {
		memcpy(&block.header, bytes->data + block.offset, sizeof(block.header));
		if (block.header.kind == kind && block.header.number == number)
			bytes->data[block.offset + at] ^= 1;
	}
}

static void lost_mappings_withhold_names_until_a_checkpoint(void **state)
{
	for (size_t without_index = 0; without_index < 2; without_index++) {
		g_auto(MemoryCapture) capture;
		u64 count = program_record(&capture, no_limit, 50, 20000);
		struct tally tally;

		block_ruin(capture.bytes, BLOCK_TIMELINE, 5,
			   without_index ? 0 : sizeof(struct block_header));
		tally = bytes_tally(capture.bytes->data, capture.bytes->len - without_index);
		assert_true(tally.state.damaged_blocks > 0);
		assert_int_equal(tally.named + tally.in_gap, count);
		assert_true(tally.in_gap > 0);
		assert_int_equal(tally.gap_causes[GAP_DAMAGED], tally.in_gap);
		/* The five seconds before the damage, and those after the checkpoint. */
		assert_true(tally.named > (u64)6 * 20000);
	}
}

static u64 dropped_count(const struct memory_capture *capture)
{
	return capture_stream_dropped(capture->stream) + capture_writer_dropped(capture->writer);
}

static void a_limit_is_never_exceeded(void **state)
{
	for (u64 limit = CAPTURE_MIN_LIMIT; limit < MIB; limit = limit * 3 / 2 + 1) {
		g_auto(MemoryCapture) capture;
		u64 count = program_record(&capture, (struct capture_limit){ limit }, 1000, 3000);
		struct tally tally = bytes_tally(capture.bytes->data, capture.bytes->len);

		assert_in_range(capture.bytes->len, limit * 2 / 3, limit);
		assert_true(tally.state.closed);
		assert_int_equal(tally.state.damaged_blocks, 0);
		assert_int_equal(tally.named + dropped_count(&capture), count);
	}
}

/* As in a build, where the records of a second's processes outweigh its samples. */
static void a_limit_keeps_no_sample_without_its_timeline(void **state)
{
	for (u64 limit = CAPTURE_MIN_LIMIT; limit < MIB; limit = limit * 5 / 4 + 1) {
		g_autoptr(GRand) random = g_rand_new_with_seed((guint32)limit);
		g_auto(MemoryCapture) capture;
		struct tally tally;
		u64 second;

		program_start(&capture, (struct capture_limit){ limit });
		for (second = 0; !capture_writer_is_full(capture.writer); second++) {
			second_record(&capture, second, 300);
			for (u64 i = 0; i < limit / 64; i++)
				map(&capture, second_ns(second), (u64)g_rand_int(random) << 24,
				    "/library.so");
			memory_capture_flush(&capture, second_ns(second + 1));
		}
		memory_capture_close(&capture, second_ns(second));
		tally = bytes_tally(capture.bytes->data, capture.bytes->len);
		assert_in_range(capture.bytes->len, limit * 2 / 3, limit);
		assert_true(tally.state.closed);
		assert_int_equal(tally.state.damaged_blocks + tally.in_gap, 0);
		assert_in_range(tally.named, 300, second * 300);
		assert_int_equal(tally.named + dropped_count(&capture), second * 300);
	}
}

static void a_wrapping_file_keeps_the_newest_data_with_its_names(void **state)
{
	for (u64 seconds = 20; seconds < 300; seconds += 31) {
		g_auto(MemoryCapture) capture;
		u64 count = program_record(&capture, least_wrap, seconds, 1000);
		struct capture_reader *reader = memory_capture_open(&capture);
		struct tally tally;

		assert_string_equal(capture_facts(reader)->setup.source, "timer");
		tally = reader_tally(reader);
		assert_true(capture.bytes->len <= least_wrap.size);
		assert_true(tally.state.closed);
		assert_int_equal(tally.state.wrapped, tally.named < count);
		assert_int_equal(tally.state.damaged_blocks + tally.in_gap, 0);
		assert_int_equal(tally.last_ns, second_ns(seconds) - NS_PER_MS);
		assert_int_equal(tally.named, (tally.last_ns - tally.first_ns) / NS_PER_MS + 1);
		assert_true(tally.named >= MIN(count, 40000));
	}
}

static void samples_that_lap_the_file_spare_the_last_checkpoint(void **state)
{
	g_auto(MemoryCapture) capture;
	struct tally tally;

	program_start(&capture, least_wrap);
	second_record(&capture, 0, 1000);
	memory_capture_flush(&capture, second_ns(1));
	second_record(&capture, 1, 200000);
	tally = bytes_tally(capture.bytes->data, capture.bytes->len);
	assert_true(tally.gap_causes[GAP_UNWRITTEN] > 30000);
	assert_int_equal(tally.state.damaged_blocks, 0);

	memory_capture_close(&capture, second_ns(2));
	tally = bytes_tally(capture.bytes->data, capture.bytes->len);
	assert_true(tally.named > 30000);
	assert_int_equal(tally.state.damaged_blocks + tally.in_gap, 0);
	assert_int_equal(tally.state.first_ns, tally.first_ns);
}

static void a_checkpoint_too_large_to_keep_is_called_overwritten(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_auto(MemoryCapture) capture;
	struct tally tally;

	program_start(&capture, least_wrap);
	for (u64 i = 0; i < 20000; i++) {
		g_autofree char *path =
			g_strdup_printf("/%08x%08x", g_rand_int(random), g_rand_int(random));

		map(&capture, second_ns(0), PLUGIN_ADDR + (i + 1) * 0x1000, path);
	}
	second_record(&capture, 0, 1000);
	memory_capture_flush(&capture, second_ns(1));
	second_record(&capture, 1, 1000);
	memory_capture_close(&capture, second_ns(2));
	tally = bytes_tally(capture.bytes->data, capture.bytes->len);
	assert_int_equal(tally.gap_causes[GAP_OVERWRITTEN], 1000);
	assert_int_equal(tally.state.damaged_blocks, 0);
}

static void a_write_that_stops_over_older_data_is_no_damage(void **state)
{
	g_auto(MemoryCapture) capture;
	g_autofree u8 *torn = NULL;
	u64 tears = 0;

	program_start(&capture, least_wrap);
	for (u64 second = 0; second <= 60; second++) {
		if (second == 60)
			torn = g_memdup2(capture.bytes->data, least_wrap.size);
		second_record(&capture, second, 1000);
		memory_capture_flush(&capture, second_ns(second + 1));
	}
	for (size_t at = 0; at < least_wrap.size; at++) {
		bool differs = torn[at] != capture.bytes->data[at];
		struct tally tally;

		torn[at] = capture.bytes->data[at];
		if (!differs || at % 199)
			continue;
		tally = bytes_tally(torn, least_wrap.size);
		assert_int_equal(tally.state.damaged_blocks, 0);
		assert_int_equal(tally.gap_causes[GAP_UNWRITTEN], tally.in_gap);
		assert_true(tally.named > 30000);
		tears++;
	}
	assert_true(tears > 20);
}

static void damage_in_a_wrapping_file_is_still_damage(void **state)
{
	g_auto(MemoryCapture) capture;
	struct capture_reader *reader;
	u64 broken = 0, damaged = 0;

	program_record(&capture, least_wrap, 60, 1000);
	reader = memory_capture_open(&capture);
	assert_true(capture_is_intact(reader));
	capture_close(reader);
	for (size_t at = 4 * KIB; at < least_wrap.size; at += 16 * KIB) {
		capture.bytes->data[at] ^= 1;
		reader = memory_capture_open(&capture);
		broken += !capture_is_intact(reader);
		damaged += reader_tally(reader).state.damaged_blocks != 0;
		capture.bytes->data[at] ^= 1;
	}
	/* Of the 16 bytes, a few lie in chunks whose beginning is gone anyway. */
	assert_in_range(damaged, 13, 16);
	assert_in_range(broken, damaged, 16);
}

static void a_time_range_reads_only_its_own_chunks(void **state)
{
	g_auto(MemoryCapture) capture;
	struct capture_reader *reader;
	struct tally tally;

	program_record(&capture, no_limit, 400, 3000);
	reader = memory_capture_open(&capture);
	capture_select_time(reader, second_ns(385), second_ns(387));
	tally = reader_tally(reader);
	assert_int_equal(tally.named, 6000);
	assert_int_equal(tally.first_ns, second_ns(385));
	assert_int_equal(tally.state.damaged_blocks + tally.in_gap, 0);
	assert_in_range(tally.state.bytes_read, 1, capture.bytes->len / 30);
}

static void assert_refused(const char *bytes, size_t size, const char *cause)
{
	g_autoptr(GError) error = NULL;

	assert_null(bytes_open(bytes, size, &error));
	assert_non_null(strstr(error->message, cause));
}

static void other_files_are_refused_with_the_cause(void **state)
{
	assert_refused("", 0, "test.blip is empty");
	assert_refused("#!/bin/sh\necho hello\n", 21, "is not a blip capture");
	assert_refused(FILE_MAGIC, 5, "cut off");
	assert_refused(FILE_MAGIC "\3\0\20\0\0\0\0\0", 16, "format 3");
	assert_refused(FILE_MAGIC "\1\0\20\0\2\0\0\0", 16, "newer blip");
}

static void records_can_grow_and_shrink(void **state)
{
	/* An unknown type; a note with a further field; an event without its last fields. */
	static const char stored[] = "\37\2xy"
				     "\10\4hi\0\7"
				     "\3\4\5ab\0";
	struct cursor records = cursor_over(stored, sizeof(stored) - 1);
	struct record record;
	struct cursor fields;
	u64 type;

	fields = record_fields_take(&records, &type);
	assert_false(record_decode(type, &fields, &record));
	fields = record_fields_take(&records, &type);
	assert_true(record_decode(type, &fields, &record));
	assert_string_equal(record.note.text, "hi");
	fields = record_fields_take(&records, &type);
	assert_true(record_decode(type, &fields, &record));
	assert_int_equal(record.event.index, 5);
	assert_string_equal(record.event.name, "ab");
	assert_int_equal(record.event.period, 0);
	assert_int_equal(cursor_left(&records), 0);
}

static void a_long_time_without_new_mappings_is_no_damage(void **state)
{
	g_autoptr(CaptureReader) reader = NULL;
	g_auto(MemoryCapture) capture;
	struct sample_context context;

	memory_capture_init(&capture, no_limit);
	map(&capture, second_ns(0), PROGRAM_ADDR, "/app");
	for (u64 second = 0; second < 100; second++) {
		capture_stream_sample(
			capture.stream,
			&(struct sample){ second_ns(second) + 1, PROGRAM_ADDR, 1, PID, PID });
		memory_capture_flush(&capture, second_ns(second + 1));
	}
	memory_capture_close(&capture, second_ns(100));
	reader = memory_capture_open(&capture);
	while (sample_next(reader, &context))
		assert_false(context.in_gap);
	assert_int_equal(capture_state(reader)->damaged_blocks, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_file_is_readable_up_to_the_cut),
		cmocka_unit_test(a_damaged_byte_costs_one_chunk_at_most),
		cmocka_unit_test(lost_mappings_withhold_names_until_a_checkpoint),
		cmocka_unit_test(a_long_time_without_new_mappings_is_no_damage),
		cmocka_unit_test(a_limit_is_never_exceeded),
		cmocka_unit_test(a_limit_keeps_no_sample_without_its_timeline),
		cmocka_unit_test(a_wrapping_file_keeps_the_newest_data_with_its_names),
		cmocka_unit_test(samples_that_lap_the_file_spare_the_last_checkpoint),
		cmocka_unit_test(a_checkpoint_too_large_to_keep_is_called_overwritten),
		cmocka_unit_test(a_write_that_stops_over_older_data_is_no_damage),
		cmocka_unit_test(damage_in_a_wrapping_file_is_still_damage),
		cmocka_unit_test(a_time_range_reads_only_its_own_chunks),
		cmocka_unit_test(other_files_are_refused_with_the_cause),
		cmocka_unit_test(records_can_grow_and_shrink),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
