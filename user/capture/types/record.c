// SPDX-License-Identifier: GPL-2.0-only
#include "base/buffer.h"
#include "base/cursor.h"
#include "capture/types/record.h"

#define MAX_FIELDS 14

enum field_kind {
	FIELD_END,
	FIELD_U32,
	FIELD_U64,
	FIELD_STRING,
	FIELD_BLOB,
	FIELD_FILE_ID,
};

struct field {
	enum field_kind kind;
	size_t offset;
};

/* clang-format off */
#define FIELD(member) {						\
	_Generic(((struct record *)NULL)->member,		\
		 u32: FIELD_U32,				\
		 u64: FIELD_U64,				\
		 const char *: FIELD_STRING,			\
		 struct blob: FIELD_BLOB,			\
		 struct file_id: FIELD_FILE_ID),		\
	offsetof(struct record, member) }

#define TASK_FIELDS FIELD(task.time_ns), FIELD(task.pid), FIELD(task.tid), FIELD(task.name)
#define LOSS_FIELDS FIELD(loss.time_ns), FIELD(loss.until_ns), FIELD(loss.cpu), FIELD(loss.count), \
	FIELD(loss.cause)

/* The fields of each type, in their stored order. */
static const struct field record_layouts[][MAX_FIELDS] = {
	[RECORD_MACHINE] = { FIELD(machine.elf_machine), FIELD(machine.cpu_count),
		FIELD(machine.host_name), FIELD(machine.kernel_release), FIELD(machine.cpu_model),
		FIELD(machine.blip_version) },
	[RECORD_SETUP] = { FIELD(setup.start_ns), FIELD(setup.start_unix_ns), FIELD(setup.source),
		FIELD(setup.command_line), FIELD(setup.target), FIELD(setup.call_graph),
		FIELD(setup.stack_size), FIELD(setup.blind_spots), FIELD(setup.owner_uid),
		FIELD(setup.inode_hash) },
	[RECORD_EVENT] = { FIELD(event.index), FIELD(event.name), FIELD(event.config),
		FIELD(event.period), FIELD(event.frequency_hz), FIELD(event.flags) },
	[RECORD_IMAGE] = { FIELD(image.id), FIELD(image.contents) },
	[RECORD_KERNEL_SYMBOL] = { FIELD(kernel_symbol.addr), FIELD(kernel_symbol.size),
		FIELD(kernel_symbol.name), FIELD(kernel_symbol.module), FIELD(kernel_symbol.twin) },
	[RECORD_JIT_SYMBOL] = { FIELD(jit_symbol.pid), FIELD(jit_symbol.time_ns),
		FIELD(jit_symbol.addr), FIELD(jit_symbol.size), FIELD(jit_symbol.name),
		FIELD(jit_symbol.flags), FIELD(jit_symbol.uncertainty_ns),
		FIELD(jit_symbol.start_ns), FIELD(jit_symbol.exec_count), FIELD(jit_symbol.runtime),
		FIELD(jit_symbol.tier), FIELD(jit_symbol.lines), FIELD(jit_symbol.claimant) },
	[RECORD_JIT_CODE] = { FIELD(jit_code.pid), FIELD(jit_code.start_ns),
		FIELD(jit_code.exec_count), FIELD(jit_code.time_ns), FIELD(jit_code.addr),
		FIELD(jit_code.bytes) },
	[RECORD_RUNTIME_FRAME] = { FIELD(runtime_frame.id), FIELD(runtime_frame.runtime),
		FIELD(runtime_frame.function), FIELD(runtime_frame.file), FIELD(runtime_frame.line),
		FIELD(runtime_frame.tier), FIELD(runtime_frame.claimant) },
	[RECORD_RUNTIME_GAP] = { FIELD(runtime_gap.id), FIELD(runtime_gap.runtime),
		FIELD(runtime_gap.key), FIELD(runtime_gap.cause), FIELD(runtime_gap.remedy) },
	[RECORD_TOTALS] = { FIELD(totals.event), FIELD(totals.cpu), FIELD(totals.fired),
		FIELD(totals.stored), FIELD(totals.lost), FIELD(totals.filtered), FIELD(totals.idle),
		FIELD(totals.count), FIELD(totals.enabled_ns), FIELD(totals.running_ns) },
	[RECORD_NOTE] = { FIELD(note.text) },
	[RECORD_END] = { FIELD(end.time_ns), FIELD(end.reason) },
	[RECORD_ANALYSIS] = { FIELD(analysis.name), FIELD(analysis.view) },
	[RECORD_METRIC] = { FIELD(metric.name), FIELD(metric.formula), FIELD(metric.flags),
		FIELD(metric.obstacle) },
	[RECORD_CALLS] = { FIELD(calls.index), FIELD(calls.function), FIELD(calls.path),
		FIELD(calls.calls), FIELD(calls.cost_ns), FIELD(calls.flags) },
	[RECORD_SWITCHES] = { FIELD(switches.cpu_count), FIELD(switches.min_wait_ns),
		FIELD(switches.blind_spots) },
	[RECORD_STEAL] = { FIELD(steal.stolen_ns), FIELD(steal.all_ns), FIELD(steal.is_unreported) },
	[RECORD_ADVICE] = { FIELD(advice.topic), FIELD(advice.text) },
	[RECORD_USAGE] = { FIELD(usage.cpu_ns), FIELD(usage.waits), FIELD(usage.preemptions),
		FIELD(usage.faults), FIELD(usage.interrupt_hz), FIELD(usage.is_virtual) },
	[RECORD_WRAPPING] = { FIELD(wrapping.has_dropped_names), FIELD(wrapping.has_dropped_code) },

	[RECORD_PROCESS] = { TASK_FIELDS, FIELD(task.start_ns), FIELD(task.exec_count) },
	[RECORD_FORK] = { TASK_FIELDS, FIELD(task.parent_pid), FIELD(task.parent_tid) },
	[RECORD_EXEC] = { TASK_FIELDS },
	[RECORD_NAME] = { TASK_FIELDS },
	[RECORD_EXIT] = { TASK_FIELDS },
	[RECORD_MAPPING] = { FIELD(mapping.time_ns), FIELD(mapping.pid), FIELD(mapping.addr),
		FIELD(mapping.size), FIELD(mapping.file_offset), FIELD(mapping.path),
		FIELD(mapping.id), FIELD(mapping.id.claimant) },
	[RECORD_GAP] = { FIELD(gap.time_ns), FIELD(gap.until_ns) },
	[RECORD_PAUSE] = { FIELD(pause.time_ns), FIELD(pause.pid), FIELD(pause.paused) },
	[RECORD_SPAN_BEGIN] = { TASK_FIELDS },
	[RECORD_SPAN_END] = { TASK_FIELDS },
	[RECORD_MARK] = { TASK_FIELDS },
	[RECORD_RUN] = { FIELD(run.time_ns), FIELD(run.number) },
	[RECORD_CHECKPOINT] = { FIELD(checkpoint.time_ns), FIELD(checkpoint.count) },

	[RECORD_LOSS] = { LOSS_FIELDS },
	[RECORD_THROTTLE] = { LOSS_FIELDS },
	[RECORD_SCHED_INTERVAL] = { FIELD(interval.flags), FIELD(interval.kind),
		FIELD(interval.ready_ns), FIELD(interval.argument), FIELD(interval.waker_pid),
		FIELD(interval.waker_tid), FIELD(interval.waker_name), FIELD(interval.waker_chain) },
	[RECORD_SWITCH_LOSS] = { LOSS_FIELDS },
};
/* clang-format on */

