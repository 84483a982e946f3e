// SPDX-License-Identifier: GPL-2.0-only
#include <sys/eventfd.h>

#include "base/clock.h"
#include "capture/advice.h"
#include "linux/cpus.h"
#include "linux/priority.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/forwarder.h"
#include "record/state.h"
#include "record/target.h"

/* With the slack and the time to drain, what is older than a second is on the disk. */
#define TICKS_PER_FLUSH 3
/* The longest that a side-band record is taken to be on its way to a ring. */
#define SETTLE_SLACK_NS (20 * NS_PER_MS)
#define TOTALS_INTERVAL_NS (5 * NS_PER_S)
#define GAP_AFTERMATH_NS (2 * NS_PER_S)
/* The turns of so many threads add up to what an ordinary user's ring of stacks holds. */
#define CROWD_FOR_EACH_CPU 8

static void processes_state(struct recording *recording)
{
	g_autoptr(GArray) pids = NULL;

	recording->periodic.restated_ns = monotonic_ns();
	pids = target_list_processes(&recording->target);
	array_for_each(const u32, pid, pids) {
		task_tracker_read_process(&recording->tracker, *pid);
		/* A large machine takes long enough to fill the rings. */
		sideband_drain(recording->sideband);
	}
}

static void timeline_emit(void *context, const struct record *record)
{
	struct recording *recording = context;

	plugins_call(recording, observe, record);
	capture_write(recording->writer, record);
}

/* Writes the timeline up to @slack_ns ago. */
static void timeline_settle(struct recording *recording, u64 slack_ns)
{
	u64 now_ns = monotonic_ns();

	plugins_call(recording, tick, now_ns);
	/* The slack is too short for a thread that has to wait for a CPU. */
	if (recording->target.forwarder)
		forwarder_await(recording->target.forwarder, now_ns);
	sideband_drain(recording->sideband);
	if (sideband_gap_end(recording->sideband) > recording->periodic.restated_ns &&
	    !recording->result.end)
		processes_state(recording);
	recording->periodic.settled_ns = slack_ns ? now_ns - slack_ns : UINT64_MAX;
	record_sorter_release(&recording->sorter, recording->periodic.settled_ns, timeline_emit,
			      recording);
}

/* After a gap, an orphan is no longer found among the target's descendants; its samples are. */
static bool needs_stating(const struct recording *recording, u32 pid)
{
	const struct process *process =
		timeline_process(recording_timeline(recording), pid, UINT64_MAX);
	u64 gap_end_ns = sideband_gap_end(recording->sideband);

	if (!process || process->doubt_ns != UINT64_MAX)
		return true;
	return gap_end_ns && process->since_ns < gap_end_ns + GAP_AFTERMATH_NS &&
	       monotonic_ns() < gap_end_ns + 2 * GAP_AFTERMATH_NS &&
	       process->until_ns == UINT64_MAX && !process->space.current;
}

static void harvest_take(struct recording *recording)
{
	struct harvest harvest = workers_harvest(recording->workers);

	kernel_symbolizer_ask(&recording->symbolizer, harvest.kernel_addrs);
	for (size_t i = 0; i < harvest.pids.capacity; i++) {
		u32 pid = (u32)harvest.pids.slots[i].key;

		if (!harvest.pids.slots[i].value)
			continue;
		if (!recording->result.end && needs_stating(recording, pid))
			task_tracker_read_process(&recording->tracker, pid);
		plugins_call(recording, process_sampled, pid);
	}
	plugins_call(recording, pages_sampled, harvest.pages);
	g_array_unref(harvest.pages);
	table_deinit(&harvest.pids);
}

static void totals_write(struct recording *recording)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct record_totals));
	u64 fired = 0;

	recording->periodic.totals_ns = monotonic_ns();
	recording->source->ops->totals(recording->source, all);
	array_for_each(struct record_totals, totals, all) {
		workers_correct(recording->workers, totals);
		fired += totals->fired;
	}
	if (fired == recording->periodic.totals_fired && !recording->result.end)
		return;
	recording->periodic.totals_fired = fired;
	array_for_each(const struct record_totals, totals, all)
		recording_submit(recording,
				 &(struct record){ .type = RECORD_TOTALS, .totals = *totals });
	distortion_review(recording, all);
}

static void result_update(struct recording *recording, u64 now_ns)
{
	struct workers_tally tally = workers_tally(recording->workers);
	struct record_result *result = &recording->result;

	result->paused = !recording->is_sampling;
	result->duration_ns = now_ns - recording->start_ns;
	result->samples = tally.samples;
	result->lost = tally.lost;
	result->size = capture_writer_size(recording->writer);
}

