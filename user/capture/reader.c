// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "base/error.h"
#include "base/file.h"
#include "base/running_file.h"
#include "capture/file/decoder_pool.h"
#include "capture/file/timeline_reader.h"
#include "capture/reader.h"

struct capture_reader {
	struct container container;
	struct read_plan plan;
	struct capture_facts facts;
	struct capture_state state;
	u64 from_ns;
	u64 until_ns;
	enum capture_content content;
	struct unwinder_maker unwinders;
	bool started;

	struct timeline_reader input;
	struct known_task task;
	struct decoder_pool *decoders;	     /* from the first block of samples on */
	const struct planned_block *planned; /* the block of samples that is being read */
	guint next_block;
	struct record record;
	struct record_sched_interval rest; /* what has not been returned of the last interval */
};

static void facts_read(struct capture_reader *reader)
{
	struct block_decompressor decompressor = {};

	array_for_each(struct planned_block, planned, reader->plan.facts) {
		struct cursor records = {};

		if (!planned_read(planned, &reader->container, &decompressor, &records))
			reader->state.damaged_blocks++;
		while (cursor_left(&records)) {
			u64 type;
			struct cursor fields = record_fields_take(&records, &type);

			if (!fields.failed && record_decode(type, &fields, &reader->record))
				facts_add(&reader->facts, &reader->record);
		}
	}
	block_decompressor_deinit(&decompressor);
}

static void state_fill(struct capture_reader *reader)
{
	const struct container *container = &reader->container;
	struct capture_state *state = &reader->state;
	struct record_end *end = &reader->facts.end;

	state->version = container->header.version;
	state->file_size = container->size;
	state->closed = end->reason != END_NONE &&
			(container->has_trailer || container->header.flags & FILE_WRAPS);
	state->is_running &= !state->closed;
	state->wrapped = reader->plan.wrapped;
	state->damaged_blocks += reader->plan.missing_blocks;
	state->first_ns = MAX(reader->facts.setup.start_ns, reader->plan.first_ns);
	if (end->reason == END_NONE)
		end->time_ns = reader->plan.last_ns;
	state->last_ns = MAX(end->time_ns, state->first_ns);
	state->bytes_to_read = read_plan_size(&reader->plan);
}

struct capture_reader *capture_open_fd(int fd, u64 offset, u64 size, const char *name,
				       GError **error)
{
	g_autofree struct capture_reader *reader = g_new0(struct capture_reader, 1);

	/* Check this first, since the recording may end while the index is read. */
	reader->state.is_running = !running_file_check(fd);
	if (!container_init(&reader->container, fd, offset, size, name, error)) {
		container_deinit(&reader->container);
		return NULL;
	}
	read_plan_init(&reader->plan, &reader->container);
	facts_init(&reader->facts);
	facts_read(reader);
	state_fill(reader);
	capture_select_time(reader, 0, UINT64_MAX);
	timeline_reader_init(&reader->input, &reader->container);
	return g_steal_pointer(&reader);
}

struct capture_reader *capture_open_imported(const struct imported_capture *imported,
					     const char *name, GError **error)
{
	struct capture_reader *reader =
		capture_open_fd(imported->fd, imported->offset, imported->size, name, error);

	if (!reader)
		return NULL;
	reader->state.file_size = imported->original_size;
	reader->state.is_running = imported->is_running && !reader->state.closed;
	return reader;
}

struct capture_reader *capture_open(const char *path, GError **error)
{
	struct stat status;
	auto_close int fd = file_open_regular(path, &status);

	if (fd >= 0)
		return capture_open_fd(fd, 0, (u64)status.st_size, path, error);
	if (errno == ENOENT)
		fail(error, "there is no capture %s; name another, or make one with 'blip record'",
		     path);
	else if (errno == EISDIR || errno == ENODEV)
		fail(error, "%s is not a regular file; name a capture file", path);
	else if (errno == EACCES)
		fail(error, "no permission to read %s; a capture is private to its owner", path);
	else
		fail_errno(error, errno, "cannot open %s", path);
	return NULL;
}