static void *field_of(const struct record *record, const struct field *field)
{
	return (char *)record + field->offset;
}

/* What a string, with its NUL, or a blob points to; nothing for any other field. */
static struct blob field_contents(const struct record *record, const struct field *field)
{
	const char *string;

	if (field->kind == FIELD_BLOB)
		return *(struct blob *)field_of(record, field);
	if (field->kind != FIELD_STRING)
		return (struct blob){};
	string = *(const char **)field_of(record, field) ?: "";
	return (struct blob){ string, strlen(string) + 1 };
}

static void field_point(struct record *record, const struct field *field, const void *contents)
{
	if (field->kind == FIELD_BLOB)
		((struct blob *)field_of(record, field))->bytes = contents;
	else
		*(const char **)field_of(record, field) = contents;
}

static void field_encode(const struct record *record, const struct field *field, struct buffer *out)
{
	const void *value = field_of(record, field);
	struct blob contents = field_contents(record, field);

	switch (field->kind) {
	case FIELD_U32:
		buffer_varint(out, *(const u32 *)value);
		break;
	case FIELD_U64:
		buffer_varint(out, *(const u64 *)value);
		break;
	case FIELD_FILE_ID: {
		const struct file_id *id = value;

		buffer_varint(out, id->kind);
		buffer_varint(out, id->size);
		buffer_append(out, id->bytes, id->size);
		break;
	}
	case FIELD_BLOB:
		buffer_varint(out, contents.size);
		/* fall through */
	default:
		buffer_append(out, contents.bytes, contents.size);
	}
}

