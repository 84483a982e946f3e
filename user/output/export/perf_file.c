// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>

#include "base/text.h"
#include "output/export/perf_file.h"

#define MAX_TEXT_SIZE 4095
/* The largest attr without the fields that old versions of perf refuse. */
#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define UPDATE_NAME 2

void perf_file_add_text(struct perf_file *file, const char *text)
{
	size_t size = strnlen(text, MAX_TEXT_SIZE);

	buffer_append(&file->body, text, size);
	buffer_append(&file->body, &(u64){ 0 }, sizeof(u64) - size % sizeof(u64));
}

static void body_flush(struct perf_file *file)
{
	if (buffer_size(&file->body))
		fwrite_unlocked(file->body.bytes, 1, buffer_size(&file->body), file->out);
	buffer_clear(&file->body);
}

void perf_file_record(struct perf_file *file, u32 type, u16 misc)
{
	struct perf_event_header header = { type, misc,
					    (u16)(sizeof(header) + buffer_size(&file->body)) };

	fwrite_unlocked(&header, 1, sizeof(header), file->out);
	body_flush(file);
}

static void attr_add(struct perf_file *file, u32 index)
{
	const struct event_summary *event = summary_event(&file->data->summary, index);
	const struct record_event *record = &event->record;
	struct perf_event_attr attr = {
		.type = event_is_time(event) ? PERF_TYPE_SOFTWARE : PERF_TYPE_RAW,
		.size = ATTR_SIZE,
		.config = event_is_time(event) ? PERF_COUNT_SW_CPU_CLOCK : record->config,
		.sample_period = record->period ?: record->frequency_hz,
		.freq = !record->period,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
			       (file->has_chains ? PERF_SAMPLE_CALLCHAIN : 0),
		.exclude_user = !(record->flags & EVENT_IN_USER),
		.exclude_kernel = !(record->flags & EVENT_IN_KERNEL),
		.precise_ip = !!(record->flags & EVENT_IS_PRECISE),
		.sample_id_all = 1,
		.sample_max_stack = PERF_FILE_MAX_CHAIN + 1,
	};

	buffer_append(&file->body, &attr, ATTR_SIZE);
}

static void count_add(struct perf_file *file, u32 count)
{
	buffer_append(&file->body, &count, sizeof(count));
}

static void string_add(struct perf_file *file, const char *text)
{
	g_autofree char *printable = text_printable(text);

	count_add(file,
		  (u32)((strnlen(printable, MAX_TEXT_SIZE) + sizeof(u64)) & ~(sizeof(u64) - 1)));
	perf_file_add_text(file, printable);
}

static void build_ids_add(struct perf_file *file)
{
	array_for_each(const struct module, module, file->data->frames.modules) {
		const struct file_id *id = module->file_id;
		size_t start = buffer_size(&file->body);
		struct perf_event_header header = { .misc = PERF_RECORD_MISC_USER |
							    PERF_DATA_ID_HAS_SIZE };

		if (!id || id->kind != FILE_ID_BUILD || id->size > PERF_DATA_ID_ROOM)
			continue;
		perf_file_add(file, 0);
		count_add(file, UINT32_MAX);
		buffer_append(&file->body, id->bytes, PERF_DATA_ID_ROOM);
		count_add(file, id->size);
		perf_file_add_text(file, module->path);
		header.size = (u16)(buffer_size(&file->body) - start);
		memcpy(file->body.bytes + start, &header, sizeof(header));
	}
}

static void event_names_add(struct perf_file *file)
{
	struct event_range events = dataset_events(file->data);

	perf_file_add_pair(file, events.count, ATTR_SIZE);
	for (u32 i = events.first; i < events.first + events.count; i++) {
		attr_add(file, i);
		count_add(file, 1);
		string_add(file, summary_event(&file->data->summary, i)->name);
		perf_file_add(file, perf_file_event_id(i));
	}
}

/* The most CPUs of any capture, as perf refuses a sample from a higher one. 0 if one is unknown. */
static u32 cpu_count_of(const struct summary *summary)
{
	u32 count = 1;

	pointers_for_each(const struct capture_summary, capture, summary->captures) {
		if (!capture->machine.cpu_count)
			return 0;
		count = MAX(count, capture->machine.cpu_count);
	}
	return count;
}