void capture_close(struct capture_reader *reader)
{
	g_clear_pointer(&reader->decoders, decoder_pool_free);
	timeline_reader_deinit(&reader->input);
	facts_deinit(&reader->facts);
	read_plan_deinit(&reader->plan);
	container_deinit(&reader->container);
	g_free(reader);
}

const struct capture_facts *capture_facts(const struct capture_reader *reader)
{
	return &reader->facts;
}

const struct capture_state *capture_state(const struct capture_reader *reader)
{
	return &reader->state;
}

bool capture_is_intact(struct capture_reader *reader)
{
	return container_is_intact(&reader->container);
}

void capture_select_time(struct capture_reader *reader, u64 from_ns, u64 until_ns)
{
	reader->from_ns = MAX(from_ns, reader->plan.first_ns);
	reader->until_ns = until_ns;
}

void capture_select_content(struct capture_reader *reader, enum capture_content content)
{
	reader->content = content;
}

void capture_select_unwinders(struct capture_reader *reader, struct unwinder_maker maker)
{
	reader->unwinders = maker;
}

const struct timeline *capture_timeline(const struct capture_reader *reader)
{
	return reader->input.timeline;
}

static void reader_start(struct capture_reader *reader)
{
	static const u16 skipped_kinds[CONTENT_BOTH + 1] = {
		[CONTENT_SAMPLES] = BLOCK_SCHED_INTERVALS, [CONTENT_SCHED_INTERVALS] = BLOCK_SAMPLES
	};

	reader->started = true;
	read_plan_select(&reader->plan, skipped_kinds[reader->content], reader->from_ns,
			 reader->until_ns);
	reader->state.bytes_to_read = read_plan_size(&reader->plan);
	timeline_reader_start(&reader->input, &reader->plan, reader->from_ns);
}

static void samples_load(struct capture_reader *reader, const struct planned_block *planned)
{
	if (!reader->decoders)
		reader->decoders = decoder_pool_new(&(struct decoding){
			&reader->container, &reader->plan, reader->from_ns, reader->unwinders });
	reader->state.bytes_read += planned->block->header.size;
	reader->state.settled_ns = planned->horizon_ns;
	reader->planned = planned;
	reader->task = (struct known_task){};
}

static bool is_selected(const struct capture_reader *reader, u64 first_ns, u64 last_ns)
{
	return last_ns >= reader->from_ns && first_ns < reader->until_ns;
}

/* Adds the gaps that only the reader knows of: damage, and the time after the timeline's end. */
static void gap_check(const struct capture_reader *reader, u64 time_ns,
		      struct sample_context *context)
{
	if (G_UNLIKELY(context->in_gap) && history_at(&reader->input.damage, time_ns)->number)
		context->gap_cause = GAP_DAMAGED;
	if (G_LIKELY(context->in_gap || time_ns <= reader->plan.covered_ns))
		return;
	context->in_gap = true;
	if (reader->plan.wrapped && !reader->plan.timeline->len)
		context->gap_cause = GAP_OVERWRITTEN;
	else
		context->gap_cause = reader->state.closed ? GAP_DAMAGED : GAP_UNWRITTEN;
}

/* Whether the sample just unpacked is one for the caller. */
static bool sample_admit(struct capture_reader *reader, struct sample_context *context)
{
	const struct sample *sample = &reader->record.sample;

	if (!is_selected(reader, sample->time_ns, sample->time_ns))
		return false;
	if (sample->event >= reader->facts.events->len) {
		reader->state.damaged_samples++;
		return false;
	}
	timeline_context_after(reader->input.timeline, &reader->task, sample->pid, sample->tid,
			       sample->time_ns, context);
	/* Such an entry belongs to no task, and is only written for times when the counters ran. */
	if (G_UNLIKELY(sample->mode == MODE_NOT_SAMPLED)) {
		*context = (struct sample_context){ .thread_name = NOT_SAMPLED_NAME,
						    .run = context->run };
		return true;
	}
	gap_check(reader, sample->time_ns, context);
	reader->state.paused_samples += context->paused;
	return !context->paused;
}

