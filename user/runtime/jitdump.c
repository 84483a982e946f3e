// SPDX-License-Identifier: GPL-2.0-only
/* Parses the binary records in which a JIT says when it loaded or moved each function, and its
 * lines. */
#include "base/clock.h"
#include "base/file.h"
#include "capture/types/jit_lines.h"
#include "runtime/jit_log.h"
#include "runtime/runtime.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_ARCH_TIMESTAMP 1
#define NAME_MAX_SIZE 1024
#define LOADS_LIMIT (1U << 18)
#define LINES_PER_BYTE 4
#define LINES_MAX_SIZE (4 * MIB)
/* In place of a file's name: that of the line before. */
#define SAME_FILE 0xff
#define SPOILT_SIZE 16

enum {
	JIT_CODE_LOAD,
	JIT_CODE_MOVE,
	JIT_CODE_DEBUG_INFO,
};

struct jitdump_header {
	u32 magic;
	u32 version;
	u32 size;
	u32 elf_machine;
	u32 padding;
	u32 pid;
	u64 time;
	u64 flags;
};

/* The start of a record. The name of loaded code follows, and then the code. */
struct jitdump_record {
	u32 type;
	u32 size;
	u64 time;
	u32 pid;
	u32 tid;
	u64 vma;
	union {
		struct {
			u64 addr;
			u64 size;
			u64 index;
			char name[NAME_MAX_SIZE + 1];
		} load;
		struct {
			u64 old_addr;
			u64 addr;
			u64 size;
			u64 index;
		} move;
	};
};

#define RECORD_MIN_SIZE offsetof(struct jitdump_record, pid)

static bool header_read(struct jit_log *log)
{
	struct jitdump_header header;

	if (!file_read_at(log->fd, &header, sizeof(header), 0))
		return false;
	log->is_broken = header.magic != JITDUMP_MAGIC || header.size < sizeof(header);
	log->is_monotonic = !(header.flags & JITDUMP_ARCH_TIMESTAMP);
	log->offset = header.size;
	return !log->is_broken;
}

/* False unless the fields of the record at @offset have all been written. */
static bool record_read(const struct jit_log *log, u64 offset, struct jitdump_record *record)
{
	ssize_t got;

	*record = (struct jitdump_record){};
	got = pread(log->fd, record, offsetof(struct jitdump_record, load.name) + NAME_MAX_SIZE,
		    (off_t)offset);
	return got >= (ssize_t)RECORD_MIN_SIZE &&
	       (size_t)got >= MIN(record->size,
				  offsetof(struct jitdump_record, load.name) + NAME_MAX_SIZE);
}

/* The format leaves the clock open. A time that cannot be CLOCK_MONOTONIC's is not trusted. */
static void symbol_emit(const struct jit_log *log, struct record_jit_symbol symbol,
			const struct jit_growth *growth)
{
	if (log->is_monotonic && symbol.time_ns >= log->birth_ns &&
	    symbol.time_ns <= monotonic_ns()) {
		symbol.flags = JIT_TIME_IS_EXACT;
	} else {
		symbol.time_ns = growth->latest_ns;
		symbol.uncertainty_ns = growth->latest_ns - growth->earliest_ns;
	}
	log->emit(log->context, &symbol);
}

/* The lines of one load. */
struct line_entries {
	struct cursor rest;
	u64 left;
	u64 base_addr; /* of the code's first byte, as the entries have it */
	u64 size;
	const char *own_file; /* that the code's name has, or NULL */
};

static bool is_entry(const struct line_entries *entries, struct cursor at)
{
	return cursor_u64(&at) - entries->base_addr <= entries->size && !at.failed;
}

/*
 * V8 11 writes a file's name from memory that it has freed, so the name's length is right but its
 * start holds two pointers, and with them NULs. Returns such a name with all its bytes.
 */
static struct cursor file_take(struct line_entries *entries)
{
	struct cursor file = entries->rest;

	/* Only padding follows the last name, so there its length is a guess. */
	if (entries->own_file && !entries->left &&
	    strnlen((const char *)file.at, cursor_left(&file)) < sizeof(u64))
		return cursor_split(&file, strlen(entries->own_file));
	do
		cursor_string(&entries->rest);
	while (entries->own_file && entries->left && !entries->rest.failed &&
	       !is_entry(entries, entries->rest));
	return cursor_split(&file, cursor_left(&file) - cursor_left(&entries->rest) - 1);
}

/* The name of @file; "" if it is spoilt, and what is left of it does not show it to be the own. */
static const char *file_name(const struct line_entries *entries, struct cursor file)
{
	size_t size = cursor_left(&file), own_size = strlen(entries->own_file ?: "");
	size_t kept = MIN(size - MIN(size, SPOILT_SIZE), own_size);
	const char *name = (const char *)file.at;

	if (file.failed)
		return "";
	if (!entries->own_file)
		return name;
	if (size >= sizeof(u64) && !memchr(name, 0, size))
		return name;
	/* A URL is longer than its path. */
	if ((size == own_size || size == own_size + strlen("file://")) &&
	    !memcmp(name + size - kept, entries->own_file + own_size - kept, kept))
		return entries->own_file;
	return "";
}

