// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "linux/proc.h"
#include "record/state.h"

#define EXIT_SIGNALLED 128

struct exit_watch {
	struct recording *recording;
	int pidfd;
};

static void signal_take(void *context)
{
	struct recording *recording = context;
	int relay;

	while (signals_read(&recording->signals, &relay)) {
		recording->output.is_hurried = true;
		recording_stop(recording, END_INTERRUPTED);
		if (relay && recording->command.pid)
			kill(recording->command.pid, relay);
	}
}

static void process_exited(void *context)
{
	struct exit_watch *watch = context;
	struct recording *recording = watch->recording;

	loop_unwatch(recording->loop, watch->pidfd);
	if (!--recording->live_processes)
		recording_stop(recording, END_TARGET_EXITED);
}

static bool processes_watch(struct recording *recording, GError **error)
{
	array_for_each(const u32, pid, recording->settings->pids) {
		struct exit_watch watch = { recording,
					    pidfd_new((pid_t)proc_read_process_of(*pid)) };

		if (watch.pidfd < 0)
			return fail_errno(error, errno, "cannot watch process %u", *pid);
		g_array_append_val(recording->exit_watches, watch);
	}
	recording->live_processes = recording->exit_watches->len;
	array_for_each(struct exit_watch, watch, recording->exit_watches)
		loop_watch(recording->loop, watch->pidfd, process_exited, watch);
	return true;
}

static bool run_hold(struct recording *recording, GError **error)
{
	u32 pid;

	if (!command_hold(&recording->command, error))
		return false;
	pid = (u32)recording->command.pid;
	if (recording->target.scope == SCOPE_COMMAND) {
		g_array_set_size(recording->target.pids, 0);
		g_array_append_val(recording->target.pids, pid);
	}
	return true;
}

static void run_ended(void *context);

static bool run_release(struct recording *recording, GError **error)
{
	struct command *command = &recording->command;
	struct record run = { .type = RECORD_RUN,
			      .step = { monotonic_ns(), ++recording->result.runs } };

	if (recording->settings->repeat)
		recording_submit(recording, &run);
	if (recording->target.scope == SCOPE_COMMAND)
		sideband_expect_exec(recording->sideband, (u32)command->pid, run.time_ns);
	if (!command_release(command, error))
		return false;
	loop_watch(recording->loop, command->pidfd, run_ended, recording);
	return true;
}

static bool run_again(struct recording *recording, GError **error)
{
	struct source *source = recording->source;
	u32 pid;

	if (!run_hold(recording, error))
		return false;
	pid = (u32)recording->command.pid;
	if (recording->target.scope == SCOPE_COMMAND &&
	    (!sideband_add_command(recording->sideband, pid, error) ||
	     !source_add_command(source, pid, error))) {
		command_reap(&recording->command);
		return false;
	}
	return run_release(recording, error);
}

static void run_ended(void *context)
{
	struct recording *recording = context;
	struct record_result *result = &recording->result;
	GError *error = NULL;
	int status;

	loop_unwatch(recording->loop, recording->command.pidfd);
	status = command_reap(&recording->command);
	if (!result->exit_status)
		result->exit_status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) :
							    WEXITSTATUS(status);
	/* Ctrl-C reaches both, and the command may be the quicker. */
	signal_take(recording);
	if (result->end || WIFSIGNALED(status) || result->runs >= recording->settings->repeat)
		recording_stop(recording, END_TARGET_EXITED);
	else if (!run_again(recording, &error))
		recording_fail(recording, error);
}

bool runs_prepare(struct recording *recording, GError **error)
{
	const struct record_settings *settings = recording->settings;
	struct command *command = &recording->command;

	recording->exit_watches = g_array_new(FALSE, FALSE, sizeof(struct exit_watch));
	loop_watch(recording->loop, recording->signals.fd, signal_take, recording);
	if (!settings->command)
		return !settings->pids || processes_watch(recording, error);

	command->arguments = settings->command;
	command->environment = g_get_environ();
	command->working_dir = settings->working_dir;
	command->signals = &recording->signals;
	if (settings->working_dir) {
		g_autofree char *path = g_canonicalize_filename(settings->working_dir, NULL);

		command->environment = g_environ_setenv(command->environment, "PWD", path, TRUE);
	}
	if (settings->user) {
		command->user = &recording->command_user;
		command_adopt_user(command);
	}
	plugins_call(recording, environment, &command->environment);
	return run_hold(recording, error);
}

bool runs_begin(struct recording *recording, GError **error)
{
	return !recording->settings->command || run_release(recording, error);
}

void runs_await(struct recording *recording)
{
	while (recording->command.pid)
		loop_turn(recording->loop, UINT64_MAX);
}

void runs_deinit(struct recording *recording)
{
	command_reap(&recording->command);
	g_strfreev(recording->command.environment);
	if (!recording->exit_watches)
		return;
	array_for_each(struct exit_watch, watch, recording->exit_watches)
		fd_close(&watch->pidfd);
	g_array_unref(recording->exit_watches);
}
