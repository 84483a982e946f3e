// SPDX-License-Identifier: GPL-2.0-only
/* Writes the records on standard input as the capture FILE, so that tests know its numbers. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/inode_hash.h"
#include "capture/writer.h"

/* A line is a record's type and MEMBER=VALUE words with %-escapes, from tests/harness/forge.py. */
struct request {
	struct record record;
	struct sample_stack stack;
	bool has_stack;
	u64 repeat;   /* this many samples, */
	u64 step_ns;  /* this far apart, */
	u64 ip_count; /* going round this many addresses */
	u64 stride;
	GPtrArray *owned;
	GArray *extents;
};

struct member {
	const char *name;
	size_t offset;
	size_t size; /* 0 for a string */
};

/* clang-format off */
#define OWN(name, path) { name, offsetof(struct request, path),				\
	_Generic(((struct request *)NULL)->path, const char *: 0,				\
		 default: sizeof(((struct request *)NULL)->path)) }
#define OF(member) OWN(#member, record.member)

static const struct member members[] = {
	OF(machine.elf_machine), OF(machine.cpu_count), OF(machine.host_name),
	OF(machine.kernel_release), OF(machine.cpu_model), OF(machine.blip_version),
	OF(setup.start_ns), OF(setup.start_unix_ns), OF(setup.source), OF(setup.command_line),
	OF(setup.target), OF(setup.call_graph), OF(setup.stack_size), OF(setup.blind_spots),
	OF(event.index), OF(event.name), OF(event.period), OF(event.frequency_hz), OF(event.flags),
	OF(kernel_symbol.addr), OF(kernel_symbol.size), OF(kernel_symbol.name),
	OF(kernel_symbol.module), OF(kernel_symbol.twin),
	OF(jit_symbol.pid), OF(jit_symbol.addr), OF(jit_symbol.size), OF(jit_symbol.name),
	OF(jit_symbol.start_ns), OF(jit_symbol.exec_count), OF(jit_symbol.time_ns),
	OF(jit_symbol.flags), OF(jit_symbol.runtime), OF(jit_symbol.tier),
	OF(jit_code.pid), OF(jit_code.start_ns), OF(jit_code.time_ns), OF(jit_code.addr),
	OF(runtime_frame.id), OF(runtime_frame.runtime), OF(runtime_frame.function),
	OF(runtime_frame.file), OF(runtime_frame.line), OF(runtime_frame.claimant),
	OF(runtime_gap.id), OF(runtime_gap.runtime), OF(runtime_gap.key), OF(runtime_gap.cause),
	OF(runtime_gap.remedy),
	OF(totals.event), OF(totals.cpu), OF(totals.fired), OF(totals.stored), OF(totals.lost),
	OF(totals.filtered), OF(totals.idle), OF(totals.count), OF(totals.enabled_ns),
	OF(totals.running_ns),
	OF(analysis.name), OF(analysis.view),
	OF(metric.name), OF(metric.formula), OF(metric.flags), OF(metric.obstacle),
	OF(calls.index), OF(calls.function), OF(calls.path), OF(calls.calls), OF(calls.cost_ns),
	OF(calls.flags),
	OF(steal.stolen_ns), OF(steal.all_ns), OF(steal.is_unreported),
	OF(usage.cpu_ns), OF(usage.waits), OF(usage.preemptions), OF(usage.faults),
	OF(usage.interrupt_hz), OF(usage.is_virtual),
	OF(note.text), OF(end.time_ns), OF(end.reason),
	OF(task.time_ns), OF(task.pid), OF(task.tid), OF(task.name), OF(task.parent_pid),
	OF(task.parent_tid), OF(task.start_ns),
	OF(mapping.time_ns), OF(mapping.pid), OF(mapping.addr), OF(mapping.size), OF(mapping.path),
	OF(gap.time_ns), OF(gap.until_ns), OF(pause.time_ns), OF(pause.pid), OF(pause.paused),
	OF(run.time_ns), OF(run.number),
	OF(loss.time_ns), OF(loss.until_ns), OF(loss.count), OF(loss.cause),
	OF(switches.cpu_count), OF(switches.min_wait_ns), OF(switches.blind_spots),
	OWN("sample.flags", record.interval.flags), OWN("sample.kind", record.interval.kind),
	OWN("sample.ready_ns", record.interval.ready_ns),
	OWN("sample.argument", record.interval.argument),
	OWN("sample.waker_pid", record.interval.waker_pid),
	OWN("sample.waker_tid", record.interval.waker_tid),
	OWN("sample.waker_name", record.interval.waker_name),
	OF(sample.time_ns), OF(sample.ip), OF(sample.weight), OF(sample.pid), OF(sample.tid),
	OF(sample.cpu), OF(sample.event), OF(sample.mode), OF(sample.exact),
	OWN("sample.has_stack", has_stack), OWN("sample.register_set", stack.register_set),
	OWN("sample.form", stack.form), OWN("sample.user_pc", stack.user_pc),
	OWN("sample.chain_end", stack.chain_end), OWN("sample.traits", stack.traits),
	OWN("sample.cut", stack.cut), OWN("sample.repeat", repeat), OWN("sample.step_ns", step_ns),
	OWN("sample.ip_count", ip_count), OWN("sample.stride", stride),
};
/* clang-format on */

