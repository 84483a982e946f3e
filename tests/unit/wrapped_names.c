// SPDX-License-Identifier: GPL-2.0-only
/* A wrapping capture names its samples in generated code, however many names there have been. */
#include "resolve/runtime/jit_names.h"
#include "support/memory_capture.h"
#include "support/unit.h"

#define CODE_ADDR 0x7f0000000000
#define SLOT_SIZE 64
#define RATE_HZ 1000
#define SECONDS 100

static const struct capture_limit least_wrap = { CAPTURE_MIN_WRAP_LIMIT, .wrap = true };

/* A JIT that replaces its functions in turn, and whose process may be followed by another. */
struct jit {
	u32 slots;
	u32 compiled_hz;
	u32 lifetime_s;
	u64 code_size;
	u32 lapped_s;	    /* so many last seconds come without a checkpoint */
	u64 strangers_size; /* of the names, each second, of processes that have ended */
};

static u32 pid_at(const struct jit *jit, u64 second)
{
	return 100 + (u32)(second / jit->lifetime_s);
}

/* How often @slot has been replaced by the end of @second. */
static u64 version_at(const struct jit *jit, u64 slot, u64 second)
{
	return (second % jit->lifetime_s * jit->compiled_hz + jit->slots - 1 - slot) / jit->slots;
}

/* It compresses to some 20 bytes. */
static char *name_at(const struct jit *jit, u64 slot, u64 second)
{
	u64 key[] = { pid_at(jit, second), slot, version_at(jit, slot, second) };

	return g_compute_checksum_for_data(G_CHECKSUM_MD5, (const u8 *)key, sizeof(key));
}

static void function_compile(struct memory_capture *capture, const struct jit *jit, u64 slot,
			     u64 second)
{
	g_autofree char *name = name_at(jit, slot, second);
	u64 addr = CODE_ADDR + slot * SLOT_SIZE,
	    start_ns = second_ns(second - second % jit->lifetime_s);
	struct record_jit_symbol symbol = {
		pid_at(jit, second), second_ns(second), addr, SLOT_SIZE, name, .start_ns = start_ns
	};
	struct record_jit_code code = { symbol.pid,	start_ns, 0,
					symbol.time_ns, addr,	  { name, jit->code_size } };

	capture_write(capture->writer, &(struct record){ RECORD_JIT_SYMBOL, .jit_symbol = symbol });
	g_strreverse(name);
	if (jit->code_size)
		capture_write(capture->writer,
			      &(struct record){ RECORD_JIT_CODE, .jit_code = code });
}

static void symbol_write(struct memory_capture *capture, u32 pid, u64 time_ns, u64 slot,
			 const char *name, u32 flags)
{
	struct record_jit_symbol symbol = { pid,  time_ns, CODE_ADDR + slot * SLOT_SIZE, SLOT_SIZE,
					    name, flags,   .start_ns = second_ns(0) };

	capture_write(capture->writer, &(struct record){ RECORD_JIT_SYMBOL, .jit_symbol = symbol });
}

/* Of another process than the JIT's, and so many that they take @size in the file. */
static void strangers_write(struct memory_capture *capture, u64 second, u64 size)
{
	for (u64 slot = 0; slot < size / 20; slot++) {
		g_autofree char *name = name_at(&(struct jit){ 1, 0, 1 }, slot, second + 1);

		symbol_write(capture, 1, second_ns(second), slot, name, 0);
	}
}

