// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/timerfd.h>

#include <blip/blip.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/regions/control.h"
#include "record/plugins/regions/listener.h"
#include "record/plugins/regions/pause_state.h"
#include "record/plugins/regions/queue.h"
#include "record/plugins/regions/regions.h"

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
	struct recording *recording;
	struct pause_state pause_state;
	struct listener *control; /* NULL if there is none */

	char *name;	      /* for launched commands */
	GPtrArray *listeners; /* for programs */
	GPtrArray *queues;
	int timer_fd; /* runs while there are queues and the counters run */
	bool timer_runs;
	u64 calls; /* since the last tick */
	u64 dropped_calls;
};

static void record_take(void *context, const struct record *record)
{
	struct regions *regions = context;

	regions->calls++;
	if (record->type == RECORD_PAUSE)
		pause_state_switch(&regions->pause_state, record->pause.pid, record->time_ns,
				   record->pause.paused);
	else
		recording_submit(regions->recording, record);
}

static void timer_update(struct regions *regions)
{
	bool should_run = regions->queues->len && regions->pause_state.counters_run;
	struct timespec period = { .tv_nsec = should_run ? SHORT_PAUSE_NS / 2 : 0 };

	if (should_run != regions->timer_runs)
		timerfd_settime(regions->timer_fd, 0, &(struct itimerspec){ period, period }, NULL);
	regions->timer_runs = should_run;
}

static void queues_drain(struct regions *regions)
{
	bool wake_on_resume = !regions->pause_state.counters_run && !regions->pause_state.is_held;

	pointers_for_each(struct queue, queue, regions->queues)
		queue_drain(queue, wake_on_resume, record_take, regions);
	pause_state_open(&regions->pause_state);
	timer_update(regions);
}

static void queue_retire(struct regions *regions, guint index)
{
	struct queue *queue = g_ptr_array_remove_index_fast(regions->queues, index);

	queue_drain(queue, false, record_take, regions);
	regions->dropped_calls += queue_dropped(queue);
	queue_close(queue);
}

static void counters_review(struct regions *regions)
{
	queues_drain(regions);
	pause_state_close(&regions->pause_state, monotonic_ns() - SHORT_PAUSE_NS);
	/* This asks to be woken, and catches a resume from just before that. */
	if (!regions->pause_state.counters_run)
		queues_drain(regions);
}

static bool may_drain_early(const struct regions *regions)
{
	return regions->calls < CALLS_PER_TICK || !regions->pause_state.counters_run;
}

static void timer_ready(void *context)
{
	struct regions *regions = context;
	u64 expirations;

	if (read(regions->timer_fd, &expirations, sizeof(expirations)) > 0 &&
	    may_drain_early(regions))
		counters_review(regions);
}

static bool control_admits(void *context, const struct ucred *peer)
{
	const struct regions *regions = context;

	return !peer->uid || peer->uid == geteuid() ||
	       peer->uid == recording_owner(regions->recording)->uid;
}

static void mark_write(struct regions *regions, const char *name)
{
	struct record_task mark = { .time_ns = monotonic_ns(), .name = *name ? name : "mark" };

	recording_submit(regions->recording, &(struct record){ .type = RECORD_MARK, .task = mark });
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
		pause_state_hold(&regions->pause_state);
		break;
	case CONTROL_RESUME:
		pause_state_release(&regions->pause_state);
		break;
	case CONTROL_MARK:
		mark_write(regions, mark);
		break;
	case CONTROL_STOP:
		recording_stop(regions->recording, END_CONTROL);
		control_reply(packet->connection, 0);
		recording_close_when_done(regions->recording, g_steal_fd(&packet->connection));
		return;
	}
	queues_drain(regions);
	control_reply(packet->connection, pause_state_count_paused(&regions->pause_state));
}

static const struct listener_ops control_ops = { control_admits, control_receive };

/* A program speaks only of itself, so a target may do so whichever user it has become. */
static bool program_admits(void *context, const struct ucred *peer)
{
	struct regions *regions = context;

	if (!peer->pid)
		return false;
	if (regions->pause_state.samples_strangers)
		return control_admits(regions, peer) ||
		       peer->uid == recording_command_user(regions->recording)->uid;
	if (!pause_state_has_process(&regions->pause_state, (u32)peer->pid))
		recording_catch_up(regions->recording);
	return pause_state_has_process(&regions->pause_state, (u32)peer->pid);
}

static void program_receive(void *context, struct packet *packet)
{
	struct regions *regions = context;
	struct queue *queue = packet->fd < 0 ? NULL : queue_open(packet->fd, (u32)packet->peer.pid);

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
		listener_open(regions->recording, name, &program_ops, regions, &error);

	if (listener)
		g_ptr_array_add(regions->listeners, listener);
	else
		notice(recording_notices(regions->recording),
		       "the program's own pauses and tasks will not be recorded: %s",
		       error->message);
}

