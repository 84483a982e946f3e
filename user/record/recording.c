// SPDX-License-Identifier: GPL-2.0-only
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "linux/priority.h"
#include "linux/proc.h"
#include "record/kernel_symbolizer.h"
#include "record/live_timeline.h"
#include "record/program_files.h"
#include "record/recording.h"
#include "record/runs.h"
#include "record/start_facts.h"
#include "record/warnings.h"

#define SPARE_FILES 512
/* So that, with the time to settle and drain, whatever is older than a second is on the disk. */
#define TICKS_PER_FLUSH 3
#define TOTALS_INTERVAL_NS (5 * NS_PER_S)
/* How long the capture that this one has pushed out may keep its room on the disk. */
#define REPLACED_FILE_NS (10 * NS_PER_S)

struct recording {
	const struct record_settings *settings;
	const struct record_observer *observer;
	struct record_result result;
	struct notices notices;
	GAsyncQueue *held_notices; /* until the recording has begun */
	_Atomic bool has_begun;

	struct account owner;
	struct signals signals;
	struct loop *loop;
	struct command command;
	struct runs runs;
	struct sampler sampler;
	struct workers *workers;
	struct live_timeline timeline;
	struct kernel_symbolizer symbolizer;
	struct capture_output output;
	struct adviser adviser;
	struct plugin_host host;
	GArray *plugins; /* of struct open_plugin */
	GArray *metrics; /* of struct record_metric */

	u64 start_ns;
	u64 tick_ns;  /* of the last tick */
	u64 flush_ns; /* when the last flush was asked for */
	u64 totals_ns;
	u64 ticks;
	u64 totals_fired; /* as last written */
	u64 tend_ns;	  /* when the source or a runtime wants its next turn */
	bool awaits_flush;
	bool has_warned_of_cost;
};

/* Holds notices back at first, so that a refused recording says one thing: why. */
static void notice_pass(void *context, const char *text)
{
	struct recording *recording = context;

	/* After a shortage, drop the notice: it may be one more effect of that shortage. */
	if (shortage_has_occurred())
		return;
	if (!recording->has_begun)
		g_async_queue_push(recording->held_notices, g_strdup(text));
	else
		notice(recording->observer->notices, "%s", text);
}

static void pause_pass(void *plugins, bool paused)
{
	plugins_call((GArray *)plugins, paused, paused);
}

/* Fails the recording if any thread has met a shortage, even if it has ended otherwise. */
static void shortage_heed(struct sampler *sampler)
{
	GError *error = NULL;

	if (shortage_check(&error))
		return;
	sampler_fail(sampler, error);
	sampler->end = END_FAILURE;
}

/* Saves what the samples since the last flush will need for their names. */
static void sampled_code_save(struct recording *recording)
{
	struct sampled_code code = workers_take_sampled(recording->workers);

	kernel_symbolizer_ask(&recording->symbolizer, code.kernel_addrs, recording->output.writer);
	live_timeline_check(&recording->timeline, code.pids);
	plugins_call(recording->plugins, sampled, code.pids, code.pages);
	live_timeline_write_runtimes(&recording->timeline);
	g_array_unref(code.pids);
	g_array_unref(code.pages);
}

static void totals_write(struct recording *recording)
{
	g_autoptr(GArray) all = workers_read_totals(recording->workers);
	struct record_totals sum = totals_sum(all);

	recording->totals_ns = monotonic_ns();
	if (sum.fired == recording->totals_fired && !recording->sampler.end)
		return;
	recording->totals_fired = sum.fired;
	array_for_each(const struct record_totals, totals, all)
		capture_output_add(&recording->output,
				   &(struct record){ RECORD_TOTALS, .totals = *totals });
	if (!recording->has_warned_of_cost)
		recording->has_warned_of_cost = warn_of_measured_cost(&recording->adviser, &sum);
}

static void result_update(struct recording *recording, u64 now_ns)
{
	struct workers_counts counts = workers_count(recording->workers);
	struct record_result *result = &recording->result;

	result->paused = !recording->sampler.is_running;
	result->duration_ns = now_ns - recording->start_ns;
	result->samples = counts.samples - capture_writer_dropped(recording->output.writer);
	result->lost = counts.lost;
	result->loss_cause = counts.loss_cause;
	result->size = capture_writer_size(recording->output.writer);
	result->runs = recording->runs.count;
}

