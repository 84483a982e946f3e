// SPDX-License-Identifier: GPL-2.0-only
#include "base/error.h"
#include "base/shortage.h"
#include "linux/priority.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/attach_mode.h"
#include "record/sched/switches.h"
#include "record/state.h"
#include "record/target.h"

#define SPARE_FILES 512

/* A refused recording says one thing: why. */
static void notice_pass(void *context, const char *text)
{
	struct recording *recording = context;

	/* It may be one more effect of that. */
	if (shortage_has_occurred())
		return;
	if (!recording->has_begun)
		g_async_queue_push(recording->held_notices, g_strdup(text));
	else
		notice(recording->observer->notices, "%s", text);
}

static void notices_release(struct recording *recording)
{
	recording->has_begun = true;
	for (char *text; (text = g_async_queue_try_pop(recording->held_notices)); g_free(text))
		notice_pass(recording, text);
}

static void file_pass(void *context, const struct record_mapping *mapping, int fd)
{
	struct recording *recording = context;

	plugins_call(recording, file_mapped, mapping, fd);
}

static void process_pass(void *context, const struct record *record)
{
	struct recording *recording = context;

	plugins_call(recording, process_begun, record);
}

static void request_set_interval(struct source_request *request, u64 interval_ns)
{
	request->interval_ns = interval_ns;
	request->frequency_hz = MAX((NS_PER_S + interval_ns / 2) / interval_ns, 1);
}

static struct source_request request_make(struct recording *recording)
{
	const struct record_settings *settings = recording->settings;
	struct source_request request = {
		.settings = settings,
		.target = &recording->target,
		.events = settings->events,
		.notices = &recording->notices,
	};

	request_set_interval(&request,
			     settings->interval_ns ?: NS_PER_S / RECORD_DEFAULT_FREQUENCY);
	if (!request.events.count)
		request.events.events[request.events.count++] = event_default(true);
	return request;
}

/* Attaching takes a descriptor for each thread and CPU, and must leave some for the rest. */
static void file_limit_raise(const struct recording *recording, rlim_t spare)
{
	rlim_t most = recording->command.file_limit.rlim_max;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most - MIN(spare, most / 4), most });
}

static void recording_init(struct recording *recording)
{
	recording->notices = (struct notices){ notice_pass, recording };
	recording->held_notices = g_async_queue_new_full(g_free);
	recording->advice = advice_new();
	recording->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
	recording->waiting_fds = g_array_new(FALSE, FALSE, sizeof(int));
	recording->command.pidfd = recording->command.pause_state_fd = recording->cpu_watch.fd = -1;
	recording->request = request_make(recording);
	recording->tracker =
		(struct task_tracker){ &recording->sorter, file_pass, process_pass, recording };
	record_sorter_init(&recording->sorter);
	task_tracker_init(&recording->tracker);
	kernel_symbolizer_init(&recording->symbolizer);

	getrlimit(RLIMIT_NOFILE, &recording->command.file_limit);
	file_limit_raise(recording, SPARE_FILES);

	recording->loop = loop_new();
	if (recording->loop && loop_refusal(recording->loop))
		notice(&recording->notices, "io_uring is not available (%s); using ordinary writes",
		       g_strerror(loop_refusal(recording->loop)));
}

/* Gives back the counters, the rings and what the parts hold, as soon as the capture is closed. */
static void sampling_close(struct recording *recording)
{
	struct source *source = g_steal_pointer(&recording->source);

	if (recording->workers)
		loop_unwatch(recording->loop, workers_news_fd(recording->workers));
	g_clear_pointer(&recording->workers, workers_free);
	if (recording->cpu_watch.fd >= 0)
		loop_unwatch(recording->loop, recording->cpu_watch.fd);
	cpu_watch_deinit(&recording->cpu_watch);
	g_clear_pointer(&recording->sideband, sideband_close);
	if (source)
		source_close(source);
	attach_mode_close(&recording->target);
	plugins_call(recording, close);
	g_array_set_size(recording->parts, 0);
}

