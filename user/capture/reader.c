// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>

#include "base/error.h"
#include "base/file.h"
#include "base/running_file.h"
#include "capture/file/block_decoder.h"
#include "capture/reader.h"

#define FORGET_INTERVAL_NS NS_PER_S

/* How far the blocks of the timeline have been read. */
struct timeline_input {
	struct block_decompressor decompressor;
	struct cursor records; /* the rest of the block */
	guint next_block;
	u32 next_number;
	bool is_in_sync; /* the timeline has had every record so far */
	u64 to_skip;	 /* records of a checkpoint that tell the timeline nothing new */
	u64 to_hide;	 /* records of a checkpoint that the caller is not given */
	u64 latest_ns;
	struct history damage; /* 1 from a damaged block on, and 0 from the next checkpoint */
};

struct capture_reader {
	struct container container;
	struct read_plan plan;
	struct capture_facts facts;
	struct capture_state state;
	u64 from_ns;
	u64 until_ns;
	enum capture_content content;
	bool started;

	struct timeline *timeline;
	u64 forgotten_ns;
	u64 forget_debt; /* records to read before timeline_forget() pays for its walk again */
	struct timeline_input input;
	struct block_decoder *decoder;	     /* from the first block of samples on */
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
	reader->timeline = timeline_new();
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
	g_clear_pointer(&reader->decoder, block_decoder_free);
	block_decompressor_deinit(&reader->input.decompressor);
	history_deinit(&reader->input.damage);
	timeline_free(reader->timeline);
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

const struct timeline *capture_timeline(const struct capture_reader *reader)
{
	return reader->timeline;
}

static void reader_start(struct capture_reader *reader)
{
	static const u16 skipped_kinds[CONTENT_BOTH + 1] = {
		[CONTENT_SAMPLES] = BLOCK_SCHED_INTERVALS, [CONTENT_SCHED_INTERVALS] = BLOCK_SAMPLES
	};
	const GArray *blocks = reader->plan.timeline;

	reader->started = true;
	read_plan_select(&reader->plan, skipped_kinds[reader->content], reader->from_ns,
			 reader->until_ns);
	reader->state.bytes_to_read = read_plan_size(&reader->plan);
	if (blocks->len && planned_at(blocks, 0)->block->header.first_ns <= reader->from_ns)
		reader->input.next_number = planned_at(blocks, 0)->block->header.number;
}

static void reader_forget(struct capture_reader *reader, u64 before_ns)
{
	if (reader->forget_debt || before_ns < reader->forgotten_ns + FORGET_INTERVAL_NS)
		return;
	reader->forget_debt = timeline_forget(reader->timeline, before_ns);
	reader->forgotten_ns = before_ns;
}

static void gap_apply(struct capture_reader *reader, u64 until_ns)
{
	struct timeline_input *input = &reader->input;

	timeline_apply(reader->timeline, &(struct record){ .type = RECORD_GAP,
							   .gap = { input->latest_ns, until_ns } });
	history_add(&input->damage, input->latest_ns, true, NULL);
	input->is_in_sync = false;
	input->to_skip = input->to_hide = 0;
}

/* Loads the next block of the timeline, if it begins by @time_ns. */
static bool input_load(struct capture_reader *reader, u64 time_ns)
{
	struct timeline_input *input = &reader->input;
	const struct block_header *header;
	const struct planned_block *planned;

	if (input->next_block == reader->plan.timeline->len)
		return false;
	planned = planned_at(reader->plan.timeline, input->next_block);
	header = &planned->block->header;
	/* What lies between the last block and this one is missing. */
	if (header->number != input->next_number) {
		reader->state.damaged_blocks++;
		input->next_number = header->number;
		gap_apply(reader, header->first_ns);
	}
	if (header->first_ns > time_ns)
		return false;

	input->next_block++;
	input->next_number++;
	reader->state.bytes_read += header->size;
	input->latest_ns = MAX(input->latest_ns, header->first_ns);
	if (!planned_read(planned, &reader->container, &input->decompressor, &input->records)) {
		reader->state.damaged_blocks++;
		gap_apply(reader, header->last_ns);
	} else if (!header->number) {
		input->is_in_sync = true;
	}
	return true;
}

/* Applies the block's records until there is one for the caller. */
static bool input_next(struct capture_reader *reader)
{
	struct timeline_input *input = &reader->input;
	struct record *record = &reader->record;

	while (cursor_left(&input->records)) {
		bool skipped = input->to_skip, hidden = input->to_hide;
		u64 type;
		struct cursor fields = record_fields_take(&input->records, &type);

		input->to_skip -= skipped;
		input->to_hide -= hidden;
		if (skipped || type < RECORD_PROCESS || type >= RECORD_SAMPLE ||
		    !record_decode(type, &fields, record))
			continue;
		record->time_ns = input->latest_ns = MAX(input->latest_ns, record->time_ns);
		if (type == RECORD_CHECKPOINT) {
			if (!input->is_in_sync)
				history_add(&input->damage, record->time_ns, false, NULL);
			input->to_skip = input->is_in_sync ? record->checkpoint.count : 0;
			input->to_hide = record->checkpoint.count;
			input->is_in_sync = true;
			continue;
		}
		timeline_apply(reader->timeline, record);
		reader->forget_debt -= !!reader->forget_debt;
		if (!hidden || type == RECORD_PAUSE || type == RECORD_RUN)
			return true;
	}
	return false;
}

static void samples_load(struct capture_reader *reader, const struct planned_block *planned)
{
	if (!reader->decoder)
		reader->decoder = block_decoder_new(&reader->container, reader->plan.samples);
	reader->state.bytes_read += planned->block->header.size;
	reader->state.settled_ns = planned->horizon_ns;
	reader->planned = planned;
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
	timeline_context(reader->timeline, sample->pid, sample->tid, sample->time_ns, context);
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
			end_ns = timeline_context_end(reader->timeline, rest->pid, rest->tid,
						      time_ns);
		reader->record.type = RECORD_SCHED_INTERVAL;
		sched_interval_split(&reader->rest, MIN(end_ns, reader->until_ns),
				     &reader->record.interval);
		/* Without an address, look up the middle: a fork or exec is stamped a bit late. */
		timeline_context(reader->timeline, rest->pid, rest->tid,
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
	while ((decoded = block_decoder_next(reader->decoder))->kind < DECODED_END)
		if (decoded_admit(reader, decoded, context))
			return true;
	if (decoded->kind == DECODED_DAMAGE) {
		reader->state.damaged_blocks++;
		reader->state.damaged_samples += decoded->lost_samples;
	}
	return false;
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
		if (input_next(reader))
			return &reader->record;

		if (reader->next_block < blocks->len)
			planned = planned_at(blocks, reader->next_block);
		reader_forget(reader, MIN(reader->input.latest_ns,
					  planned ? planned->horizon_ns : UINT64_MAX));
		if (input_load(reader, planned ? planned->block->header.last_ns : UINT64_MAX))
			continue;
		if (!planned)
			return NULL;
		reader->next_block++;
		samples_load(reader, planned);
	}
}