static void *own(struct request *request, void *memory)
{
	g_ptr_array_add(request->owned, memory);
	return memory;
}

static const u64 *numbers_parse(struct request *request, char *text, u32 *count)
{
	u64 *numbers = own(request, g_new(u64, strlen(text) + 1));

	for (*count = 0; *text; text += *text == ',')
		numbers[(*count)++] = strtoull(text, &text, 0);
	return numbers;
}

static struct blob chain_parse(struct request *request, char *text)
{
	u32 count;
	const u64 *addrs = numbers_parse(request, text, &count);

	return (struct blob){ addrs, count * sizeof(*addrs) };
}

static struct blob base64_parse(struct request *request, const char *text)
{
	struct blob blob;

	blob.bytes = own(request, g_base64_decode(text, &blob.size));
	return blob;
}

/* ADDRESS:BASE64 */
static void extent_parse(struct request *request, char *text)
{
	struct stack_extent extent = { .addr = strtoull(text, &text, 0) };
	struct blob blob = base64_parse(request, text + 1);

	extent.bytes = blob.bytes;
	extent.size = (u32)blob.size;
	request->stack.extent_count = g_array_append_val(request->extents, extent)->len;
	request->stack.extents = (void *)request->extents->data;
}

static void member_set(struct request *request, const char *name, const char *value)
{
	for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
		void *field = (char *)request + members[i].offset;

		if (!g_str_equal(members[i].name, name))
			continue;
		if (members[i].size)
			memcpy(field, &(u64){ strtoull(value, NULL, 0) }, members[i].size);
		else
			*(const char **)field = value;
		return;
	}
	g_error("no member %s", name);
}

static struct file_id file_identify(const char *path)
{
	auto_close int fd = file_open_regular(path, NULL);

	return file_id_of_fd(fd);
}

static void word_parse(struct request *request, char *word)
{
	struct sample_stack *stack = &request->stack;
	const char *name = strsep(&word, "=");
	char *value = own(request, g_uri_unescape_string(word, NULL));

	if (g_str_equal(name, "sample.kernel_chain"))
		stack->kernel_chain = numbers_parse(request, value, &stack->kernel_chain_length);
	else if (g_str_equal(name, "sample.user_chain"))
		stack->user_chain = numbers_parse(request, value, &stack->user_chain_length);
	else if (g_str_equal(name, "sample.registers"))
		stack->registers = numbers_parse(request, value, &stack->register_count);
	else if (g_str_equal(name, "sample.waker_chain"))
		request->record.interval.waker_chain = chain_parse(request, value);
	else if (g_str_equal(name, "sample.extent"))
		extent_parse(request, value);
	else if (g_str_equal(name, "jit_symbol.lines"))
		request->record.jit_symbol.lines = base64_parse(request, value);
	else if (g_str_equal(name, "jit_code.bytes"))
		request->record.jit_code.bytes = base64_parse(request, value);
	else if (g_str_equal(name, "mapping.id_of"))
		request->record.mapping.id = file_identify(value);
	else
		member_set(request, name, value);
}

