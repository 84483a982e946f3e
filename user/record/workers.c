// SPDX-License-Identifier: GPL-2.0-only
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/shortage.h"
#include "linux/priority.h"
#include "record/workers.h"

#define CPUS_PER_WORKER 64
#define CPUS_PER_STACK_WORKER 8

struct worker_ring {
	struct worker *worker;
	u32 index;
};

struct worker {
	struct workers *workers;
	struct source *source; /* the samples' own, or their switches */
	GThread *thread;
	int tid;
	GArray *rings; /* of struct worker_ring */
	int order_fd;
	bool is_done;
	bool has_insisted;
	struct write_port port;
	struct sample_sink sink;
	u64 discarded;
	_Atomic u64 samples;
	_Atomic u64 lost;
};

struct workers {
	struct source *source;
	struct capture_writer *writer;
	struct write_queue *output;
	bool wraps;
	struct worker *all;
	u32 count;
	int news_fd;
	sem_t started; /* posted by each thread, once it has all that it needs or has failed */
	_Atomic u32 flushing;
	_Atomic bool stopping;

	GMutex lock; /* for the rest */
	struct harvest harvest;
	struct table discarded; /* by totals_key() */
};

static u64 totals_key(u32 cpu, u32 event)
{
	return (u64)cpu << 32 | event;
}

static void discards_report(struct worker *worker, u32 cpu)
{
	struct workers *workers = worker->workers;
	struct sample_sink *sink = &worker->sink;
	struct record_loss loss = { sink->first_discarded_ns, sink->last_discarded_ns, cpu,
				    .cause = LOSS_DISK_SLOW };

	g_mutex_lock(&workers->lock);
	for (u32 event = 0; event < EVENT_LIST_MAX; event++) {
		u64 key = totals_key(cpu, event), count = sink->discarded[event];

		if (count)
			table_put(&workers->discarded, key,
				  table_get(&workers->discarded, key) + count);
		loss.count += count;
		sink->discarded[event] = 0;
	}
	g_mutex_unlock(&workers->lock);
	sink->first_discarded_ns = 0;
	worker->discarded += loss.count;
	sample_sink_add_loss(sink, RECORD_LOSS, &loss);
}

static bool takes_intervals(const struct worker *worker)
{
	return worker->source != worker->workers->source;
}

static void worker_insist(const struct worker *worker)
{
	priority_insist(worker->tid, takes_intervals(worker) ? URGENCY_SWITCHES : URGENCY_SAMPLES);
}

static void samples_count(struct worker *worker)
{
	if (!takes_intervals(worker))
		worker->samples =
			worker->sink.samples - capture_stream_dropped(worker->sink.stream);
}

static void ring_drain(void *context)
{
	const struct worker_ring *ring = context;
	struct worker *worker = ring->worker;
	struct workers *workers = worker->workers;
	struct source *source = worker->source;

	worker->sink.discarding = workers->output->queued_bytes > OUTPUT_QUEUE_LIMIT;
	source->ops->drain(source, ring->index, &worker->sink);
	if (worker->sink.is_behind && !worker->has_insisted) {
		worker->has_insisted = true;
		worker_insist(worker);
	}
	if (worker->sink.first_discarded_ns)
		discards_report(worker, source->rings[ring->index].cpu);
	samples_count(worker);
	worker->lost = worker->sink.lost;
	if (workers->wraps || capture_writer_is_full(workers->writer))
		eventfd_write(workers->news_fd, 1);
}

static struct harvest harvest_new(void)
{
	return (struct harvest){ .kernel_addrs = g_array_new(FALSE, FALSE, sizeof(u64)),
				 .pages = g_array_new(FALSE, FALSE, sizeof(struct page_count)) };
}