static bool regions_open(struct recording *recording, void **part, GError **error)
{
	int timer_fd = fd_checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
	struct regions *regions;

	if (timer_fd < 0)
		return fail_errno(error, errno, "cannot create a timer");
	*part = regions = g_new(struct regions, 1);
	*regions = (struct regions){
		.recording = recording,
		.name = g_strdup_printf("%d-%08x", getpid(), g_random_int()),
		.listeners = g_ptr_array_new_with_free_func((GDestroyNotify)listener_close),
		.queues = g_ptr_array_new(),
		.timer_fd = timer_fd,
	};
	pause_state_init(&regions->pause_state, recording);
	recording_watch(recording, timer_fd, timer_ready, regions);
	return true;
}

/* Beside blip in a build tree, and in ../lib/blip once installed. */
static char *library_find(void)
{
	static const char *const places[] = { LIBRARY_NAME, "../lib/blip/" LIBRARY_NAME };
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *home = self ? g_path_get_dirname(self) : NULL;

	for (size_t i = 0; home && i < G_N_ELEMENTS(places); i++) {
		g_autofree char *path = g_canonicalize_filename(places[i], home);

		if (!access(path, R_OK))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static void regions_environment(void *part, char ***environment)
{
	const struct regions *regions = part;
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

	if (fstat(recording_output_fd(regions->recording), &capture) || !S_ISREG(capture.st_mode))
		return;
	name = control_channel_name(&capture);
	regions->control = listener_open(regions->recording, name, &control_ops, regions, &error);
	if (!regions->control)
		notice(recording_notices(regions->recording),
		       "'blip control' will not reach this recording: %s", error->message);
}

static bool regions_start(void *part, GError **error)
{
	struct regions *regions = part;
	const struct record_settings *settings = recording_settings(regions->recording);

	control_listen(regions);
	if (settings->command)
		programs_listen(regions, regions->name);
	return true;
}

/* An attached process has no name in its environment, and asks for one after its PID. */
static void attached_listen(struct regions *regions, u32 pid)
{
	g_autofree char *suffix = g_strdup_printf("%u", pid);

	if (recording_settings(regions->recording)->pids &&
	    !pause_state_has_process(&regions->pause_state, pid) &&
	    regions->listeners->len < MAX_LISTENERS)
		programs_listen(regions, suffix);
}

/* The queues of an earlier process or program with this PID have lost their writer. */
static void orphans_retire(struct regions *regions, const struct record_task *task)
{
	for (guint i = regions->queues->len; i-- > 0;) {
		const struct queue *queue = regions->queues->pdata[i];

		if (queue_pid(queue) == task->pid && queue_created_ns(queue) < task->time_ns)
			queue_retire(regions, i);
	}
}

static void regions_process_begun(void *part, const struct record *record)
{
	const struct record_task *task = &record->task;
	struct regions *regions = part;

	if (record->type == RECORD_PROCESS)
		attached_listen(regions, task->pid);
	else
		orphans_retire(regions, task);
	pause_state_process_add(&regions->pause_state, task->pid,
				record->type == RECORD_FORK ? task->parent_pid : 0);
	pause_state_open(&regions->pause_state);
	timer_update(regions);
}

static void regions_tick(void *part, u64 now_ns)
{
	struct regions *regions = part;

	programs_poll(regions);
	regions->calls = 0;
	for (guint i = regions->queues->len; i-- > 0;) {
		const struct queue *queue = regions->queues->pdata[i];

		if (queue_is_abandoned(queue) || process_has_ended(queue_pid(queue)))
			queue_retire(regions, i);
	}
	pause_state_forget_ended(&regions->pause_state);
	counters_review(regions);
}

/* The source is about to take stock, and must know of all pauses by then. */
static void regions_paused(void *part, bool paused)
{
	struct regions *regions = part;

	for (guint i = 0; paused && i < regions->queues->len; i++)
		queue_drain(regions->queues->pdata[i], false, record_take, regions);
}

static void regions_finish(void *part)
{
	struct regions *regions = part;

	g_clear_pointer(&regions->control, listener_close);
	g_ptr_array_set_size(regions->listeners, 0);
	pointers_for_each(struct queue, queue, regions->queues) {
		regions->dropped_calls += queue_dropped(queue);
		queue_close(queue);
	}
	g_ptr_array_set_size(regions->queues, 0);
	if (regions->dropped_calls)
		recording_warn(
			regions->recording,
			"%" PRIu64
			" tasks, frames, marks or pauses came faster than blip read them, and are missing; make tasks and pauses longer",
			regions->dropped_calls);
}

static void regions_close(void *part)
{
	struct regions *regions = part;

	g_clear_pointer(&regions->control, listener_close);
	g_ptr_array_unref(regions->listeners);
	g_ptr_array_set_free_func(regions->queues, (GDestroyNotify)queue_close);
	g_ptr_array_unref(regions->queues);
	recording_unwatch(regions->recording, regions->timer_fd);
	close(regions->timer_fd);
	pause_state_deinit(&regions->pause_state);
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
