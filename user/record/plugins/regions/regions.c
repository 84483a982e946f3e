// SPDX-License-Identifier: GPL-2.0-only
/* Serves `blip control`, and the pauses, tasks and marks that programs send through blip.h. */
#include <blip/blip.h>

#include "base/clock.h"
#include "linux/proc.h"
#include "record/plugins/regions/control_channel.h"
#include "record/plugins/regions/packet_listener.h"
#include "record/plugins/regions/pause_state.h"
#include "record/plugins/regions/queue_reader.h"

#define LIBRARY_NAME "libblip-itt.so"
#define MAX_LISTENERS 1024
#define MAX_QUEUES 16384
/* Bounds the records that wait to be sorted. Past it, the queues fill and programs drop tasks. */
#define CALLS_PER_TICK 100000

/*
 * Restarting the counters takes a moment, in which the program runs unsampled. So they keep
 * running through pauses shorter than this, and the reader leaves those samples out.
 */
#define SHORT_PAUSE_NS (50 * NS_PER_MS)

struct regions {
	const struct plugin_host *host;
	struct pause_state pauses;
	struct listener *control; /* NULL if there is none */

	char *name;	      /* of the socket for launched commands */
	GPtrArray *listeners; /* for programs */
	GPtrArray *queues;
	struct loop_timer timer; /* runs while there are queues and the counters run */
	u64 calls;		 /* since the last tick */
	u64 dropped_calls;
};

static void record_take(void *context, const struct record *record)
{
	struct regions *regions = context;

	regions->calls++;
	if (record->type == RECORD_PAUSE)
		pause_state_request(&regions->pauses, record->pause.pid, record->time_ns,
				    record->pause.paused);
	else
		capture_output_add(regions->host->output, record);
}

static void timer_update(struct regions *regions)
{
	bool should_run = regions->queues->len && regions->pauses.counters_run;

	loop_timer_set(&regions->timer, should_run ? SHORT_PAUSE_NS / 2 : 0);
}

static void queues_drain(struct regions *regions)
{
	bool wake_on_resume = !regions->pauses.counters_run && !regions->pauses.is_held;

	pointers_for_each(struct queue_reader, queue, regions->queues)
		queue_drain(queue, wake_on_resume, record_take, regions);
	pause_state_restart_counters(&regions->pauses);
	timer_update(regions);
}

static void queue_retire(struct regions *regions, guint index)
{
	struct queue_reader *queue = g_ptr_array_steal_index_fast(regions->queues, index);

	queue_drain(queue, false, record_take, regions);
	regions->dropped_calls += queue_dropped(queue);
	queue_close(queue);
}

static void pauses_review(struct regions *regions)
{
	queues_drain(regions);
	pause_state_stop_counters(&regions->pauses, monotonic_ns() - SHORT_PAUSE_NS);
	/* Asks the programs for a wake-up at their next resume, and catches one just made. */
	if (!regions->pauses.counters_run)
		queues_drain(regions);
}

static bool may_drain_early(const struct regions *regions)
{
	return regions->calls < CALLS_PER_TICK || !regions->pauses.counters_run;
}

static void timer_expired(void *regions)
{
	if (may_drain_early(regions))
		pauses_review(regions);
}

static bool control_admits(void *context, const struct ucred *peer)
{
	const struct regions *regions = context;

	return !peer->uid || peer->uid == geteuid() || peer->uid == regions->host->owner->uid;
}

static void mark_write(struct regions *regions, const char *name)
{
	struct record_task mark = { .time_ns = monotonic_ns(), .name = *name ? name : "mark" };

	capture_output_add(regions->host->output, &(struct record){ RECORD_MARK, .task = mark });
}

static void programs_poll(struct regions *regions)
{
	pointers_for_each(struct listener, listener, regions->listeners)
		listener_poll(listener);
	queues_drain(regions);
}

