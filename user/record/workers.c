// SPDX-License-Identifier: GPL-2.0-only
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "linux/cpus.h"
#include "linux/priority.h"
#include "record/drain_timer.h"
#include "record/workers.h"

#define MOST_CPUS_PER_WORKER 64
#define LEAST_CPUS_PER_WORKER 8
/* Of samples without stacks. At 150 instructions each, that leaves a worker most of its time. */
#define WORKER_RATE_HZ 4000000
/* With more threads a CPU, their time slices outlast an ordinary user's ring of stacks. */
#define CROWD_FOR_EACH_CPU 8
/* How long a flush waits for samples that cannot be unwound yet, and how often it tries them. */
#define FLUSH_PATIENCE_NS (50 * NS_PER_MS)
#define LAST_FLUSH_PATIENCE_NS NS_PER_S
#define FLUSH_RETRY_NS NS_PER_MS

struct worker_ring {
	struct worker *worker;
	u32 index;
};

struct worker {
	struct workers *workers;
	struct source *source; /* the source of samples, or that of context switches */
	GThread *thread;
	int tid;
	GArray *rings; /* of struct worker_ring */
	int wake_fd;   /* asks for a flush, or for the end */
	int haste_fd;  /* ends its wait when haste begins */
	struct drain_timer timer;
	GArray *pages;	  /* of struct page_count: those that it has taken from its tally */
	u64 flush_end_ns; /* of the patience of a flush that has begun; or 0 */
	bool is_ending;	  /* that flush is the last */
	bool is_done;
	bool is_real_time;
	struct write_port port;
	struct sample_sink sink;
	u64 discarded;
	_Atomic u64 samples;
	_Atomic u64 lost;
};

struct workers {
	struct source *source;
	struct capture_writer *writer;
	struct write_queue *queue;
	struct live_code *code;
	struct process_set *processes;
	_Atomic bool has_haste;
	bool wraps;
	struct worker *all;
	u32 count;
	u64 crowd; /* more threads than this can keep a worker from running */
	bool is_crowded;
	int notify_fd;
	sem_t started; /* posted by each thread, once it has all that it needs or has failed */
	_Atomic u32 flushing;
	_Atomic bool stopping;

