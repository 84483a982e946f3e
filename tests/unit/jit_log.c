// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <unistd.h>

#include "support/unit.h"

#include "base/clock.h"
#include "runtime/jit_log.h"

static void symbol_note(void *seen, struct record_jit_symbol *symbol)
{
	assert_true(symbol->doubt_ns <= symbol->time_ns && symbol->time_ns <= monotonic_ns());
	g_string_append_printf(seen, "%" PRIx64 "+%" PRIx64 " %s%s;", symbol->addr, symbol->size,
			       symbol->name, symbol->flags & JIT_TIME_IS_EXACT ? " exact" : "");
}

static int log_setup(void **state)
{
	struct jit_log *log = *state = g_new(struct jit_log, 1);

	*log = (struct jit_log){ open("log", O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC,
				      0600),
				 0, symbol_note, g_string_new(NULL) };
	return log->fd < 0;
}

static int log_teardown(void **state)
{
	struct jit_log *log = *state;

	g_string_free(log->context, TRUE);
	jit_log_close(log);
	g_free(log);
	return 0;
}

/* Appends to the file, and returns the symbols that this has completed. */
static const char *feed(struct jit_log *log, bool (*read_more)(struct jit_log *), const void *bytes,
			size_t size)
{
	GString *seen = g_string_truncate(log->context, 0);

	assert_int_equal(write(log->fd, bytes, size), size);
	while (read_more(log))
		;
	return seen->str;
}

static const char *map_feed(struct jit_log *log, const char *text)
{
	return feed(log, perf_map_read, text, strlen(text));
}

static void a_map_is_read_by_whole_lines(void **state)
{
	struct jit_log *log = *state;

	assert_string_equal(map_feed(log, "10 8 one\n0x20 0x8  two words\r\n30 8 th"),
			    "10+8 one;20+8 two words;");
	assert_string_equal(map_feed(log, "ree\nnoise\n40\n\n"), "30+8 three;");
	assert_int_equal(ftruncate(log->fd, 0), 0);
	assert_string_equal(map_feed(log, "50 8 anew\n"), "50+8 anew;");
}

static void a_map_that_is_one_endless_line_is_given_up(void **state)
{
	struct jit_log *log = *state;

	assert_int_equal(ftruncate(log->fd, GIB), 0);
	assert_string_equal(map_feed(log, "\n10 8 late\n"), "");
	assert_true(log->is_broken);
}

static void a_dump_is_read_by_whole_records(void **state)
{
	const u64 header[] = { 0x14a695444, 40, 0, 0, 0 };
	u64 load[] = { 64UL << 32, monotonic_ns(), 0, 0, 0x10, 8, 7, 'f' };
	const u64 move[] = { 64UL << 32 | 1, monotonic_ns(), 0, 0, 0x10, 0x20, 8, 7 };
	const u64 sizeless[] = { 2, 0 };
	struct jit_log *log = *state;

	assert_string_equal(feed(log, jitdump_read, header, sizeof(header)), "");
	assert_string_equal(feed(log, jitdump_read, load, 40), "");
	assert_string_equal(feed(log, jitdump_read, load + 5, 24), "10+8 f exact;");
	assert_string_equal(feed(log, jitdump_read, move, sizeof(move)), "20+8 f exact;");
	load[1] = clock_ns(CLOCK_REALTIME);
	assert_string_equal(feed(log, jitdump_read, load, sizeof(load)), "10+8 f;");
	assert_string_equal(feed(log, jitdump_read, sizeless, sizeof(sizeless)), "");
	assert_true(log->is_broken);
}

int main(void)
{
	static const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_map_is_read_by_whole_lines, log_setup,
						log_teardown),
		cmocka_unit_test_setup_teardown(a_map_that_is_one_endless_line_is_given_up,
						log_setup, log_teardown),
		cmocka_unit_test_setup_teardown(a_dump_is_read_by_whole_records, log_setup,
						log_teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