void record_encode(const struct record *record, struct buffer *out)
{
	u8 prefix[VARINT_MAX_SIZE];
	size_t start, size, prefix_size;

	buffer_varint(out, record->type);
	start = buffer_size(out);
	for (const struct field *field = record_layouts[record->type]; field->kind; field++)
		field_encode(record, field, out);

	size = buffer_size(out) - start;
	prefix_size = (size_t)(put_varint(prefix, size) - prefix);
	buffer_append(out, prefix, prefix_size);
	memmove(out->bytes + start + prefix_size, out->bytes + start, size);
	memcpy(out->bytes + start, prefix, prefix_size);
}

struct cursor record_fields_take(struct cursor *records, u64 *type)
{
	*type = cursor_varint(records);
	return cursor_split(records, cursor_varint(records));
}

static struct blob blob_decode(struct cursor *fields)
{
	struct cursor bytes = cursor_split(fields, cursor_varint(fields));

	return (struct blob){ bytes.at, cursor_left(&bytes) };
}

/* A field that an older writer did not store reads as zero, since the cursor yields zeros. */
static void field_decode(struct record *record, const struct field *field, struct cursor *fields)
{
	void *value = field_of(record, field);

	switch (field->kind) {
	case FIELD_U32:
		*(u32 *)value = (u32)cursor_varint(fields);
		break;
	case FIELD_U64:
		*(u64 *)value = cursor_varint(fields);
		break;
	case FIELD_FILE_ID: {
		u8 kind = (u8)cursor_varint(fields);
		struct blob bytes = blob_decode(fields);

		*(struct file_id *)value = file_id_make(kind, bytes.bytes, bytes.size);
		break;
	}
	case FIELD_BLOB:
		*(struct blob *)value = blob_decode(fields);
		break;
	default:
		*(const char **)value = cursor_string(fields);
	}
}

bool record_decode(u64 type, struct cursor *fields, struct record *record)
{
	if (type >= G_N_ELEMENTS(record_layouts) || !record_layouts[type]->kind)
		return false;
	memset(record, 0, sizeof(*record));
	record->type = type;
	for (const struct field *field = record_layouts[type]; field->kind; field++)
		field_decode(record, field, fields);
	return true;
}

void record_keep(struct record *record, GStringChunk *storage)
{
	for (const struct field *field = record_layouts[record->type]; field->kind; field++) {
		struct blob contents = field_contents(record, field);

		if (contents.size)
			field_point(record, field,
				    g_string_chunk_insert_len(storage, contents.bytes,
							      (gssize)contents.size));
	}
}

struct record *record_copy(const struct record *record)
{
	const struct field *fields = record_layouts[record->type];
	size_t size = sizeof(*record);
	struct record *copy;
	u8 *at;

	for (const struct field *field = fields; field->kind; field++)
		size += field_contents(record, field).size;
	copy = g_malloc(size);
	*copy = *record;
	at = (u8 *)(copy + 1);
	for (const struct field *field = fields; field->kind; field++) {
		struct blob contents = field_contents(record, field);

		if (!contents.size)
			continue;
		field_point(copy, field, memcpy(at, contents.bytes, contents.size));
		at += contents.size;
	}
	return copy;
}