static void limits_check(struct recording *recording)
{
	if (recording->output.queue.failure)
		sampler_stop(&recording->sampler, END_FAILURE);
	if (capture_writer_is_full(recording->output.writer))
		sampler_stop(&recording->sampler, recording->output.file.limit_reason);
}

static void flush_ask(struct recording *recording)
{
	if (recording->awaits_flush)
		return;
	recording->flush_ns = monotonic_ns();
	workers_flush(recording->workers);
	recording->awaits_flush = true;
}

static void workers_ready(void *context)
{
	struct recording *recording = context;
	struct capture_writer *writer = recording->output.writer;
	eventfd_t count;

	eventfd_read(workers_notify_fd(recording->workers), &count);
	if (recording->awaits_flush && !workers_are_flushing(recording->workers)) {
		recording->awaits_flush = false;
		if (recording->timeline.code)
			live_code_forget(recording->timeline.code, recording->flush_ns);
		sampled_code_save(recording);
		if (monotonic_ns() - recording->totals_ns >= TOTALS_INTERVAL_NS)
			totals_write(recording);
		capture_output_flush(&recording->output, recording->timeline.settled_ns);
		capture_writer_release(writer);
	} else if (capture_writer_wants_flush(writer)) {
		live_timeline_settle(&recording->timeline, false);
		capture_output_flush(&recording->output, recording->timeline.settled_ns);
		/* A quiet worker's block must be out before its chunk's start is overwritten. */
		if (recording->settings->keep_last)
			flush_ask(recording);
	}
	limits_check(recording);
}

static void cpus_follow(struct recording *recording, bool was_woken)
{
	if (sampler_follow_cpus(&recording->sampler, &recording->output, was_woken))
		live_timeline_mend(&recording->timeline);
}

static struct live_horizon mappings_horizon(void *context)
{
	const struct sideband *sideband = ((struct recording *)context)->sampler.sideband;
	u64 complete_ns = sideband_passed_ns(sideband);

	return (struct live_horizon){ sideband_quiet_ns(sideband), complete_ns };
}

static void mappings_wanted(void *context)
{
	live_timeline_catch_up(&((struct recording *)context)->timeline);
}

static void devices_changed(void *recording)
{
	cpus_follow(recording, true);
}

static void tick(struct recording *recording, u64 now_ns)
{
	const struct record_observer *observer = recording->observer;
	struct capture_output *output = &recording->output;
	bool is_flush = ++recording->ticks % TICKS_PER_FLUSH == 0;
	GError *error = NULL;

	recording->tick_ns = now_ns;
	/* Without stacks a ring lasts long enough for a worker to notice that it is behind. */
	if (recording->settings->call_graph && !workers_are_crowded(recording->workers))
		workers_note_threads(recording->workers, proc_count_runnable());
	cpus_follow(recording, false);
	sideband_reread_mappings(recording->sampler.sideband);
	live_timeline_settle(&recording->timeline, false);
	if (recording->timeline.code)
		live_code_update(recording->timeline.code);
	if (kernel_symbolizer_collect(&recording->symbolizer, output->writer))
		capture_output_flush(output, recording->timeline.settled_ns);
	if (is_flush || output->wants_flush || capture_writer_is_tight(output->writer))
		flush_ask(recording);
	output->wants_flush = false;
	result_update(recording, now_ns);
	limits_check(recording);
	if (capture_file_is_short_of_space(&output->file, recording->result.size,
					   output->queue.queued_bytes))
		sampler_stop(&recording->sampler, END_DISK_SPACE);
	if (is_flush && output->file.is_file && !file_guard_check(&output->file.guard, &error))
		sampler_fail(&recording->sampler, error);
	if (now_ns - recording->start_ns >= REPLACED_FILE_NS)
		capture_file_free_replaced(&output->file);
	if (observer->progress)
		observer->progress(observer->context, &recording->result);
}