struct forge {
	struct capture_writer *writer;
	struct capture_stream *stream;
	struct capture_stream *intervals;
	u64 inode_hash; /* so that the capture passes for one that was recorded here */
	u64 flushed_ns;
	u64 latest_ns;
};

static void forge_flush(struct forge *forge, u64 time_ns)
{
	capture_stream_flush(forge->stream);
	capture_stream_flush(forge->intervals);
	capture_writer_flush(forge->writer, time_ns);
	forge->flushed_ns = time_ns;
}

static void samples_write(struct forge *forge, const struct request *request)
{
	struct sample sample = request->record.sample;

	for (u64 i = 0; i < request->repeat; i++, sample.time_ns += request->step_ns) {
		sample.ip = request->record.sample.ip + i % request->ip_count * request->stride;
		capture_stream_sample(forge->stream, &sample);
		forge->latest_ns = MAX(forge->latest_ns, sample.time_ns);
		if (forge->latest_ns > forge->flushed_ns + NS_PER_S)
			forge_flush(forge, forge->latest_ns);
	}
}

/* False after the end. */
static bool line_write(struct forge *forge, char *line)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct stack_extent));
	struct request request = { .repeat = 1, .ip_count = 1, .owned = owned, .extents = extents };
	struct record *record = memset(&request.record, 0, sizeof(*record));

	record->type = (enum record_type)strtoul(strsep(&line, " "), NULL, 0);
	if (record->type == RECORD_SETUP)
		record->setup.inode_hash = forge->inode_hash;
	while (line)
		word_parse(&request, strsep(&line, " "));

	if (request.has_stack)
		record->sample.stack = &request.stack; /* which is an interval's too */
	if (record->type == RECORD_SAMPLE) {
		samples_write(forge, &request);
	} else if (record->type == RECORD_SCHED_INTERVAL || record->type == RECORD_SWITCH_LOSS) {
		capture_stream_write(forge->intervals, record);
	} else if (record->type > RECORD_SAMPLE) {
		capture_stream_write(forge->stream, record);
	} else if (record->type == RECORD_END) {
		capture_stream_flush(forge->stream);
		capture_stream_flush(forge->intervals);
		capture_writer_close(forge->writer, &record->end);
		return false;
	} else {
		capture_write(forge->writer, record);
	}
	return true;
}

static void file_write(void *fd, u64 offset, GBytes *bytes)
{
	gsize size;
	const void *data = g_bytes_get_data(bytes, &size);

	if (pwrite(*(int *)fd, data, size, (off_t)offset) != (ssize_t)size)
		g_error("cannot write the capture");
	g_bytes_unref(bytes);
}

int main(int argc, char **argv)
{
	int fd = argc == 2 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
	struct capture_sink sink = { file_write, &fd };
	struct forge forge = { capture_writer_new(sink, (struct capture_limit){}) };
	g_autofree char *line = NULL;
	bool is_open = true;
	size_t size = 0;

	forge.inode_hash = inode_hash_of(fd);
	forge.stream = capture_stream_new(forge.writer, sink);
	forge.intervals = capture_stream_new_for_intervals(forge.writer, sink);
	while (is_open && getline(&line, &size, stdin) > 0)
		is_open = line_write(&forge, g_strchomp(line));
	if (is_open)
		forge_flush(&forge, forge.latest_ns);
	capture_stream_free(forge.stream);
	capture_stream_free(forge.intervals);
	capture_writer_free(forge.writer);
	return EXIT_SUCCESS;
}