/* Appends the data of @feature to the body. Returns false if blip has none. */
static bool feature_add(struct perf_file *file, enum perf_data_feature feature)
{
	const struct summary *summary = &file->data->summary;
	const struct capture_summary *capture = summary_capture(summary, 0);
	const char *texts[PERF_FEATURE_EVENT_NAMES + 1] = {
		[PERF_FEATURE_HOST_NAME] = capture->machine.host_name,
		[PERF_FEATURE_RELEASE] = capture->machine.kernel_release,
		[PERF_FEATURE_VERSION] = ("blip " BLIP_VERSION),
		[PERF_FEATURE_ARCH] =
			capture->machine.elf_machine == EM_AARCH64 ? "aarch64" : "x86_64",
		[PERF_FEATURE_CPU_MODEL] = capture->machine.cpu_model,
		[PERF_FEATURE_COMMAND_LINE] = capture->setup.command_line,
	};

	if (feature == PERF_FEATURE_COMMAND_LINE)
		count_add(file, 1);
	if (texts[feature])
		string_add(file, texts[feature]);
	else if (feature == PERF_FEATURE_CPU_COUNT && cpu_count_of(summary))
		perf_file_add_pair(file, cpu_count_of(summary), cpu_count_of(summary));
	else if (feature == PERF_FEATURE_BUILD_IDS && !file->is_stream)
		build_ids_add(file);
	else if (feature == PERF_FEATURE_EVENT_NAMES && !file->is_stream)
		event_names_add(file);
	else
		return false;
	return true;
}

static void stream_begin(struct perf_file *file)
{
	struct event_range events = dataset_events(file->data);

	file->header.size = PERF_DATA_STREAM_HEADER_SIZE;
	fwrite(&file->header, 1, file->header.size, file->out);
	for (u32 i = events.first; i < events.first + events.count; i++) {
		g_autofree char *name =
			text_printable(summary_event(&file->data->summary, i)->name);

		attr_add(file, i);
		perf_file_add(file, perf_file_event_id(i));
		perf_file_record(file, PERF_DATA_ATTR, 0);
		perf_file_add(file, UPDATE_NAME);
		perf_file_add(file, perf_file_event_id(i));
		perf_file_add_text(file, name);
		perf_file_record(file, PERF_DATA_EVENT_UPDATE, 0);
	}
	for (u32 feature = 0; feature <= PERF_FEATURE_EVENT_NAMES; feature++) {
		perf_file_add(file, feature);
		if (feature_add(file, feature))
			perf_file_record(file, PERF_DATA_FEATURE, 0);
		buffer_clear(&file->body);
	}
}

/* Writes the header, which regular_end() writes again, then each event's ID, then the attrs. */
static void regular_begin(struct perf_file *file)
{
	struct event_range events = dataset_events(file->data);
	struct perf_data_header *header = &file->header;

	header->size = sizeof(*header);
	header->attr_size = ATTR_SIZE + sizeof(struct perf_data_section);
	header->attrs.offset = header->size + events.count * sizeof(u64);
	header->attrs.size = events.count * header->attr_size;
	header->data.offset = header->attrs.offset + header->attrs.size;
	buffer_append(&file->body, header, sizeof(*header));
	for (u32 i = 0; i < events.count; i++)
		perf_file_add(file, perf_file_event_id(events.first + i));
	for (u32 i = 0; i < events.count; i++) {
		attr_add(file, events.first + i);
		perf_file_add(file, header->size + i * sizeof(u64));
		perf_file_add(file, sizeof(u64));
	}
	body_flush(file);
}

void perf_file_begin(struct perf_file *file, FILE *out, const struct dataset *data)
{
	*file = (struct perf_file){
		.out = out,
		.data = data,
		.is_stream = ftello(out) != 0 || fcntl(fileno(out), F_GETFL) & O_APPEND,
		.has_chains = data->options.wall,
	};
	pointers_for_each(const struct capture_summary, capture, data->summary.captures)
		file->has_chains |= capture->setup.call_graph != CALL_GRAPH_NONE;
	memcpy(file->header.magic, PERF_DATA_MAGIC, PERF_DATA_MAGIC_SIZE);
	(file->is_stream ? stream_begin : regular_begin)(file);
}

static void regular_end(struct perf_file *file)
{
	struct perf_data_section sections[PERF_FEATURE_EVENT_NAMES + 1];
	u64 end = (u64)ftello(file->out);
	size_t count = 0;

	file->header.data.size = end - file->header.data.offset;
	for (u32 feature = 0; feature <= PERF_FEATURE_EVENT_NAMES; feature++) {
		u64 start = buffer_size(&file->body);

		if (!feature_add(file, feature))
			continue;
		file->header.features[0] |= (u64)1 << feature;
		sections[count++] =
			(struct perf_data_section){ start, buffer_size(&file->body) - start };
	}
	for (size_t i = 0; i < count; i++)
		sections[i].offset += end + count * sizeof(*sections);
	fwrite(sections, sizeof(*sections), count, file->out);
	body_flush(file);
	if (!fseeko(file->out, 0, SEEK_SET))
		fwrite(&file->header, 1, sizeof(file->header), file->out);
	fseeko(file->out, 0, SEEK_END);
}

void perf_file_end(struct perf_file *file)
{
	if (!file->is_stream)
		regular_end(file);
	buffer_deinit(&file->body);
}