/* One turn of the loop, and whatever is due after it. */
static void recording_turn(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	struct source *source = sampler->source;
	u64 duration_ns = recording->settings->duration_ns ?: UINT64_MAX;
	u64 end_ns = recording->start_ns + MIN(duration_ns, UINT64_MAX - recording->start_ns);
	u64 tick_ns = recording->tick_ns + RECORDING_TICK_NS;
	u64 survey_ns = sideband_survey_deadline(sampler->sideband), now_ns;

	loop_turn(recording->loop, MIN(MIN(tick_ns, survey_ns), MIN(recording->tend_ns, end_ns)));
	now_ns = monotonic_ns();
	workers_note_threads(recording->workers, sideband_thread_count(sampler->sideband));
	recording->tend_ns = live_timeline_tend_runtimes(&recording->timeline, now_ns);
	workers_set_haste(recording->workers,
			  process_set_needs_haste(recording->timeline.processes, now_ns));
	if (source->ops->tend) {
		u64 due_ns = source->ops->tend(source, workers_are_crowded(recording->workers));

		recording->tend_ns = MIN(recording->tend_ns, due_ns);
	}
	if (now_ns >= end_ns)
		sampler_stop(sampler, END_DURATION);
	if (!sampler->end)
		sideband_survey(sampler->sideband);
	if (!sampler->end && now_ns >= tick_ns)
		tick(recording, now_ns);
	shortage_heed(sampler);
}

/* Raises the limit on open files, keeping @spare back for what is opened after attaching. */
static void file_limit_raise(const struct recording *recording, rlim_t spare)
{
	rlim_t most = recording->command.file_limit.rlim_max;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most - MIN(spare, most / 4), most });
}

static void recording_init(struct recording *recording)
{
	const struct record_settings *settings = recording->settings;
	struct capture_output *output = &recording->output;
	struct sampler *sampler = &recording->sampler;
	struct command *command = &recording->command;
	struct notices *notices = &recording->notices;
	struct loop *loop;

	*notices = (struct notices){ notice_pass, recording };
	recording->held_notices = g_async_queue_new_full(g_free);
	recording->plugins = g_array_new(FALSE, FALSE, sizeof(struct open_plugin));
	recording->metrics = g_array_new(FALSE, FALSE, sizeof(struct record_metric));
	capture_output_init(output, notices);
	*sampler = (struct sampler){ .pausing = pause_pass, .context = recording->plugins };
	sampler_init(sampler, settings, notices);
	live_timeline_init(&recording->timeline, sampler, output, recording->plugins);
	if (settings->call_graph == CALL_GRAPH_UNWIND)
		recording->timeline.code = live_code_new(&recording->timeline.tracker.vdso,
							 recording->timeline.processes, notices);
	kernel_symbolizer_init(&recording->symbolizer);
	command_init(command, settings, &recording->signals);
	file_limit_raise(recording, SPARE_FILES);

	recording->loop = loop = loop_new();
	if (loop && loop_refusal(loop))
		notice(notices, "io_uring is not available (%s); using ordinary writes",
		       g_strerror(loop_refusal(loop)));
	recording->runs = (struct runs){ sampler, output, command, loop };
	recording->host = (struct plugin_host){ settings,
						notices,
						&recording->owner,
						command,
						loop,
						sampler,
						output,
						recording->timeline.processes };
	recording->adviser = (struct adviser){ settings, sampler, .output = output };
	recording->adviser.has_kernel_names = recording->symbolizer.symbols;
	recording->adviser.advice = g_array_new(FALSE, FALSE, sizeof(struct record_advice));
}

static bool may_sample_kernel(const struct source_request *request)
{
	for (u32 i = 0; i < request->events.count; i++)
		if (request->events.events[i].in_kernel)
			return true;
	return request->settings->context_switches;
}

/* Does what would otherwise compete with the program, before any ring is open that could fill. */
static void names_prepare(struct recording *recording)
{
	const struct record_settings *settings = recording->settings;
	g_autofree char *program = settings->command ? program_path_find(settings) : NULL;

	if (program)
		task_tracker_expect(&recording->timeline.tracker, program);
	if (may_sample_kernel(&recording->sampler.request))
		kernel_symbolizer_prepare(&recording->symbolizer);
}

