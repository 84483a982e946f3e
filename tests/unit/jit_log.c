// SPDX-License-Identifier: GPL-2.0-only
/* Perf maps and jitdumps give their names once, and only when a line or record is whole. */
#include <fcntl.h>
#include <unistd.h>

#include "support/unit.h"

#include "base/clock.h"
#include "capture/types/jit_lines.h"
#include "runtime/jit_log.h"

static void symbol_note(void *seen, struct record_jit_symbol *symbol)
{
	assert_true(symbol->uncertainty_ns <= symbol->time_ns && symbol->time_ns <= monotonic_ns());
	g_string_append_printf(seen, "%" PRIx64 "+%" PRIx64 " %s%s;", symbol->addr, symbol->size,
			       symbol->name, symbol->flags & JIT_TIME_IS_EXACT ? " exact" : "");
	for (u64 offset = 0; symbol->lines.size && offset < symbol->size; offset += 2) {
		struct cursor table = cursor_over(symbol->lines.bytes, symbol->lines.size);
		struct jit_line lines[JIT_MAX_INLINE_DEPTH];

		if (jit_lines_find(table, offset, lines))
			g_string_append_printf(seen, " %s:%u", lines->file, lines->line);
		else
			g_string_append(seen, " ?");
	}
}

static int log_setup(void **state)
{
	int fd = open("log", O_RDWR | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	struct jit_log log = { *state, fd, 0, symbol_note, g_string_new(NULL) };

	*state = g_memdup2(&log, sizeof(log));
	return fd < 0;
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
static const char *append(struct jit_log *log, const void *bytes, size_t size)
{
	GString *seen = g_string_truncate(log->context, 0);

	assert_int_equal(write(log->fd, bytes, size), size);
	while (jit_log_read(log))
		;
	return seen->str;
}

static const char *text_append(struct jit_log *log, const char *text)
{
	return append(log, text, strlen(text));
}

static void a_map_is_read_by_whole_lines(void **state)
{
	struct jit_log *log = *state;

	assert_string_equal(text_append(log, "10 8 one\n0x20 0x8  two words\r\n30 8 th"),
			    "10+8 one;20+8 two words;");
	assert_string_equal(text_append(log, "ree\nnoise\n40\n\n"), "30+8 three;");
	assert_int_equal(ftruncate(log->fd, 0), 0);
	assert_string_equal(text_append(log, "50 8 anew\n"), "50+8 anew;");
}

static void a_map_that_is_one_endless_line_is_given_up(void **state)
{
	struct jit_log *log = *state;

	assert_int_equal(ftruncate(log->fd, GIB), 0);
	assert_string_equal(text_append(log, "\n10 8 late\n"), "");
	assert_true(log->is_broken);
}

static void a_dump_is_read_by_whole_records(void **state)
{
	const u64 header[] = { 0x14a695444, 40, 0, 0, 0 };
	u64 load[] = { 64UL << 32, monotonic_ns(), 0, 0, 0x10, 8, 7, 'f' };
	const u64 move[] = { 64UL << 32 | 1, monotonic_ns(), 0, 0, 0x10, 0x20, 8, 7 };
	const u64 sizeless[] = { 2, 0 };
	struct jit_log *log = *state;

	assert_string_equal(append(log, header, sizeof(header)), "");
	assert_string_equal(append(log, load, 40), "");
	assert_string_equal(append(log, load + 5, 24), "10+8 f exact;");
	assert_string_equal(append(log, move, sizeof(move)), "20+8 f exact;");
	load[1] = clock_ns(CLOCK_REALTIME);
	assert_string_equal(append(log, load, sizeof(load)), "10+8 f;");
	assert_string_equal(append(log, sizeless, sizeof(sizeless)), "");
	assert_true(log->is_broken);
}

#define CODE_ADDR 0x1000
#define TEXT(text) text, sizeof(text)

/* Loads 8 bytes of code as @name, with a line for each 2 of them, numbered from 1. */
static const char *lines_append(struct jit_log *log, const char *name, u64 shift,
				const struct blob files[4])
{
	u64 head[] = { 2, 0, CODE_ADDR, 4 };
	u64 load[] = { (56 + strlen(name) + 1) << 32, 0, 0, 0, CODE_ADDR, 8, log->offset };
	g_autoptr(GByteArray) entries = g_byte_array_new();

	for (u64 i = 0; i < 4; i++) {
		g_byte_array_append(entries, (u8 *)(u64[]){ CODE_ADDR + shift + 2 * i, i + 1 }, 16);
		g_byte_array_append(entries, files[i].bytes, files[i].size);
	}
	head[0] |= (sizeof(head) + entries->len) << 32;
	append(log, head, sizeof(head));
	append(log, entries->data, entries->len);
	append(log, load, sizeof(load));
	return strchr(append(log, name, strlen(name) + 1), ';') + 1;
}

static void a_dump_has_lines_as_each_runtime_writes_them(void **state)
{
	static const struct blob plain[] = {
		{ TEXT("a.c") }, { TEXT("\xff") }, { TEXT("b.h") }, { TEXT("a.c") }
	};
	static const struct blob spoilt[] = { { TEXT("\1\2\3\0\0\0\0\0keykeyke/own.js") },
					      { TEXT("\1\2\3\0\0\0\0\0keykeyke/not.js") },
					      { TEXT("/a/whole/name.js") },
					      { TEXT("\1\2\3\0\0\0\0\0keykeyke/own.js") } };
	struct jit_log *log = *state;

	append(log, (u64[]){ 0x14a695444, 40, 0, 0, 0 }, 40);
	assert_string_equal(lines_append(log, "f", 0, plain), " a.c:1 a.c:2 b.h:3 a.c:4");
	assert_string_equal(lines_append(log, "f", 0x40, plain), " a.c:1 a.c:2 b.h:3 a.c:4");
	assert_string_equal(
		lines_append(log, "JS:*f /0123456789abcde/own.js:1:1", 0x40, spoilt),
		" /0123456789abcde/own.js:1 ? /a/whole/name.js:3 /0123456789abcde/own.js:4");
	assert_string_equal(lines_append(log, "JS:^f /0123456789abcde/own.js:1:1", 0x40, spoilt),
			    "");
}

static void a_function_that_keeps_moving_stops_repeating_its_lines(void **state)
{
	static const struct blob files[] = {
		{ TEXT("a.c") }, { TEXT("a.c") }, { TEXT("a.c") }, { TEXT("a.c") }
	};
	struct jit_log *log = *state;
	u64 move[] = { 64UL << 32 | 1, 0, 0, 0, CODE_ADDR, CODE_ADDR, 8, 40 };

	append(log, (u64[]){ 0x14a695444, 40, 0, 0, 0 }, 40);
	lines_append(log, "f", 0, files);
	assert_string_equal(append(log, move, sizeof(move)),
			    "1000+8 f exact; a.c:1 a.c:2 a.c:3 a.c:4");
	log->lines_size = GIB;
	assert_string_equal(append(log, move, sizeof(move)), "1000+8 f exact;");
}

#define log_test(name, format) \
	cmocka_unit_test_prestate_setup_teardown(name, log_setup, log_teardown, (void *)&(format))

int main(void)
{
	static const struct CMUnitTest tests[] = {
		log_test(a_map_is_read_by_whole_lines, perf_map_format),
		log_test(a_map_that_is_one_endless_line_is_given_up, perf_map_format),
		log_test(a_dump_is_read_by_whole_records, jitdump_format),
		log_test(a_function_that_keeps_moving_stops_repeating_its_lines, jitdump_format),
		log_test(a_dump_has_lines_as_each_runtime_writes_them, jitdump_format),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