static void recording_deinit(struct recording *recording)
{
	sampling_close(recording);
	if (recording->writer)
		write_port_finish(&recording->port);
	g_clear_pointer(&recording->loop, loop_free);
	runs_deinit(recording);
	if (recording->writer) {
		capture_writer_free(recording->writer);
		write_queue_deinit(&recording->output);
	}
	target_deinit(&recording->target);
	kernel_symbolizer_deinit(&recording->symbolizer);
	task_tracker_deinit(&recording->tracker);
	record_sorter_deinit(&recording->sorter);
	account_deinit(&recording->command_user);
	for (u32 i = 0; i < CAPTURE_MAX_METRICS; i++)
		g_free(recording->metric_refusals[i]);
	g_array_unref(recording->advice);
	g_array_unref(recording->parts);
	g_array_unref(recording->waiting_fds);
	g_async_queue_unref(recording->held_notices);
	setrlimit(RLIMIT_NOFILE, &recording->command.file_limit);
}

static bool command_user_find(struct recording *recording, GError **error)
{
	if (recording->settings->user)
		return account_init_named(&recording->command_user, recording->settings->user,
					  error);
	account_init_current(&recording->command_user);
	return true;
}

static void tell_kernel_unseen(struct recording *recording)
{
	g_autofree char *advice = advice_kernel(recording);

	if (advice)
		notice(&recording->notices, "sampling user code only; for the kernel's share, %s",
		       advice);
	else
		notice(&recording->notices,
		       "sampling user code only, as a security policy hides the kernel");
}

static void tell_wakeups_unseen(struct recording *recording)
{
	const struct record_switches *fact = switches_fact(recording->source->switches);
	const char *cause = wake_blindness_text(fact->blind_spots);
	g_autofree char *advice = advice_wakeups(recording);

	if (cause)
		notice(&recording->notices, "recording no wake-ups, %s%s%s", cause,
		       advice ? "; " : "", advice ?: "");
}

/* Every check that needs no file. */
static bool sampling_open(struct recording *recording, GError **error)
{
	if (!target_init(&recording->target, recording->settings, error) ||
	    !command_user_find(recording, error) || !plugins_open(recording, error) ||
	    !runs_prepare(recording, error) ||
	    !attach_mode_choose(&recording->target, &recording->request, error))
		return false;
	cpu_watch_init(&recording->cpu_watch, &recording->target.online);
	/* First, because the source's rings may use up the memory that a user can lock. */
	recording->sideband =
		sideband_open(&recording->request, &recording->tracker, recording->loop, error);
	recording->source = recording->sideband ? metric_probe_open(recording, error) : NULL;
	if (!recording->source)
		return false;
	file_limit_raise(recording, 0);
	if (recording->source->interval_ns)
		request_set_interval(&recording->request, recording->source->interval_ns);
	recording->result.source = recording->source->ops->name;
	if (recording->source->lowered_hz)
		notice(&recording->notices,
		       "taking %" PRIu64 " samples a second, the most that "
		       "kernel.perf_event_max_sample_rate allows",
		       recording->source->lowered_hz);
	if (recording->source->switches)
		tell_wakeups_unseen(recording);
	if (recording->source->blind_spots & BLIND_KERNEL)
		tell_kernel_unseen(recording);
	return true;
}

static bool capture_begin(struct recording *recording, GError **error)
{
	struct capture_file *file = &recording->file;

	if (!capture_file_open(file, &recording->owner, error))
		return false;
	if (!loop_prepare_writing(recording->loop, file->fd))
		return shortage_check(error);
	write_queue_init(&recording->output, file->fd, file->is_file);
	recording->writer = capture_writer_new(
		write_port_init(&recording->port, &recording->output, recording->loop),
		file->limit);
	recording->workers = workers_start(recording->source, &recording->request,
					   recording->writer, &recording->output);
	return shortage_check(error) && plugins_start(recording, error);
}