/* Makes every check that needs no file. Plugins open early, to prepare machine and command. */
static bool sampling_open(struct recording *recording, GError **error)
{
	if (!target_init(&recording->sampler.target, recording->settings, error) ||
	    !command_prepare(&recording->command, error))
		return false;
	names_prepare(recording);
	if (!plugins_open(recording->plugins, &recording->host, error))
		return false;
	if (recording->settings->command)
		plugins_call(recording->plugins, environment, &recording->command.environment);
	if (!runs_prepare(&recording->runs, error) ||
	    !sampler_open(&recording->sampler, &recording->timeline.tracker, recording->loop,
			  recording->metrics, error))
		return false;
	file_limit_raise(recording, 0);
	recording->adviser.source = recording->sampler.source;
	warn_of_blind_spots(&recording->adviser);
	return shortage_check(error);
}

static bool walk_describe(void *context, u32 pid, const struct walk_program *program)
{
	struct source *source = context;

	return source->ops->describe(source, pid, program);
}

static bool capture_open(struct recording *recording, GError **error)
{
	struct capture_output *output = &recording->output;
	struct live_code *code = recording->timeline.code;
	struct live_feed feed = { mappings_horizon, mappings_wanted, recording,
				  recording->sampler.source->stops_at_absent_pages };

	if (!capture_output_open(output, &recording->owner, recording->loop, error))
		return false;
	if (code && recording->sampler.source->ops->describe) {
		struct process_services *services =
			process_set_services(recording->timeline.processes);

		services->describe = walk_describe;
		services->context = recording->sampler.source;
	}
	if (code && !live_code_start(code, feed, recording->loop))
		return shortage_check(error);
	recording->workers =
		workers_start(recording->sampler.source, &recording->sampler.request,
			      output->writer, &output->queue, code, recording->timeline.processes);
	recording->adviser.workers = recording->workers;
	return shortage_check(error) && plugins_start(recording->plugins, error);
}

/* What takes time is done before the counters start, and they start before the command's exec. */
static bool sampling_begin(struct recording *recording, GError **error)
{
	struct capture_output *output = &recording->output;
	struct sampler *sampler = &recording->sampler;

	recording->has_warned_of_cost = warn_of_expected_cost(&recording->adviser);
	priority_raise_alone();
	workers_note_threads(recording->workers, proc_count_runnable());
	loop_watch(recording->loop, workers_notify_fd(recording->workers), workers_ready,
		   recording);
	if (sampler->cpu_watch.fd >= 0)
		loop_watch(recording->loop, sampler->cpu_watch.fd, devices_changed, recording);
	live_timeline_start(&recording->timeline);
	if (recording->timeline.code)
		live_code_update(recording->timeline.code);
	recording->tick_ns = monotonic_ns();
	recording->tend_ns = live_timeline_tend_runtimes(&recording->timeline, recording->tick_ns);
	start_facts_write(output, sampler, &recording->timeline.tracker.vdso, recording->metrics);
	adviser_update(&recording->adviser);
	recording->start_ns = start_facts_write_setup(output, sampler, recording->owner.uid,
						      recording->symbolizer.symbols);
	if (!sampler_start(sampler, output, recording->start_ns, error) || !shortage_check(error) ||
	    (recording->settings->command && !runs_release(&recording->runs, error)))
		return false;

	recording->has_begun = true;
	for (char *text; (text = g_async_queue_try_pop(recording->held_notices)); g_free(text))
		notice_pass(recording, text);
	capture_output_commit(output);
	return true;
}

/* After sampling has stopped: brings everything that is left into the capture, and ends it. */
static void capture_complete(struct recording *recording)
{
	struct capture_writer *writer = recording->output.writer;
	struct sampler *sampler = &recording->sampler;

	/* The workers need the mappings of their last samples. */
	live_timeline_catch_up(&recording->timeline);
	workers_stop(recording->workers);
	adviser_update(&recording->adviser);
	warn_of_losses(&recording->adviser);
	live_timeline_settle(&recording->timeline, true);
	sampled_code_save(recording);
	plugins_call(recording->plugins, finish);
	live_timeline_write_runtimes(&recording->timeline);
	totals_write(recording);
	kernel_symbolizer_wait(&recording->symbolizer);
	kernel_symbolizer_collect(&recording->symbolizer, writer);

	shortage_heed(sampler);
	/* The last samples may be the ones that did not fit. */
	if (capture_writer_is_full(writer) && sampler->end != END_FAILURE)
		sampler->end = recording->output.file.limit_reason;
	capture_writer_close(writer, &(struct record_end){ sampler->end_ns, sampler->end });
	result_update(recording, sampler->end_ns);
}

