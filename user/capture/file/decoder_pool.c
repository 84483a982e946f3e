// SPDX-License-Identifier: GPL-2.0-only
#include "base/threads/batch_queue.h"
#include "base/threads/parallel.h"
#include "capture/file/decoded_batch.h"
#include "capture/file/decoder_pool.h"
#include "capture/file/timeline_reader.h"

/* How far a lane may be ahead: a lone one by a block, one of several by a chunk of snapshots. */
#define LONE_LEAD_SIZE (4 * MIB)
#define LEAD_SIZE (12 * MIB)
/* Fewer samples do not pay for a thread; fewer snapshots not for opening their binaries twice. */
#define LEAST_SAMPLES 10000
/* Samples that take more bytes than this are mostly snapshots. */
#define HEAVY_SAMPLE_SIZE 64
/* More lanes would only wait for the thread that takes their samples. */
#define MAX_LIGHT_LANES 3
#define MAX_HEAVY_LANES 24
#define CACHE_LINE_SIZE 128

/* What a lane does with a block. */
struct assignment {
	u8 lane;
	bool is_last; /* the next block of its stream goes to another lane */
};

/* A thread that decodes some chunks, in the order of the plan. */
struct lane {
	struct decoder_pool *pool;
	GThread *thread;
	struct batch_queue queue;

	/* Only for the thread that takes. */
	struct batch_end taker __attribute__((aligned(CACHE_LINE_SIZE)));
	struct buffer batch;
	u8 *next;
};

/* Only for the lane's thread. */
struct lane_work {
	struct lane *lane;
	const struct decoding *decoding;
	struct block_decoder decoder;
	struct batch_end putter;
	struct buffer batch;
	void *unwinder; /* and the timeline, from the first snapshot on */
	struct timeline_reader input;
	guint passed_blocks; /* by the timeline */
};

struct decoder_pool {
	struct decoding decoding;
	struct assignment *assignments; /* by block */
	struct lane *lanes;
	u32 lane_count;

	guint next_block __attribute__((aligned(CACHE_LINE_SIZE)));
	bool is_in_block;
	struct lane *lane;	      /* of that block */
	struct block_decoder decoder; /* without lanes, like the next */
	struct decoded decoded;
};

/* Brings the lane's timeline to where the reader's will be at block @index. */
static void timeline_advance(struct lane_work *work, guint index)
{
	const struct decoding *decoding = work->decoding;
	struct record record;

	if (!work->unwinder) {
		work->unwinder = decoding->unwinders.make(decoding->unwinders.context);
		timeline_reader_init(&work->input, decoding->container);
		timeline_reader_start(&work->input, decoding->plan, decoding->from_ns);
	}
	while (work->passed_blocks <= index)
		if (!timeline_reader_next(&work->input,
					  planned_at(decoding->plan->samples, work->passed_blocks),
					  &record))
			work->passed_blocks++;
}

static void snapshot_unwind(struct lane_work *work, guint index, struct sample *sample)
{
	const struct process *process;

	timeline_advance(work, index);
	process = timeline_process(work->input.timeline, sample->pid, sample->time_ns);
	sample->stack =
		work->decoding->unwinders.unwind(work->unwinder, sample, process) ?: sample->stack;
}

static bool is_snapshot(const struct decoded *decoded)
{
	const struct sample_stack *stack =
		decoded->kind == DECODED_SAMPLE ? decoded->sample.stack : NULL;

	return stack && stack->extent_count && stack->form == STACK_AS_TAKEN;
}

/* False if the lane is to end. */
static bool block_send(struct lane_work *work, guint index)
{
	const struct planned_block *planned = planned_at(work->decoding->plan->samples, index);
	/* An interval is looked up piece by piece, each at a time of its own. */
	bool unwinds =
		work->decoding->unwinders.make && planned->block->header.kind == BLOCK_SAMPLES;
	struct decoded decoded = {};

	block_decoder_load(&work->decoder, planned);
	do {
		block_decoder_next(&work->decoder, &decoded);
		if (unwinds && is_snapshot(&decoded))
			snapshot_unwind(work, index, &decoded.sample);
		batch_put(&work->putter, &work->batch, &decoded);
		if (buffer_size(&work->batch) >= BATCH_SIZE &&
		    !batch_send(&work->lane->queue, &work->batch))
			return false;
	} while (decoded.kind < DECODED_END);
	if (work->lane->pool->assignments[index].is_last)
		block_decoder_forget(&work->decoder, planned);
	return true;
}

static void *lane_run(void *context)
{
	struct lane *lane = context;
	const struct decoder_pool *pool = lane->pool;
	struct lane_work work = { lane, &pool->decoding };
	bool goes_on = true;

	block_decoder_init(&work.decoder, pool->decoding.container);
	for (guint i = 0; goes_on && i < pool->decoding.plan->samples->len; i++)
		if (&pool->lanes[pool->assignments[i].lane] == lane)
			goes_on = block_send(&work, i);
	block_decoder_deinit(&work.decoder);
	batch_send(&lane->queue, &work.batch);
	batch_queue_close(&lane->queue);
	if (work.unwinder) {
		pool->decoding.unwinders.free(work.unwinder);
		timeline_reader_deinit(&work.input);
	}
	batch_end_deinit(&work.putter);
	buffer_deinit(&work.batch);
	return NULL;
}