	GMutex lock; /* for the rest */
	struct sampled_code sampled;
	struct table sampled_pids;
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

static bool takes_switches(const struct worker *worker)
{
	return worker->source != worker->workers->source;
}

static void worker_make_real_time(const struct worker *worker)
{
	priority_real_time(worker->tid,
			   takes_switches(worker) ? URGENCY_SWITCHES : URGENCY_SAMPLES);
}

static void samples_count(struct worker *worker)
{
	if (!takes_switches(worker))
		worker->samples =
			worker->sink.samples - capture_stream_dropped(worker->sink.stream);
}

static void ring_drain(void *context)
{
	const struct worker_ring *ring = context;
	struct worker *worker = ring->worker;
	struct workers *workers = worker->workers;
	struct source *source = worker->source;

	/* Nothing may come after the last flush has begun. */
	if (worker->is_ending)
		return;
	worker->sink.discarding = workers->queue->queued_bytes > WRITE_QUEUE_LIMIT;
	source->ops->drain(source, ring->index, &worker->sink);
	if (worker->sink.unwinder)
		live_unwinder_tend(worker->sink.unwinder);
	if (worker->sink.is_behind && !worker->is_real_time) {
		worker->is_real_time = true;
		worker_make_real_time(worker);
	}
	if (worker->sink.first_discarded_ns)
		discards_report(worker, source->rings[ring->index].cpu);
	samples_count(worker);
	worker->lost = worker->sink.lost;
	if (workers->wraps || capture_writer_is_full(workers->writer))
		eventfd_write(workers->notify_fd, 1);
}

static struct sampled_code sampled_code_new(void)
{
	return (struct sampled_code){ g_array_new(FALSE, FALSE, sizeof(u32)),
				      g_array_new(FALSE, FALSE, sizeof(struct page_count)),
				      g_array_new(FALSE, FALSE, sizeof(u64)) };
}

/* A process must hear of its pages while it lives, which is sooner than the next flush. */
static void pages_take(struct worker *worker)
{
	guint first = worker->pages->len;

	page_tally_move(&worker->sink.pages, worker->pages);
	if (worker->pages->len > first)
		process_set_note_pages(worker->workers->processes,
				       &g_array_index(worker->pages, struct page_count, first),
				       worker->pages->len - first);
}

static void sampled_code_add(struct worker *worker)
{
	struct workers *workers = worker->workers;
	struct sample_sink *sink = &worker->sink;

	pages_take(worker);
	g_mutex_lock(&workers->lock);
	for (size_t i = 0; i < sink->pids.capacity; i++)
		if (sink->pids.slots[i].value)
			table_put(&workers->sampled_pids, sink->pids.slots[i].key, true);
	g_array_append_vals(workers->sampled.kernel_addrs, sink->kernel_addrs.bytes,
			    (guint)(buffer_size(&sink->kernel_addrs) / sizeof(u64)));
	g_array_append_vals(workers->sampled.pages, worker->pages->data, worker->pages->len);
	g_mutex_unlock(&workers->lock);
	g_array_set_size(worker->pages, 0);
	table_clear(&sink->pids);
	buffer_clear(&sink->kernel_addrs);
	sink->last_pid = 0;
}

static void flush_begin(void *context)
{
	struct worker *worker = context;
	eventfd_t count;
	bool is_ending;

	if (eventfd_read(worker->wake_fd, &count))
		return;
	is_ending = worker->workers->stopping;
	array_for_each(struct worker_ring, ring, worker->rings)
		ring_drain(ring);
	worker->is_ending = is_ending;
	worker->flush_end_ns =
		monotonic_ns() + (worker->is_ending ? LAST_FLUSH_PATIENCE_NS : FLUSH_PATIENCE_NS);
	if (worker->sink.unwinder)
		live_unwinder_mark(worker->sink.unwinder);
}

/* Ends a flush, unless samples from before it may yet be unwound. Meanwhile the draining
 * goes on. */
static void flush_end(struct worker *worker)
{
	struct workers *workers = worker->workers;

	if (worker->sink.unwinder &&
	    !live_unwinder_reach_mark(worker->sink.unwinder, worker->flush_end_ns))
		return;
	worker->flush_end_ns = 0;
	worker->is_done = worker->is_ending;
	capture_stream_flush(worker->sink.stream);
	samples_count(worker);
	sampled_code_add(worker);
	if (!worker->is_done && !--workers->flushing)
		eventfd_write(workers->notify_fd, 1);
}

static void rings_unwatch(struct worker *worker, struct loop *loop)
{
	array_for_each(struct worker_ring, ring, worker->rings)
		loop_unwatch(loop, worker->source->rings[ring->index].fd);
}

static void haste_heed(void *context)
{
	eventfd_t count;

	eventfd_read(((struct worker *)context)->haste_fd, &count);
}

static void worker_drain_if_due(struct worker *worker)
{
	bool has_haste = worker->workers->has_haste;
	u64 due_ns = drain_timer_due(&worker->timer, has_haste);

	if (due_ns == UINT64_MAX || monotonic_ns() < due_ns)
		return;
	worker->timer.last_ns = monotonic_ns();
	array_for_each(struct worker_ring, ring, worker->rings)
		ring_drain(ring);
	if (has_haste && worker->sink.unwinder)
		live_unwinder_hurry(worker->sink.unwinder);
	if (has_haste)
		pages_take(worker);
}

static void worker_serve(struct worker *worker, struct loop *loop)
{
	u64 start_ns = monotonic_ns();

	worker->timer = (struct drain_timer){
		start_ns, start_ns, worker->sink.unwinder && worker->source->stops_at_absent_pages
	};
	while (!worker->is_done) {
		loop_turn(loop, worker->flush_end_ns ? monotonic_ns() + FLUSH_RETRY_NS :
						       drain_timer_due(&worker->timer,
								       worker->workers->has_haste));
		worker_drain_if_due(worker);
		if (worker->is_ending)
			rings_unwatch(worker, loop);
		if (worker->flush_end_ns)
			flush_end(worker);
	}
}

static void *worker_run(void *context)
{
	struct worker *worker = context;
	struct workers *workers = worker->workers;
	struct loop *loop = loop_new();
	bool is_ready;

	worker->tid = gettid();
	priority_raise();
	is_ready = loop && loop_prepare_writing(loop, workers->queue->fd);
	if (!is_ready) {
		sem_post(&workers->started);
		g_clear_pointer(&loop, loop_free);
		return NULL;
	}
	worker->sink.stream =
		(takes_switches(worker) ? capture_stream_new_for_intervals : capture_stream_new)(
			workers->writer, write_port_init(&worker->port, workers->queue, loop));
	array_for_each(struct worker_ring, ring, worker->rings)
		loop_watch(loop, worker->source->rings[ring->index].fd, ring_drain, ring);
	loop_watch(loop, worker->wake_fd, flush_begin, worker);
	loop_watch(loop, worker->haste_fd, haste_heed, worker);
	if (workers->code)
		worker->sink.unwinder = live_unwinder_new(workers->code, worker->sink.stream, loop);
	sem_post(&workers->started);
	worker_serve(worker, loop);
	g_clear_pointer(&worker->sink.unwinder, live_unwinder_free);
	loop_unwatch(loop, worker->wake_fd);
	loop_unwatch(loop, worker->haste_fd);
	write_port_finish(&worker->port);
	loop_free(loop);
	capture_stream_free(worker->sink.stream);
	return NULL;
}

static u32 sample_workers_count(const struct source_request *request)
{
	u32 cpus = request->target->cpu_count;
	u64 group =
		request->settings->call_graph ? 0 : WORKER_RATE_HZ / source_rate_estimate(request);

	group = CLAMP(group, LEAST_CPUS_PER_WORKER, MOST_CPUS_PER_WORKER);
	return (u32)MIN(request->settings->workers ?: (cpus + group - 1) / group, cpus);
}

static void rings_share_out(struct workers *workers, u32 cpu_count)
{
	const struct source *source = workers->source;
	u32 count = workers->count - !!source->switches, nth_cpu = 0;

	for (u32 i = 0; i < source->ring_count; i++) {
		struct worker_ring ring = { .index = i };

		nth_cpu += i && source->rings[i].cpu != source->rings[i - 1].cpu;
		ring.worker = &workers->all[MIN(nth_cpu, cpu_count - 1) * count / cpu_count];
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
			      struct capture_writer *writer, struct write_queue *queue,
			      struct live_code *code, struct process_set *processes)
{
	struct workers *workers = g_new(struct workers, 1);

	*workers = (struct workers){
		.source = source,
		.writer = writer,
		.queue = queue,
		.code = code,
		.processes = processes,
		.wraps = request->settings->keep_last,
		.count = sample_workers_count(request) + !!source->switches,
		.notify_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
		.crowd = CROWD_FOR_EACH_CPU * (u64)cpus_count(&request->target->online),
		.sampled = sampled_code_new(),
	};
	g_mutex_init(&workers->lock);
	workers->all = g_new0(struct worker, workers->count);
	for (struct worker *worker = workers->all; worker < workers->all + workers->count;
	     worker++) {
		worker->workers = workers;
		worker->source = source;
		worker->rings = g_array_new(FALSE, FALSE, sizeof(struct worker_ring));
		worker->wake_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
		worker->haste_fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
		worker->pages = g_array_new(FALSE, FALSE, sizeof(struct page_count));
	}
	rings_share_out(workers, request->target->cpu_count);
	threads_start(workers);
	return workers;
}

static void workers_wake(struct workers *workers)
{
	for (u32 i = 0; i < workers->count; i++)
		eventfd_write(workers->all[i].wake_fd, 1);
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
		buffer_deinit(&worker->sink.kernel_addrs);
		buffer_deinit(&worker->sink.pages.list);
		table_deinit(&worker->sink.pids);
		g_array_unref(worker->pages);
		close(worker->wake_fd);
		close(worker->haste_fd);
	}
	table_deinit(&workers->sampled_pids);
	table_deinit(&workers->discarded);
	g_array_unref(workers->sampled.pids);
	g_array_unref(workers->sampled.pages);
	g_array_unref(workers->sampled.kernel_addrs);
	g_mutex_clear(&workers->lock);
	sem_destroy(&workers->started);
	close(workers->notify_fd);
	g_free(workers->all);
	g_free(workers);
}

void workers_note_threads(struct workers *workers, u64 count)
{
	if (workers->is_crowded || count <= workers->crowd)
		return;
	workers->is_crowded = true;
	for (u32 i = 0; i < workers->count; i++)
		worker_make_real_time(&workers->all[i]);
	priority_real_time_alone();
}

bool workers_are_crowded(const struct workers *workers)
{
	return workers->is_crowded;
}

void workers_set_haste(struct workers *workers, bool has_haste)
{
	if (workers->has_haste == has_haste)
		return;
	workers->has_haste = has_haste;
	for (u32 i = 0; has_haste && i < workers->count; i++)
		eventfd_write(workers->all[i].haste_fd, 1);
}

int workers_notify_fd(const struct workers *workers)
{
	return workers->notify_fd;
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

struct sampled_code workers_take_sampled(struct workers *workers)
{
	struct table *pids = &workers->sampled_pids;
	struct sampled_code code;

	g_mutex_lock(&workers->lock);
	code = workers->sampled;
	workers->sampled = sampled_code_new();
	for (size_t i = 0; i < pids->capacity; i++)
		if (pids->slots[i].value)
			g_array_append_vals(code.pids, &(u32){ (u32)pids->slots[i].key }, 1);
	table_clear(pids);
	g_mutex_unlock(&workers->lock);
	return code;
}

struct workers_counts workers_count(const struct workers *workers)
{
	struct workers_counts counts = {};
	u64 dropped = 0;

	for (u32 i = 0; i < workers->count; i++) {
		const struct worker *worker = &workers->all[i];

		counts.samples += worker->samples;
		counts.lost += worker->lost;
		if (!workers->stopping)
			continue;
		dropped += worker->sink.dropped;
		counts.discarded += worker->discarded;
		counts.snapshot_size += worker->sink.snapshot_size;
		counts.stackless += worker->sink.stackless;
		counts.lost_switches_ns += worker->sink.lost_switches_ns;
	}
	if (counts.lost - dropped - counts.discarded >= MAX(dropped, counts.discarded))
		counts.loss_cause = LOSS_RING_FULL;
	else
		counts.loss_cause = dropped > counts.discarded ? LOSS_HARDWARE : LOSS_DISK_SLOW;
	return counts;
}

GArray *workers_read_totals(struct workers *workers)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct record_totals));

	workers->source->ops->totals(workers->source, all);
	g_mutex_lock(&workers->lock);
	array_for_each(struct record_totals, totals, all) {
		u64 count = table_get(&workers->discarded, totals_key(totals->cpu, totals->event));

		count = MIN(count, totals->stored);
		totals->stored -= count;
		totals->lost += count;
	}
	g_mutex_unlock(&workers->lock);
	return all;
}