/* In this order: workers read the source, and its counters would upset what plugins put back. */
static void sampling_close(struct recording *recording)
{
	if (recording->workers)
		loop_unwatch(recording->loop, workers_notify_fd(recording->workers));
	g_clear_pointer(&recording->workers, workers_free);
	sampler_close(&recording->sampler, recording->loop);
	g_clear_pointer(&recording->timeline.code, live_code_free);
	plugins_call(recording->plugins, close);
	g_clear_pointer(&recording->timeline.processes, process_set_free);
	g_array_set_size(recording->plugins, 0);
}

/* The machine gets its counters back before a slow disk or a running command is waited for. */
static void recording_finish(struct recording *recording)
{
	const struct record_observer *observer = recording->observer;
	struct record_result *result = &recording->result;
	struct sampler *sampler = &recording->sampler;
	GError *error = NULL;

	capture_complete(recording);
	sampling_close(recording);
	shortage_heed(sampler);
	if (!capture_output_finish(&recording->output, &result->moved_path, &error))
		sampler_fail(sampler, g_steal_pointer(&error));
	if (!capture_output_close(&recording->output, &error)) {
		sampler_fail(sampler, error);
		sampler->end = END_FAILURE;
	}

	result->end = sampler->end;
	result->advice = recording->adviser.advice;
	result->is_closed = true;
	result->command_is_running = recording->command.pid;
	if (observer->closed)
		observer->closed(observer->context, result, sampler->failure);
	g_clear_pointer(&result->moved_path, g_free);
	while (recording->command.pid)
		loop_turn(recording->loop, UINT64_MAX);
	result->command_is_running = false;
	result->exit_status = recording->runs.exit_status;
}

static void recording_deinit(struct recording *recording)
{
	sampling_close(recording);
	task_tracker_deinit(&recording->timeline.tracker);
	capture_output_deinit(&recording->output);
	g_clear_pointer(&recording->loop, loop_free);
	runs_deinit(&recording->runs);
	command_deinit(&recording->command);
	target_deinit(&recording->sampler.target);
	kernel_symbolizer_deinit(&recording->symbolizer);
	g_array_unref(recording->adviser.advice);
	g_array_unref(recording->metrics);
	g_array_unref(recording->plugins);
	g_async_queue_unref(recording->held_notices);
	setrlimit(RLIMIT_NOFILE, &recording->command.file_limit);
}

static bool recording_make(struct recording *recording, GError **error)
{
	if (!shortage_check(error) || !sampling_open(recording, error) ||
	    !capture_open(recording, error) || !sampling_begin(recording, error))
		return false;
	while (!recording->sampler.end)
		recording_turn(recording);
	recording_finish(recording);
	if (recording->sampler.failure)
		g_propagate_error(error, recording->sampler.failure);
	return !recording->sampler.failure;
}

/*
 * Signals are blocked before any thread starts, so that all inherit the mask, and until the file of
 * a refused recording has been removed.
 */
static bool recording_make_uninterrupted(struct recording *recording, GError **error)
{
	bool succeeded = signals_init(&recording->signals, error);

	if (succeeded) {
		recording_init(recording);
		succeeded = recording_make(recording, error);
		recording_deinit(recording);
	}
	signals_deinit(&recording->signals);
	return succeeded;
}

bool recording_run(const struct record_settings *settings, const struct record_observer *observer,
		   struct record_result *result, GError **error)
{
	g_autofree struct recording *recording = g_new0(struct recording, 1);
	shortage_handler handler = shortage_set_handler(NULL);
	struct capture_file *file = &recording->output.file;
	bool succeeded;

	recording->settings = settings;
	recording->observer = observer;
	account_init_invoker(&recording->owner);
	succeeded = capture_file_find(file, settings, &recording->owner, error) &&
		    recording_make_uninterrupted(recording, error);
	capture_file_close(file);
	account_deinit(&recording->owner);
	if (!succeeded && !recording->has_begun)
		shortage_check(error);
	shortage_set_handler(handler);
	*result = recording->result;
	return succeeded;
}