static void harvest_add(struct harvest *harvest, struct sample_sink *sink)
{
	for (size_t i = 0; i < sink->pids.capacity; i++)
		if (sink->pids.slots[i].value)
			table_put(&harvest->pids, sink->pids.slots[i].key, true);
	g_array_append_vals(harvest->kernel_addrs, sink->kernel_addrs->data,
			    sink->kernel_addrs->len);
	page_tally_move(&sink->pages, harvest->pages);
	table_clear(&sink->pids);
	g_array_set_size(sink->kernel_addrs, 0);
	sink->last_pid = 0;
}

static void order_obey(void *context)
{
	struct worker *worker = context;
	struct workers *workers = worker->workers;
	eventfd_t orders;

	if (eventfd_read(worker->order_fd, &orders))
		return;
	worker->is_done = workers->stopping;
	array_for_each(struct worker_ring, ring, worker->rings)
		ring_drain(ring);
	capture_stream_flush(worker->sink.stream);
	samples_count(worker);

	g_mutex_lock(&workers->lock);
	harvest_add(&workers->harvest, &worker->sink);
	g_mutex_unlock(&workers->lock);
	if (!worker->is_done && !--workers->flushing)
		eventfd_write(workers->news_fd, 1);
}

static void *worker_run(void *context)
{
	struct worker *worker = context;
	struct workers *workers = worker->workers;
	struct loop *loop = loop_new();
	bool is_ready;

	worker->tid = gettid();
	priority_lead();
	is_ready = loop && loop_prepare_writing(loop, workers->output->fd);
	sem_post(&workers->started);
	if (!is_ready) {
		g_clear_pointer(&loop, loop_free);
		return NULL;
	}
	worker->sink.stream =
		(takes_intervals(worker) ? capture_stream_new_for_intervals : capture_stream_new)(
			workers->writer, write_port_init(&worker->port, workers->output, loop));
	array_for_each(struct worker_ring, ring, worker->rings)
		loop_watch(loop, worker->source->rings[ring->index].fd, ring_drain, ring);
	loop_watch(loop, worker->order_fd, order_obey, worker);
	while (!worker->is_done)
		loop_turn(loop, UINT64_MAX);
	array_for_each(struct worker_ring, ring, worker->rings)
		loop_unwatch(loop, worker->source->rings[ring->index].fd);
	loop_unwatch(loop, worker->order_fd);
	write_port_finish(&worker->port);
	loop_free(loop);
	capture_stream_free(worker->sink.stream);
	return NULL;
}

static u32 workers_count(const struct source_request *request)
{
	u32 cpus = request->target->cpu_count;
	u32 group = request->settings->call_graph ? CPUS_PER_STACK_WORKER : CPUS_PER_WORKER;

	return (u32)MIN(request->settings->workers ?: (cpus + group - 1) / group, cpus);
}

static void rings_share_out(struct workers *workers, u32 cpu_count)
{
	const struct source *source = workers->source;
	u32 count = workers->count - !!source->switches, place = 0;

	for (u32 i = 0; i < source->ring_count; i++) {
		struct worker_ring ring = { .index = i };

		place += i && source->rings[i].cpu != source->rings[i - 1].cpu;
		ring.worker = &workers->all[MIN(place, cpu_count - 1) * count / cpu_count];
		g_array_append_val(ring.worker->rings, ring);
	}
	for (u32 i = 0; source->switches && i < source->switches->ring_count; i++) {
		struct worker_ring ring = { &workers->all[count], i };

		ring.worker->source = source->switches;
		g_array_append_val(ring.worker->rings, ring);
	}
}

static void threads_start(struct workers *workers)
{
	u32 count = 0;

	sem_init(&workers->started, 0, 0);
	for (u32 i = 0; i < workers->count && !shortage_has_occurred(); i++) {
		workers->all[i].thread = thread_start("blip-worker", worker_run, &workers->all[i]);
		count += !!workers->all[i].thread;
	}
	while (count--)
		TEMP_FAILURE_RETRY(sem_wait(&workers->started));
}

