// SPDX-License-Identifier: GPL-2.0-only
/* Parses the lines of a perf map, in which a JIT lists its functions without times. */
#include <string.h>

#include "base/file.h"
#include "runtime/jit_log.h"

#define NAME_MAX_SIZE 1024

static bool number_take(char **text, u64 *number)
{
	char *start = *text;

	*number = g_ascii_strtoull(start, text, 16);
	return *text > start && g_ascii_isspace(**text);
}

/* "ADDRESS SIZE NAME", in hex. A line has no time, so it gets the span in which it was written. */
static void line_read(const struct jit_log *log, char *line, u64 earliest_ns, u64 latest_ns)
{
	struct record_jit_symbol symbol = { .time_ns = latest_ns,
					    .uncertainty_ns = latest_ns - earliest_ns };

	if (!number_take(&line, &symbol.addr) || !number_take(&line, &symbol.size))
		return;
	symbol.name = g_strstrip(line);
	line[strnlen(line, NAME_MAX_SIZE)] = '\0';
	log->emit(log->context, &symbol);
}

static bool tail_read(const struct jit_log *log, u8 tail[static sizeof(log->tail)])
{
	size_t size = MIN(log->offset, sizeof(log->tail));

	memset(tail, 0, sizeof(log->tail));
	return file_read_at(log->fd, tail, size, log->offset - size);
}

/* Java writes its whole map anew on request. */
static bool was_rewritten(const struct jit_log *log)
{
	u8 tail[sizeof(log->tail)];

	return log->offset && (!tail_read(log, tail) || memcmp(tail, log->tail, sizeof(tail)) != 0);
}

/* Returns the size of the whole lines. */
static size_t lines_read(const struct jit_log *log, char *text, size_t size,
			 const struct jit_growth *growth)
{
	char *line = text;

	for (char *end; (end = memchr(line, '\n', (size_t)(text + size - line))); line = end + 1) {
		bool is_last = growth->is_all && end + 1 == text + size;

		*end = '\0';
		line_read(log, line, is_last ? growth->last_earliest_ns : growth->earliest_ns,
			  growth->latest_ns);
	}
	return (size_t)(line - text);
}

static bool perf_map_read(struct jit_log *log, const struct jit_growth *growth)
{
	g_autofree char *text = NULL;
	size_t size, used;

	if (was_rewritten(log)) {
		log->offset = log->seen_unix_ns = 0;
		log->checked_ns = growth->earliest_ns;
		return true;
	}
	size = MAX(growth->size, log->offset) - log->offset;
	text = g_malloc(size + 1);
	if (!file_read_at(log->fd, text, size, log->offset))
		return false;
	used = lines_read(log, text, size, growth);
	log->is_broken = !used && !growth->is_all;
	log->offset += used;
	tail_read(log, log->tail);
	return !growth->is_all;
}

const struct jit_format perf_map_format = { "perf-", ".map", .read = perf_map_read };