static void second_record(struct memory_capture *capture, const struct jit *jit, u64 second)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((guint32)second + 1);
	u32 pid = pid_at(jit, second);
	struct record_task task = { second_ns(second), pid, pid, "jit",
				    .start_ns = second_ns(second) };
	struct record_task last = { second_ns(second), pid - 1, pid - 1 };
	bool is_new = second % jit->lifetime_s == 0;

	if (is_new) {
		capture_write(capture->writer, &(struct record){ RECORD_EXIT, .task = last });
		capture_write(capture->writer, &(struct record){ RECORD_PROCESS, .task = task });
		capture_write(capture->writer, &(struct record){ RECORD_NAME, .task = task });
	}
	for (u64 slot = 0; slot < jit->slots; slot++)
		if (is_new || version_at(jit, slot, second) != version_at(jit, slot, second - 1))
			function_compile(capture, jit, slot, second);
	strangers_write(capture, second, jit->strangers_size);
	for (u64 i = 0; i < RATE_HZ; i++) {
		struct sample sample = {
			.time_ns = second_ns(second) + i * NS_PER_S / RATE_HZ,
			.ip = CODE_ADDR + g_rand_int(random) % jit->slots * SLOT_SIZE,
			.weight = g_rand_int(random),
			.pid = pid,
			.tid = pid,
		};

		capture_stream_sample(capture->stream, &sample);
	}
}

struct tally {
	u64 named;
	u64 unnamed;
	u64 freed_code_size;
	bool has_dropped_names;
};

/* Fails on any wrong name. */
static struct tally jit_tally(struct jit jit, u64 seconds)
{
	g_auto(MemoryCapture) capture;
	struct capture_reader *reader;
	struct sample_context context;
	const struct sample *sample;
	struct jit_names *names;
	struct tally tally = {};

	memory_capture_init(&capture, least_wrap);
	for (u64 second = 0; second < seconds; second++) {
		second_record(&capture, &jit, second);
		if (second + jit.lapped_s < seconds)
			memory_capture_flush(&capture, second_ns(second + 1));
	}
	memory_capture_close(&capture, second_ns(seconds));
	tally.freed_code_size = capture_writer_take_freed_code(capture.writer);
	reader = memory_capture_open(&capture);
	names = jit_names_new(capture_facts(reader));
	tally.has_dropped_names = capture_facts(reader)->wrapping.has_dropped_names;
	while ((sample = sample_next(reader, &context))) {
		const char *name =
			jit_names_find(names, context.process, sample->ip, sample->time_ns).name;
		g_autofree char *truth = name_at(&jit, (sample->ip - CODE_ADDR) / SLOT_SIZE,
						 (sample->time_ns - second_ns(0)) / NS_PER_S);

		assert_string_equal(name ?: truth, truth);
		*(name ? &tally.named : &tally.unnamed) += 1;
	}
	assert_int_equal(capture_state(reader)->damaged_blocks, 0);
	assert_string_equal(capture_facts(reader)->setup.source, "timer");
	jit_names_free(names);
	capture_close(reader);
	return tally;
}

/* The file has room for some 32,000 samples if it holds nothing else. */
static void assert_all_named(struct jit jit)
{
	for (u64 seconds = SECONDS; seconds < SECONDS + 25; seconds += 5) {
		struct tally tally = jit_tally(jit, seconds);

		assert_int_equal(tally.unnamed + tally.has_dropped_names, 0);
		assert_in_range(tally.named, 12000, UINT64_MAX);
	}
}

static void many_names_leave_room_for_samples(void **state)
{
	assert_all_named((struct jit){ 1500, 0, UINT32_MAX });
}

static void replaced_names_make_room(void **state)
{
	assert_all_named((struct jit){ 300, 30, UINT32_MAX });
}

static void the_names_of_a_process_last_as_long_as_its_samples(void **state)
{
	for (u32 lifetime_s = 40; lifetime_s < 50; lifetime_s += 3)
		assert_all_named((struct jit){ 900, 0, lifetime_s });
}

static void names_outlast_samples_that_come_faster_than_checkpoints(void **state)
{
	assert_all_named((struct jit){ 1500, 0, UINT32_MAX, .lapped_s = 15 });
}