static void limits_check(struct recording *recording)
{
	if (recording->output.failure)
		recording_stop(recording, END_FAILURE);
	if (capture_writer_is_full(recording->writer))
		recording_stop(recording, recording->file.limit_reason);
}

static void flush_ask(struct recording *recording)
{
	if (recording->periodic.awaits_flush)
		return;
	recording->periodic.awaits_flush = true;
	workers_flush(recording->workers);
}

static void news_take(void *context)
{
	struct recording *recording = context;
	struct periodic *periodic = &recording->periodic;
	eventfd_t count;

	eventfd_read(workers_news_fd(recording->workers), &count);
	if (periodic->awaits_flush && !workers_are_flushing(recording->workers)) {
		periodic->awaits_flush = false;
		harvest_take(recording);
		if (monotonic_ns() - periodic->totals_ns >= TOTALS_INTERVAL_NS)
			totals_write(recording);
		capture_writer_flush(recording->writer, periodic->settled_ns);
	} else if (capture_writer_wants_flush(recording->writer)) {
		timeline_settle(recording, SETTLE_SLACK_NS);
		capture_writer_flush(recording->writer, periodic->settled_ns);
		/* A quiet worker's block must not wait until the start of its chunk is overwritten.
		 */
		if (recording->settings->keep_last)
			flush_ask(recording);
	}
	limits_check(recording);
}

static void unforeseen_cpus_tell(struct recording *recording, const struct cpu_list *cpus)
{
	for (u32 cpu = 0; cpu < CPU_LIMIT && !recording->settings->cpus; cpu++)
		if (cpu_list_has(cpus, cpu) && !cpu_list_has(&recording->target.cpus, cpu))
			recording_warn(
				recording,
				"warning: CPU %u was added to the machine during the recording, "
				"and is not sampled; record again",
				cpu);
}

static void cpus_follow(struct recording *recording, bool was_woken)
{
	struct cpu_arrivals arrivals;
	GError *error = NULL;

	if (!cpu_watch_check(&recording->cpu_watch, was_woken, &arrivals) || recording->result.end)
		return;
	if (!sideband_rejoin(recording->sideband, &arrivals.cpus, arrivals.since_ns, &error) ||
	    !source_rejoin(recording->source, &arrivals.cpus, &error)) {
		recording_fail(recording, error);
		return;
	}
	unforeseen_cpus_tell(recording, &arrivals.cpus);
	if (sideband_gap_end(recording->sideband) > recording->periodic.restated_ns)
		processes_state(recording);
}

static void devices_changed(void *context)
{
	cpus_follow(context, true);
}

static void crowd_watch(struct recording *recording, u64 thread_count)
{
	struct periodic *periodic = &recording->periodic;

	if (periodic->is_crowded || thread_count <= periodic->crowd)
		return;
	periodic->is_crowded = true;
	workers_insist(recording->workers);
	priority_insist_alone();
}

static void tick(struct recording *recording, u64 now_ns)
{
	const struct record_observer *observer = recording->observer;
	struct periodic *periodic = &recording->periodic;
	bool is_flush = periodic->ticks++ % TICKS_PER_FLUSH == 0;
	GError *error = NULL;

	periodic->tick_ns = now_ns;
	/* Without stacks, a ring holds enough for a worker to notice by itself. */
	if (recording->settings->call_graph && !periodic->is_crowded)
		crowd_watch(recording, proc_count_runnable());
	cpus_follow(recording, false);
	sideband_restate(recording->sideband);
	timeline_settle(recording, SETTLE_SLACK_NS);
	if (kernel_symbolizer_collect(&recording->symbolizer, recording->writer))
		capture_writer_flush(recording->writer, periodic->settled_ns);
	if (is_flush)
		flush_ask(recording);
	result_update(recording, now_ns);
	limits_check(recording);
	if (capture_file_is_short_of_space(&recording->file, recording->result.size,
					   recording->output.queued_bytes))
		recording_stop(recording, END_DISK_SPACE);
	if (is_flush && recording->file.is_file &&
	    !file_guard_check(&recording->file.guard, recording->file.path, &error))
		recording_fail(recording, error);
	if (observer->progress)
		observer->progress(observer->context, &recording->result);
}

void periodic_start(struct recording *recording)
{
	recording->periodic.crowd = CROWD_FOR_EACH_CPU * (u64)cpus_count(&recording->target.online);
	crowd_watch(recording, proc_count_runnable());
	loop_watch(recording->loop, workers_news_fd(recording->workers), news_take, recording);
	if (recording->cpu_watch.fd >= 0)
		loop_watch(recording->loop, recording->cpu_watch.fd, devices_changed, recording);
	sideband_survey(recording->sideband);
	if (recording->target.scope != SCOPE_COMMAND)
		processes_state(recording);
	recording->periodic.tick_ns = monotonic_ns();
}