/* Joins a sample with the rest of its interval. */
static void sched_interval_load(struct capture_reader *reader, struct decoded *decoded)
{
	struct record details;

	if (decoded->fields.failed ||
	    !record_decode(RECORD_SCHED_INTERVAL, &decoded->fields, &details)) {
		reader->state.damaged_samples++;
		return;
	}
	reader->rest = details.interval;
	reader->rest.sample = decoded->sample;
	reader->rest.sample.weight = sched_interval_end_ns(&reader->rest) - decoded->sample.time_ns;
}

static bool sched_interval_next(struct capture_reader *reader, struct sample_context *context)
{
	const struct sample *rest = &reader->rest.sample;

	while (rest->weight && rest->time_ns < reader->until_ns) {
		u64 time_ns = rest->time_ns, end_ns = reader->from_ns;

		if (time_ns >= reader->from_ns)
			end_ns = timeline_context_end(reader->input.timeline, rest->pid, rest->tid,
						      time_ns);
		reader->record.type = RECORD_SCHED_INTERVAL;
		sched_interval_split(&reader->rest, MIN(end_ns, reader->until_ns),
				     &reader->record.interval);
		/* Without an address, look up the middle: a fork or exec is stamped a bit late. */
		timeline_context(reader->input.timeline, rest->pid, rest->tid,
				 time_ns + (rest->ip ? 0 : reader->record.sample.weight / 2),
				 context);
		gap_check(reader, time_ns, context);
		if (time_ns >= reader->from_ns && !context->paused)
			return true;
	}
	return false;
}

/* Whether @decoded, a sample or a record, makes a record for the caller. */
static bool decoded_admit(struct capture_reader *reader, struct decoded *decoded,
			  struct sample_context *context)
{
	struct record *record = &reader->record;

	if (decoded->kind == DECODED_RECORD)
		return record_decode(decoded->type, &decoded->fields, record) &&
		       is_selected(reader, record->loss.time_ns,
				   MAX(record->loss.time_ns, record->loss.until_ns));
	if (reader->planned->block->header.kind == BLOCK_SCHED_INTERVALS) {
		sched_interval_load(reader, decoded);
		return sched_interval_next(reader, context);
	}
	record->type = RECORD_SAMPLE;
	record->sample = decoded->sample;
	return sample_admit(reader, context);
}

/* The next sample, interval or loss of the block. */
static bool stream_next(struct capture_reader *reader, struct sample_context *context)
{
	struct decoded *decoded;

	if (sched_interval_next(reader, context))
		return true;
	while ((decoded = decoder_pool_next(reader->decoders))->kind < DECODED_END)
		if (decoded_admit(reader, decoded, context))
			return true;
	if (decoded->kind == DECODED_DAMAGE) {
		reader->state.damaged_blocks++;
		reader->state.damaged_samples += decoded->lost_samples;
	}
	return false;
}

static bool input_next(struct capture_reader *reader, const struct planned_block *ahead)
{
	struct timeline_reader *input = &reader->input;
	bool has_record = timeline_reader_next(input, ahead, &reader->record);

	reader->state.damaged_blocks += input->damaged_blocks;
	reader->state.bytes_read += input->bytes_read;
	input->damaged_blocks = input->bytes_read = 0;
	return has_record;
}

const struct record *capture_next(struct capture_reader *reader, struct sample_context *context)
{
	const GArray *blocks = reader->plan.samples;

	if (!reader->started)
		reader_start(reader);
	for (;;) {
		const struct planned_block *planned = NULL;

		if (reader->planned && stream_next(reader, context))
			return &reader->record;
		reader->planned = NULL;
		if (reader->next_block < blocks->len)
			planned = planned_at(blocks, reader->next_block);
		if (input_next(reader, planned))
			return &reader->record;
		if (!planned)
			return NULL;
		reader->next_block++;
		samples_load(reader, planned);
	}
}
