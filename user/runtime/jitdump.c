// SPDX-License-Identifier: GPL-2.0-only
/* Parses the binary records in which a JIT says when it loaded or moved each function. */
#include "base/clock.h"
#include "base/file.h"
#include "runtime/jit_log.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_ARCH_TIMESTAMP 1
#define NAME_MAX_SIZE 1024
#define LOADS_LIMIT (1U << 18)

enum {
	JIT_CODE_LOAD,
	JIT_CODE_MOVE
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

static void record_apply(struct jit_log *log, const struct jitdump_record *record,
			 const struct jit_growth *growth)
{
	struct record_jit_symbol symbol = { .time_ns = monotonic_from_program(record->time) };
	struct jitdump_record loaded;
	u64 offset;

	if (record->type == JIT_CODE_LOAD) {
		if (log->loads.count == LOADS_LIMIT)
			table_clear(&log->loads);
		table_put(&log->loads, record->load.index, log->offset);
		symbol.addr = record->load.addr;
		symbol.size = record->load.size;
		symbol.name = record->load.name;
	} else if (record->type == JIT_CODE_MOVE) {
		offset = table_get(&log->loads, record->move.index);
		symbol.addr = record->move.addr;
		symbol.size = record->move.size;
		symbol.name = offset && record_read(log, offset, &loaded) ? loaded.load.name : NULL;
	}
	if (symbol.name)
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

const struct jit_format jitdump_format = { "jit-", ".dump", .has_times = true,
					   .read = jitdump_read };