static u64 duration_end(const struct recording *recording)
{
	u64 duration_ns = recording->settings->duration_ns ?: UINT64_MAX;

	return recording->start_ns + MIN(duration_ns, UINT64_MAX - recording->start_ns);
}

u64 periodic_deadline(const struct recording *recording)
{
	u64 tick_ns = recording->periodic.tick_ns + RECORDING_TICK_NS;
	u64 survey_ns = sideband_survey_deadline(recording->sideband);

	return MIN(MIN(tick_ns, survey_ns),
		   MIN(recording->periodic.tend_ns, duration_end(recording)));
}

static u64 source_tend(const struct recording *recording)
{
	struct source *source = recording->source;

	if (!source->ops->tend)
		return UINT64_MAX;
	return source->ops->tend(source, recording->periodic.is_crowded);
}

void periodic_advance(struct recording *recording)
{
	u64 now_ns = monotonic_ns();

	crowd_watch(recording, sideband_thread_count(recording->sideband));
	recording->periodic.tend_ns = source_tend(recording);
	if (now_ns >= duration_end(recording))
		recording_stop(recording, END_DURATION);
	if (!recording->result.end)
		sideband_survey(recording->sideband);
	if (!recording->result.end && now_ns >= recording->periodic.tick_ns + RECORDING_TICK_NS)
		tick(recording, now_ns);
}

static void lost_switches_tell(struct recording *recording)
{
	struct workers_tally tally = workers_tally(recording->workers);
	u64 lost_ns = tally.lost_switches_ns;
	g_autofree char *time = time_format(lost_ns);
	g_autofree char *advice =
		advice_join(recording->advice,
			    TOPICS(tally.discarded ? ADVICE_FASTER_OUTPUT : ADVICE_LARGER_RINGS));

	if (lost_ns)
		notice(&recording->notices,
		       "the context switches of %s were lost, as the %s did not keep up%s%s", time,
		       tally.discarded ? "output" : "collector", advice ? "; " : "", advice ?: "");
}

static void chief_loss_find(struct recording *recording)
{
	struct workers_tally tally = workers_tally(recording->workers);
	u64 to_rings = tally.lost - tally.dropped - tally.discarded;
	enum loss_cause cause = tally.dropped > tally.discarded ? LOSS_HARDWARE : LOSS_DISK_SLOW;

	recording->result.loss_cause =
		to_rings >= MAX(tally.dropped, tally.discarded) ? LOSS_RING_FULL : cause;
}

static void stackless_tell(struct recording *recording)
{
	struct workers_tally tally = workers_tally(recording->workers);
	g_autofree char *less =
		advice_join(recording->advice, TOPICS(ADVICE_LOWER_RATE, ADVICE_SHORTER_STACKS));
	g_autofree char *advice = remedies_join(
		REMEDIES(remedy_sudo(), { "give blip CAP_SYS_NICE", !rights_allow_priority() },
			 { less, true }));

	if (tally.stackless)
		recording_warn(recording,
			       "%" PRIu64 " of %" PRIu64 " samples were kept without their stacks, "
			       "as other threads kept the collector from running%s%s",
			       tally.stackless, tally.samples, advice ? "; " : "", advice ?: "");
}

static void missed_threads_tell(struct recording *recording)
{
	struct forwarder *forwarder = recording->target.forwarder;
	g_autofree char *text = forwarder ? forwarder_describe_missed(forwarder) : NULL;

	if (text)
		recording_warn(recording, "warning: %s", text);
}

void periodic_finish(struct recording *recording)
{
	struct record_result *result = &recording->result;

	workers_stop(recording->workers);
	advice_update(recording);
	result->advice = recording->advice;
	chief_loss_find(recording);
	lost_switches_tell(recording);
	stackless_tell(recording);
	missed_threads_tell(recording);
	timeline_settle(recording, 0);
	harvest_take(recording);
	plugins_call(recording, finish);
	totals_write(recording);
	kernel_symbolizer_wait(&recording->symbolizer);
	kernel_symbolizer_collect(&recording->symbolizer, recording->writer);

	recording_heed_shortage(recording);
	/* The last samples may be the ones that did not fit. */
	if (capture_writer_is_full(recording->writer) && result->end != END_FAILURE)
		result->end = recording->file.limit_reason;
	capture_writer_close(recording->writer,
			     &(struct record_end){ recording->end_ns, result->end });
	result_update(recording, recording->end_ns);
}