static void control_receive(void *context, struct packet *packet)
{
	struct regions *regions = context;
	enum control_verb verb;
	const char *mark;

	if (!control_request_parse(packet->text, packet->size, &verb, &mark))
		return;
	programs_poll(regions);
	switch (verb) {
	case CONTROL_PAUSE:
		pause_state_hold(&regions->pauses);
		break;
	case CONTROL_RESUME:
		pause_state_release(&regions->pauses);
		break;
	case CONTROL_MARK:
		mark_write(regions, mark);
		break;
	case CONTROL_STOP:
		sampler_stop(regions->host->sampler, END_CONTROL);
		control_reply(packet->connection, 0);
		g_array_append_val(regions->host->output->waiting_fds, packet->connection);
		packet->connection = -1;
		return;
	}
	queues_drain(regions);
	control_reply(packet->connection, regions->pauses.paused_count);
}

static const struct listener_ops control_ops = { control_admits, control_receive };

/* A program speaks only of itself, so a target may do so whichever user it has become. */
static bool program_admits(void *context, const struct ucred *peer)
{
	struct regions *regions = context;

	if (!peer->pid)
		return false;
	if (regions->pauses.samples_everybody)
		return control_admits(regions, peer) ||
		       peer->uid == regions->host->command->user.uid;
	if (!pause_state_has_process(&regions->pauses, (u32)peer->pid))
		sideband_drain(regions->host->sampler->sideband);
	return pause_state_has_process(&regions->pauses, (u32)peer->pid);
}

static void program_receive(void *context, struct packet *packet)
{
	struct regions *regions = context;
	struct queue_reader *queue =
		packet->fd < 0 ? NULL : queue_open(packet->fd, (u32)packet->peer.pid);

	if (queue && regions->queues->len == MAX_QUEUES)
		queue_close(queue);
	else if (queue)
		g_ptr_array_add(regions->queues, queue);
	if (may_drain_early(regions))
		queues_drain(regions);
}

static const struct listener_ops program_ops = { program_admits, program_receive };

static void programs_listen(struct regions *regions, const char *suffix)
{
	g_autofree char *name = g_strconcat(BLIP_QUEUE_PREFIX, suffix, NULL);
	g_autoptr(GError) error = NULL;
	struct listener *listener =
		listener_open(regions->host->loop, name, &program_ops, regions, &error);

	if (listener)
		g_ptr_array_add(regions->listeners, listener);
	else
		notice(regions->host->notices,
		       "the program's own pauses and tasks will not be recorded: %s",
		       error->message);
}

static bool regions_open(const struct plugin_host *host, void **state, GError **error)
{
	g_autofree struct regions *regions = g_new0(struct regions, 1);

	if (!loop_timer_init(&regions->timer, host->loop, timer_expired, regions, error))
		return false;
	regions->host = host;
	regions->name = g_strdup_printf("%d-%08x", getpid(), g_random_int());
	regions->listeners = g_ptr_array_new_with_free_func((GDestroyNotify)listener_close);
	regions->queues = g_ptr_array_new_with_free_func((GDestroyNotify)queue_close);
	pause_state_init(&regions->pauses, host);
	*state = g_steal_pointer(&regions);
	return true;
}