static bool sampling_begin(struct recording *recording, GError **error)
{
	struct source *source = recording->source;
	GError *late = NULL;

	distortion_foresee(recording);
	priority_lead_alone();
	periodic_start(recording);
	preamble_write(recording);
	recording->is_sampling = !recording->settings->start_paused;
	if (!recording->is_sampling)
		recording_submit(recording,
				 &(struct record){ .type = RECORD_PAUSE,
						   .pause = { recording->start_ns, 0, true } });
	else if (!source_resume(source, error))
		return false;
	if (!shortage_check(error) || !runs_begin(recording, error))
		return false;

	notices_release(recording);
	if (recording->file.diversion.log_name)
		recording_warn(
			recording,
			"the capture took both standard output and error, so all other output is in %s",
			recording->file.diversion.log_name);
	if (!capture_file_commit(&recording->file, &late)) {
		notice(&recording->notices, "%s", late->message);
		g_error_free(late);
	}
	return true;
}

/* After the last write. */
static void file_inspect(struct recording *recording)
{
	struct capture_file *file = &recording->file;
	GError *error = NULL;

	if (!file->is_file)
		return;
	if (!file_guard_check(&file->guard, file->path, &error) ||
	    !file_guard_check_size(&file->guard, file->path, recording->result.size, &error))
		recording_fail(recording, error);
	else
		recording->result.moved_path = g_steal_pointer(&file->guard.moved_path);
}

static void capture_finish(struct recording *recording)
{
	GError *error = NULL;
	int errnum;

	periodic_finish(recording);
	sampling_close(recording);
	recording_heed_shortage(recording);
	write_port_finish(&recording->port);
	if (!recording->output.failure)
		file_inspect(recording);
	errnum = capture_file_close(&recording->file);
	array_for_each(int, fd, recording->waiting_fds)
		close(*fd);
	errnum = recording->output.failure ?: errnum;
	if (errnum) {
		fail(&error,
		     "cannot write '%s': %s; the capture is incomplete, but readable up to there",
		     recording->settings->output,
		     recording->output.is_given_up ? "its reader has stopped reading" :
						     g_strerror(errnum));
		recording_fail(recording, error);
		recording->result.end = END_FAILURE;
	}
}

static bool recording_make(struct recording *recording, GError **error)
{
	const struct record_observer *observer = recording->observer;

	if (!shortage_check(error) || !sampling_open(recording, error) || !shortage_check(error) ||
	    !capture_begin(recording, error) || !sampling_begin(recording, error))
		return false;
	while (!recording->result.end) {
		loop_turn(recording->loop, periodic_deadline(recording));
		periodic_advance(recording);
		recording_heed_shortage(recording);
	}
	capture_finish(recording);

	recording->result.is_closed = true;
	recording->result.command_is_running = recording->command.pid;
	if (observer->closed)
		observer->closed(observer->context, &recording->result, recording->failure);
	g_clear_pointer(&recording->result.moved_path, g_free);
	runs_await(recording);
	recording->result.command_is_running = false;
	if (recording->failure)
		g_propagate_error(error, recording->failure);
	return !recording->failure;
}

static bool recording_conduct(struct recording *recording, GError **error)
{
	/* Before any thread starts, so that all inherit the mask. */
	bool succeeded = signals_init(&recording->signals, error);

	if (succeeded) {
		recording_init(recording);
		succeeded = recording_make(recording, error);
		recording_deinit(recording);
	}
	/* While a signal cannot interrupt the undoing. */
	capture_file_close(&recording->file);
	signals_deinit(&recording->signals);
	return succeeded;
}

bool recording_run(const struct record_settings *settings, const struct record_observer *observer,
		   struct record_result *result, GError **error)
{
	g_autofree struct recording *recording = g_new0(struct recording, 1);
	shortage_handler handler = shortage_set_handler(NULL);
	bool succeeded;

	recording->settings = settings;
	recording->observer = observer;
	account_init_invoker(&recording->owner);
	succeeded = capture_file_find(&recording->file, settings, &recording->owner, error) &&
		    recording_conduct(recording, error);
	capture_file_close(&recording->file);
	account_deinit(&recording->owner);
	if (!succeeded && !recording->has_begun)
		shortage_check(error);
	shortage_set_handler(handler);
	*result = recording->result;
	return succeeded;
}