static void code_goes_before_any_name(void **state)
{
	struct jit jit = { 1500, 0, UINT32_MAX, 32 };

	assert_all_named(jit);
	assert_in_range(jit_tally(jit, SECONDS).freed_code_size, 1, jit.slots * jit.code_size);
}

static void too_many_names_cost_the_oldest(void **state)
{
	for (u64 seconds = SECONDS; seconds < SECONDS + 25; seconds += 5) {
		struct tally tally = jit_tally((struct jit){ 6000, 100, UINT32_MAX }, seconds);

		assert_true(tally.has_dropped_names && tally.unnamed);
		assert_in_range(tally.named, tally.unnamed / 4, UINT64_MAX);
	}
}

static void processes_that_have_ended_lose_their_names_first(void **state)
{
	struct tally tally =
		jit_tally((struct jit){ 100, 0, UINT32_MAX, .strangers_size = 20 * KIB }, SECONDS);

	assert_true(tally.has_dropped_names && tally.named);
	assert_int_equal(tally.unnamed, 0);
}

static void no_flood_of_last_names_makes_it_unreadable(void **state)
{
	for (u64 size = 180 * KIB; size < 400 * KIB; size += 20 * KIB) {
		g_auto(MemoryCapture) capture;
		struct capture_reader *reader;

		memory_capture_init(&capture, least_wrap);
		strangers_write(&capture, 0, size);
		memory_capture_close(&capture, second_ns(1));
		reader = memory_capture_open(&capture);
		assert_string_equal(capture_facts(reader)->setup.source, "timer");
		capture_close(reader);
	}
}

/* As after attaching: the dump has the true times, and the map's lines have that of their reading.
 */
static void a_line_of_a_map_does_not_outlast_its_twin_in_a_dump(void **state)
{
	const struct jit jit = { 1, 0, UINT32_MAX };
	g_auto(MemoryCapture) capture;
	struct capture_reader *reader;
	struct sample_context context;
	const struct sample *sample;
	struct jit_names *names;

	memory_capture_init(&capture, least_wrap);
	for (u64 second = 0; second < SECONDS; second++) {
		if (second == 20) {
			symbol_write(&capture, pid_at(&jit, 0), second_ns(1), 0, "old",
				     JIT_TIME_IS_EXACT);
			symbol_write(&capture, pid_at(&jit, 0), second_ns(2), 0, "new",
				     JIT_TIME_IS_EXACT);
			symbol_write(&capture, pid_at(&jit, 0), second_ns(21), 0, "old", 0);
			symbol_write(&capture, pid_at(&jit, 0), second_ns(21), 0, "new", 0);
		}
		second_record(&capture, &jit, second);
		memory_capture_flush(&capture, second_ns(second + 1));
	}
	memory_capture_close(&capture, second_ns(SECONDS));
	reader = memory_capture_open(&capture);
	array_for_each(const struct record_jit_symbol, symbol, capture_facts(reader)->jit_symbols)
		assert_true(symbol->flags & JIT_TIME_IS_EXACT || symbol->time_ns == second_ns(0));
	names = jit_names_new(capture_facts(reader));
	sample = sample_next(reader, &context);
	assert_string_equal(
		jit_names_find(names, context.process, sample->ip, sample->time_ns).name, "new");
	jit_names_free(names);
	capture_close(reader);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test(many_names_leave_room_for_samples),
		cmocka_unit_test(replaced_names_make_room),
		cmocka_unit_test(the_names_of_a_process_last_as_long_as_its_samples),
		cmocka_unit_test(names_outlast_samples_that_come_faster_than_checkpoints),
		cmocka_unit_test(code_goes_before_any_name),
		cmocka_unit_test(too_many_names_cost_the_oldest),
		cmocka_unit_test(processes_that_have_ended_lose_their_names_first),
		cmocka_unit_test(no_flood_of_last_names_makes_it_unreadable),
		cmocka_unit_test(a_line_of_a_map_does_not_outlast_its_twin_in_a_dump),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