/* Beside blip in a build tree, and in ../lib/blip once installed. */
static char *library_find(void)
{
	static const char *const paths[] = { LIBRARY_NAME, "../lib/blip/" LIBRARY_NAME };
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *home = self ? g_path_get_dirname(self) : NULL;

	for (size_t i = 0; home && i < G_N_ELEMENTS(paths); i++) {
		g_autofree char *path = g_canonicalize_filename(paths[i], home);

		if (!access(path, R_OK))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static void regions_environment(void *state, char ***environment)
{
	const struct regions *regions = state;
	const char *inherited = g_environ_getenv(*environment, BLIP_QUEUE_VARIABLE);
	g_autofree char *library = library_find();

	if (!g_strcmp0(inherited, "off"))
		return;
	*environment = g_environ_setenv(*environment, BLIP_QUEUE_VARIABLE, regions->name, TRUE);
	if (library) {
		*environment =
			g_environ_setenv(*environment, "INTEL_LIBITTNOTIFY64", library, TRUE);
		*environment = g_environ_setenv(*environment, "BLIP_LIBRARY", library, TRUE);
	}
}

static void control_listen(struct regions *regions)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *name = NULL;
	struct stat capture;

	if (fstat(regions->host->output->file.fd, &capture) || !S_ISREG(capture.st_mode))
		return;
	name = control_channel_name(&capture);
	regions->control = listener_open(regions->host->loop, name, &control_ops, regions, &error);
	if (!regions->control)
		notice(regions->host->notices, "'blip control' will not reach this recording: %s",
		       error->message);
}

static bool regions_start(void *state, GError **error)
{
	struct regions *regions = state;

	control_listen(regions);
	if (regions->host->settings->command)
		programs_listen(regions, regions->name);
	return true;
}

/* An attached process has no socket name in its environment, and tries one made from its PID. */
static void attached_listen(struct regions *regions, u32 pid)
{
	g_autofree char *suffix = g_strdup_printf("%u", pid);

	if (regions->host->settings->pids && !pause_state_has_process(&regions->pauses, pid) &&
	    regions->listeners->len < MAX_LISTENERS)
		programs_listen(regions, suffix);
}

/* The queues of an earlier process or program with this PID have lost their writer. */
static void orphans_retire(struct regions *regions, const struct record_task *task)
{
	for (guint i = regions->queues->len; i-- > 0;) {
		const struct queue_reader *queue = regions->queues->pdata[i];

		if (queue->pid == task->pid && queue->created_ns < task->time_ns)
			queue_retire(regions, i);
	}
}

static void regions_process_begun(void *state, const struct record *record)
{
	const struct record_task *task = &record->task;
	struct regions *regions = state;

	if (record->type == RECORD_PROCESS)
		attached_listen(regions, task->pid);
	else
		orphans_retire(regions, task);
	pause_state_process_add(&regions->pauses, task->pid,
				record->type == RECORD_FORK ? task->parent_pid : 0);
	pause_state_restart_counters(&regions->pauses);
	timer_update(regions);
}

static void regions_tick(void *state, u64 now_ns)
{
	struct regions *regions = state;

	programs_poll(regions);
	regions->calls = 0;
	for (guint i = regions->queues->len; i-- > 0;) {
		const struct queue_reader *queue = regions->queues->pdata[i];

		if (queue_is_abandoned(queue) || process_has_ended(queue->pid))
			queue_retire(regions, i);
	}
	pause_state_forget_ended(&regions->pauses);
	pauses_review(regions);
}

/* The source is about to add up its time, and must know of all pauses by then. */
static void regions_paused(void *state, bool paused)
{
	struct regions *regions = state;

	for (guint i = 0; paused && i < regions->queues->len; i++)
		queue_drain(regions->queues->pdata[i], false, record_take, regions);
}

static void regions_finish(void *state)
{
	struct regions *regions = state;

	g_clear_pointer(&regions->control, listener_close);
	g_ptr_array_set_size(regions->listeners, 0);
	pointers_for_each(struct queue_reader, queue, regions->queues)
		regions->dropped_calls += queue_dropped(queue);
	g_ptr_array_set_size(regions->queues, 0);
	if (regions->dropped_calls)
		capture_output_warn(
			regions->host->output,
			"%" PRIu64
			" tasks, frames, marks or pauses came faster than blip read them, and are missing; make tasks and pauses longer",
			regions->dropped_calls);
}

static void regions_close(void *state)
{
	struct regions *regions = state;

	g_clear_pointer(&regions->control, listener_close);
	g_ptr_array_unref(regions->listeners);
	g_ptr_array_unref(regions->queues);
	loop_timer_deinit(&regions->timer);
	pause_state_deinit(&regions->pauses);
	g_free(regions->name);
	g_free(regions);
}

const struct recorder_plugin regions_plugin = {
	.open = regions_open,
	.environment = regions_environment,
	.start = regions_start,
	.tick = regions_tick,
	.process_begun = regions_process_begun,
	.paused = regions_paused,
	.finish = regions_finish,
	.close = regions_close,
};