/* Each entry says from which address on the code is at a line. */
static void entries_add(struct jit_lines_writer *writer, struct line_entries *entries)
{
	struct jit_line line = { "", "" };
	u32 count = 0;

	for (entries->left = cursor_u64(&entries->rest); entries->left--;) {
		u64 offset = cursor_u64(&entries->rest) - entries->base_addr;
		u32 number = cursor_u32(&entries->rest);
		struct cursor file;

		cursor_u32(&entries->rest);
		file = file_take(entries);
		if (entries->rest.failed || offset >= entries->size)
			break;
		jit_lines_add(writer, (u32)offset, &line, count);
		if (cursor_left(&file) != 1 || *file.at != SAME_FILE)
			line.file = file_name(entries, file);
		line.line = number;
		count = !!*line.file;
	}
	jit_lines_add(writer, (u32)MIN(entries->size, UINT32_MAX), &line, count);
}

/* The table for the code that @load has loaded, from the record at @offset; or NULL. */
static GBytes *lines_read(struct jit_log *log, u64 offset, const struct jitdump_record *load)
{
	g_autofree u8 *bytes = NULL;
	struct jit_lines_writer *writer;
	struct logged_name name;
	struct cursor record, first;
	u32 head[2], line_offset;

	if (!offset || !file_read_at(log->fd, head, sizeof(head), offset) ||
	    head[1] > LINES_MAX_SIZE)
		return NULL;
	/* Each move names its lines anew, so a small file could ask for any amount of work. */
	if (log->lines_size > LINES_PER_BYTE * log->offset)
		return NULL;
	log->lines_size += head[1];
	bytes = g_malloc(head[1]);
	if (!file_read_at(log->fd, bytes, head[1], offset))
		return NULL;
	record = cursor_over(bytes, head[1]);
	cursor_take(&record, RECORD_MIN_SIZE);
	if (cursor_u64(&record) != load->load.addr)
		return NULL;
	line_offset = runtimes[logged_name_parse(load->load.name, &name)]->line_offset;
	/* LLVM shifts them too. A function's first line starts with it, so that gives the habit
	 * away. */
	first = record;
	cursor_u64(&first);
	if (cursor_u64(&first) == load->load.addr + PERF_CODE_OFFSET)
		line_offset = PERF_CODE_OFFSET;
	writer = jit_lines_writer_new();
	if (!name.has_false_lines)
		entries_add(writer,
			    &(struct line_entries){ record, 0, load->load.addr + line_offset,
						    load->load.size, name.file });
	logged_name_deinit(&name);
	return jit_lines_finish(writer);
}

static void load_note(struct jit_log *log, u64 index)
{
	if (log->loads.count == LOADS_LIMIT) {
		table_clear(&log->loads);
		table_clear(&log->lines);
	}
	table_put(&log->loads, index, log->offset);
	if (log->lines_offset)
		table_put(&log->lines, index, log->lines_offset);
	log->lines_offset = 0;
}

static void record_apply(struct jit_log *log, const struct jitdump_record *record,
			 const struct jit_growth *growth)
{
	struct record_jit_symbol symbol = { .time_ns = monotonic_from_program(record->time) };
	const struct jitdump_record *load = record;
	g_autoptr(GBytes) lines = NULL;
	struct jitdump_record loaded;

	if (record->type == JIT_CODE_LOAD) {
		load_note(log, record->load.index);
		symbol.addr = record->load.addr;
		symbol.size = record->load.size;
	} else if (record->type == JIT_CODE_MOVE) {
		u64 offset = table_get(&log->loads, record->move.index);

		if (!offset || !record_read(log, offset, &loaded))
			return;
		load = &loaded;
		symbol.addr = record->move.addr;
		symbol.size = record->move.size;
	} else {
		if (record->type == JIT_CODE_DEBUG_INFO)
			log->lines_offset = log->offset;
		return;
	}
	symbol.name = load->load.name;
	lines = lines_read(log, table_get(&log->lines, load->load.index), load);
	if (lines)
		symbol.lines.bytes = g_bytes_get_data(lines, &symbol.lines.size);
	symbol_emit(log, symbol, growth);
}

static bool jitdump_read(struct jit_log *log, const struct jit_growth *growth)
{
	struct jitdump_record record;

	if (!log->offset && !header_read(log))
		return false;
	while (log->offset < growth->size) {
		if (!record_read(log, log->offset, &record))
			return false;
		log->is_broken = record.size < RECORD_MIN_SIZE;
		if (log->is_broken)
			return false;
		record_apply(log, &record, growth);
		log->offset += record.size;
	}
	return !growth->is_all;
}

const struct jit_format jitdump_format = { "jit-", ".dump", .read = jitdump_read };