struct workers *workers_start(struct source *source, const struct source_request *request,
			      struct capture_writer *writer, struct write_queue *output)
{
	struct workers *workers = g_new(struct workers, 1);

	*workers = (struct workers){
		.source = source,
		.writer = writer,
		.output = output,
		.wraps = request->settings->keep_last,
		.count = workers_count(request) + !!source->switches,
		.news_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
		.harvest = harvest_new(),
	};
	g_mutex_init(&workers->lock);
	workers->all = g_new0(struct worker, workers->count);
	for (struct worker *worker = workers->all; worker < workers->all + workers->count;
	     worker++) {
		worker->workers = workers;
		worker->source = source;
		worker->rings = g_array_new(FALSE, FALSE, sizeof(struct worker_ring));
		worker->order_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
		worker->sink.kernel_addrs = g_array_new(FALSE, FALSE, sizeof(u64));
		worker->sink.pages.list = g_array_new(FALSE, FALSE, sizeof(struct page_count));
	}
	rings_share_out(workers, request->target->cpu_count);
	threads_start(workers);
	return workers;
}

static void workers_wake(struct workers *workers)
{
	for (u32 i = 0; i < workers->count; i++)
		eventfd_write(workers->all[i].order_fd, 1);
}

void workers_stop(struct workers *workers)
{
	if (workers->stopping)
		return;
	workers->stopping = true;
	workers_wake(workers);
	for (u32 i = 0; i < workers->count; i++)
		g_clear_pointer(&workers->all[i].thread, g_thread_join);
}

void workers_free(struct workers *workers)
{
	workers_stop(workers);
	for (struct worker *worker = workers->all; worker < workers->all + workers->count;
	     worker++) {
		g_array_unref(worker->rings);
		g_array_unref(worker->sink.kernel_addrs);
		g_array_unref(worker->sink.pages.list);
		table_deinit(&worker->sink.pids);
		close(worker->order_fd);
	}
	table_deinit(&workers->harvest.pids);
	table_deinit(&workers->discarded);
	g_array_unref(workers->harvest.kernel_addrs);
	g_array_unref(workers->harvest.pages);
	g_mutex_clear(&workers->lock);
	sem_destroy(&workers->started);
	close(workers->news_fd);
	g_free(workers->all);
	g_free(workers);
}

void workers_insist(struct workers *workers)
{
	for (u32 i = 0; i < workers->count; i++)
		worker_insist(&workers->all[i]);
}

int workers_news_fd(const struct workers *workers)
{
	return workers->news_fd;
}

void workers_flush(struct workers *workers)
{
	workers->flushing = workers->count;
	workers_wake(workers);
}

bool workers_are_flushing(const struct workers *workers)
{
	return workers->flushing;
}

struct harvest workers_harvest(struct workers *workers)
{
	struct harvest harvest;

	g_mutex_lock(&workers->lock);
	harvest = workers->harvest;
	workers->harvest = harvest_new();
	g_mutex_unlock(&workers->lock);
	return harvest;
}

struct workers_tally workers_tally(const struct workers *workers)
{
	struct workers_tally tally = {};

	for (u32 i = 0; i < workers->count; i++) {
		tally.samples += workers->all[i].samples;
		tally.lost += workers->all[i].lost;
		if (!workers->stopping)
			continue;
		tally.discarded += workers->all[i].discarded;
		tally.snapshot_size += workers->all[i].sink.snapshot_size;
		tally.dropped += workers->all[i].sink.dropped;
		tally.stackless += workers->all[i].sink.stackless;
		tally.lost_switches_ns += workers->all[i].sink.lost_switches_ns;
	}
	return tally;
}

void workers_correct(struct workers *workers, struct record_totals *totals)
{
	u64 count;

	g_mutex_lock(&workers->lock);
	count = table_get(&workers->discarded, totals_key(totals->cpu, totals->event));
	g_mutex_unlock(&workers->lock);
	count = MIN(count, totals->stored);
	totals->stored -= count;
	totals->lost += count;
}