/* Returns the number of lanes that pay, and drops the unwinders if they do not. */
static u32 lanes_choose(struct decoding *decoding)
{
	u32 cpus = usable_cpu_count();
	u64 size = 0, count = 0, chunks = 0;
	bool is_heavy;

	array_for_each(const struct planned_block, planned, decoding->plan->samples) {
		size += planned->block->header.raw_size;
		count += planned->block->header.sample_count;
		chunks += block_starts_chunk(&planned->block->header);
	}
	is_heavy = size / HEAVY_SAMPLE_SIZE > count;
	if (count < LEAST_SAMPLES || chunks < 2)
		decoding->unwinders = (struct unwinder_maker){};
	if (cpus < 2 || (count < LEAST_SAMPLES && !is_heavy))
		return 0;
	if (decoding->unwinders.make)
		return (u32)MIN(MIN(cpus, MAX_HEAVY_LANES), chunks);
	return (u32)MIN(MIN(cpus - 1, MAX_LIGHT_LANES), MAX(chunks, 1));
}

/* A chunk goes to the lane that has been given the fewest bytes. */
static void blocks_assign(struct decoder_pool *pool)
{
	const GArray *blocks = pool->decoding.plan->samples;
	g_autofree u32 *lasts = g_new0(u32, UINT16_MAX + 1); /* by stream: 1 + its last block */
	g_autofree u64 *sizes = g_new0(u64, blocks->len); /* of each block and its chunk's rest */
	u64 loads[MAX_HEAVY_LANES] = {};

	pool->assignments = g_new0(struct assignment, blocks->len);
	for (guint i = blocks->len; i--;) {
		const struct block_header *header = &planned_at(blocks, i)->block->header;
		u32 next = lasts[header->stream];

		sizes[i] = header->raw_size + (next ? sizes[next - 1] : 0);
		lasts[header->stream] = block_starts_chunk(header) ? 0 : i + 1;
	}
	array_for_each(const struct planned_block, planned, blocks)
		lasts[planned->block->header.stream] = 0;
	for (guint i = 0; i < blocks->len; i++) {
		const struct block_header *header = &planned_at(blocks, i)->block->header;
		u32 last = lasts[header->stream];
		u8 lane = last ? pool->assignments[last - 1].lane : 0;

		if (!last || block_starts_chunk(header)) {
			for (u32 other = 0; other < pool->lane_count; other++)
				lane = loads[other] < loads[lane] ? (u8)other : lane;
			loads[lane] += sizes[i];
		}
		if (last)
			pool->assignments[last - 1].is_last =
				lane != pool->assignments[last - 1].lane;
		pool->assignments[i].lane = lane;
		lasts[header->stream] = i + 1;
	}
}

static void lanes_stop(struct decoder_pool *pool)
{
	for (struct lane *lane = pool->lanes; lane && lane < pool->lanes + pool->lane_count;
	     lane++) {
		batch_queue_close(&lane->queue);
		if (lane->thread)
			g_thread_join(lane->thread);
		batch_queue_deinit(&lane->queue);
		buffer_deinit(&lane->batch);
		batch_end_deinit(&lane->taker);
	}
	g_clear_pointer(&pool->lanes, g_aligned_free);
}

/* Where threads are refused, the pool does without. */
static void lanes_start(struct decoder_pool *pool)
{
	bool has_all = true;

	blocks_assign(pool);
	pool->lanes = g_aligned_alloc0(pool->lane_count, sizeof(struct lane), CACHE_LINE_SIZE);
	for (struct lane *lane = pool->lanes; lane < pool->lanes + pool->lane_count; lane++) {
		lane->pool = pool;
		batch_queue_init(&lane->queue, pool->lane_count > 1 ? LEAD_SIZE : LONE_LEAD_SIZE);
		lane->thread =
			has_all ? g_thread_try_new("blip-decode", lane_run, lane, NULL) : NULL;
		has_all = lane->thread;
	}
	if (!has_all)
		lanes_stop(pool);
}

struct decoder_pool *decoder_pool_new(const struct decoding *decoding)
{
	struct decoder_pool *pool = g_aligned_alloc0(1, sizeof(*pool), CACHE_LINE_SIZE);

	pool->decoding = *decoding;
	pool->lane_count = lanes_choose(&pool->decoding);
	block_decoder_init(&pool->decoder, decoding->container);
	if (pool->lane_count)
		lanes_start(pool);
	return pool;
}

void decoder_pool_free(struct decoder_pool *pool)
{
	lanes_stop(pool);
	block_decoder_deinit(&pool->decoder);
	g_free(pool->assignments);
	g_aligned_free(pool);
}

static void block_begin(struct decoder_pool *pool, guint index)
{
	if (pool->lanes)
		pool->lane = &pool->lanes[pool->assignments[index].lane];
	else
		block_decoder_load(&pool->decoder, planned_at(pool->decoding.plan->samples, index));
}

struct decoded *decoder_pool_next(struct decoder_pool *pool)
{
	struct decoded *decoded = &pool->decoded;
	struct lane *lane;

	if (G_UNLIKELY(!pool->is_in_block))
		block_begin(pool, pool->next_block++);
	lane = pool->lane;
	if (lane) {
		if (G_UNLIKELY(lane->next == lane->batch.at)) {
			batch_receive(&lane->queue, &lane->batch);
			lane->next = lane->batch.bytes;
		}
		decoded = batch_take(&lane->taker, &lane->next);
	} else {
		block_decoder_next(&pool->decoder, decoded);
	}
	pool->is_in_block = decoded->kind < DECODED_END;
	return decoded;
}
