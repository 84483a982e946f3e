// SPDX-License-Identifier: GPL-2.0-only
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/word.h"
#include "perf/data.h"
#include "perf/record.h"

static u64 last_field_take(struct cursor *bytes, u64 is_present)
{
	if (!is_present || cursor_left(bytes) < sizeof(u64))
		return 0;
	bytes->end -= sizeof(u64);
	return word_at(bytes->end, 0);
}

struct perf_ids perf_trailer_parse(const struct perf_event_attr *attr, struct perf_record record)
{
	u64 type = attr->sample_id_all ? attr->sample_type : 0, id, time_ns, task;
	u64 identifier = last_field_take(&record.body, type & PERF_SAMPLE_IDENTIFIER);

	last_field_take(&record.body, type & PERF_SAMPLE_CPU);
	last_field_take(&record.body, type & PERF_SAMPLE_STREAM_ID);
	id = last_field_take(&record.body, type & PERF_SAMPLE_ID);
	time_ns = last_field_take(&record.body, type & PERF_SAMPLE_TIME);
	task = last_field_take(&record.body, type & PERF_SAMPLE_TID);
	return (struct perf_ids){ (u32)task, (u32)(task >> 32), time_ns,
				  type & PERF_SAMPLE_IDENTIFIER ? identifier : id };
}

static void fork_parse(struct record_task *task, struct cursor *body)
{
	task->pid = cursor_u32(body);
	task->parent_pid = cursor_u32(body);
	task->tid = cursor_u32(body);
	task->parent_tid = cursor_u32(body);
}

static void comm_parse(struct record_task *task, struct cursor *body)
{
	task->pid = cursor_u32(body);
	task->tid = cursor_u32(body);
	task->name = cursor_string(body);
}

/* A record may wrongly claim a build ID; see perf_record_without_build_id(). */
static void claim_parse(struct perf_sideband *parsed, u16 misc, struct cursor *body)
{
	u32 size_or_major = cursor_u32(body);

	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID && size_or_major <= PERF_DATA_ID_ROOM) {
		const u8 *bytes = cursor_take(body, PERF_DATA_ID_ROOM);

		parsed->record.mapping.id =
			file_id_make(FILE_ID_BUILD, bytes, bytes ? size_or_major : 0);
	} else {
		parsed->claim.device = makedev(size_or_major, cursor_u32(body));
		parsed->claim.inode = cursor_u64(body);
		parsed->claim.generation = cursor_u64(body);
	}
}

static void mmap_parse(struct perf_sideband *parsed, struct perf_record *record)
{
	struct record_mapping *mapping = &parsed->record.mapping;

	mapping->pid = (u32)cursor_u64(&record->body);
	mapping->addr = cursor_u64(&record->body);
	mapping->size = cursor_u64(&record->body);
	mapping->file_offset = cursor_u64(&record->body);
	/* The mappings that `perf inject --jit` adds state no protection. */
	parsed->is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		claim_parse(parsed, record->misc, &record->body);
		parsed->is_code |= cursor_u64(&record->body) & PROT_EXEC;
	}
	mapping->path = cursor_string(&record->body);
}

static void symbol_parse(struct perf_sideband *parsed, struct cursor *body)
{
	struct record_kernel_symbol *symbol = &parsed->record.kernel_symbol;

	symbol->addr = cursor_u64(body);
	symbol->size = cursor_u32(body);
	symbol->module = cursor_u16(body) == PERF_RECORD_KSYMBOL_TYPE_BPF ? "bpf" : "";
	parsed->is_over = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	symbol->name = cursor_string(body);
}

struct perf_sideband perf_sideband_parse(struct perf_record record, u64 time_ns)
{
	struct perf_sideband parsed;
	struct record *to = &parsed.record;

	/* An initializer need not clear more of a union than one member. */
	memset(&parsed, 0, sizeof(parsed));
	to->time_ns = time_ns;
	switch (record.type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		to->type = record.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		fork_parse(&to->task, &record.body);
		break;
	case PERF_RECORD_COMM:
		to->type = record.misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_NAME;
		comm_parse(&to->task, &record.body);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		to->type = RECORD_MAPPING;
		mmap_parse(&parsed, &record);
		break;
	case PERF_RECORD_KSYMBOL:
		to->type = RECORD_KERNEL_SYMBOL;
		symbol_parse(&parsed, &record.body);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		to->type = RECORD_LOSS;
		to->loss.until_ns = time_ns;
		to->loss.cause = record.type == PERF_RECORD_LOST ? LOSS_RING_FULL : LOSS_HARDWARE;
		parsed.id = record.type == PERF_RECORD_LOST ? cursor_u64(&record.body) : 0;
		to->loss.count = cursor_u64(&record.body);
		break;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		to->type = RECORD_THROTTLE;
		to->time_ns = cursor_u64(&record.body);
		parsed.id = cursor_u64(&record.body);
		parsed.is_over = record.type == PERF_RECORD_UNTHROTTLE;
		break;
	default:
		break;
	}
	parsed.is_cut = record.body.failed;
	return parsed;
}
