// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "linux/proc.h"
#include "record/runs.h"

#define EXIT_SIGNALLED 128

struct exit_watch {
	struct runs *runs;
	int pidfd;
};

static void signals_take(void *context)
{
	struct runs *runs = context;
	int for_command;

	while (signals_read(runs->command->signals, &for_command)) {
		runs->output->queue.is_hurried = true;
		sampler_stop(runs->sampler, END_INTERRUPTED);
		if (for_command && runs->command->pid)
			kill(runs->command->pid, for_command);
	}
}

static void process_exited(void *context)
{
	struct exit_watch *watch = context;

	loop_unwatch(watch->runs->loop, watch->pidfd);
	if (!--watch->runs->live_processes)
		sampler_stop(watch->runs->sampler, END_TARGET_EXITED);
}

static bool processes_watch(struct runs *runs, const GArray *pids, GError **error)
{
	array_for_each(const u32, pid, pids) {
		struct exit_watch watch = { runs, pidfd_new((pid_t)proc_read_process_of(*pid)) };

		if (watch.pidfd < 0)
			return fail_errno(error, errno, "cannot watch process %u", *pid);
		g_array_append_val(runs->exit_watches, watch);
	}
	runs->live_processes = runs->exit_watches->len;
	array_for_each(struct exit_watch, watch, runs->exit_watches)
		loop_watch(runs->loop, watch->pidfd, process_exited, watch);
	return true;
}

static bool run_hold(struct runs *runs, GError **error)
{
	struct target *target = &runs->sampler->target;

	if (!command_hold(runs->command, error))
		return false;
	if (target->scope == SCOPE_COMMAND) {
		g_array_set_size(target->pids, 1);
		g_array_index(target->pids, u32, 0) = (u32)runs->command->pid;
	}
	return true;
}

static bool run_again(struct runs *runs, GError **error)
{
	struct sampler *sampler = runs->sampler;

	if (!run_hold(runs, error))
		return false;
	if (sampler->target.scope == SCOPE_COMMAND &&
	    (!sideband_add_command(sampler->sideband, (u32)runs->command->pid, error) ||
	     !source_add_command(sampler->source, (u32)runs->command->pid, error))) {
		command_reap(runs->command);
		return false;
	}
	return runs_release(runs, error);
}

static void run_ended(void *context)
{
	struct runs *runs = context;
	GError *error = NULL;
	int status;

	loop_unwatch(runs->loop, runs->command->pidfd);
	status = command_reap(runs->command);
	if (!runs->exit_status)
		runs->exit_status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) :
							  WEXITSTATUS(status);
	/* Ctrl-C reaches blip and the command, whose exit may be noticed first. */
	signals_take(runs);
	if (runs->sampler->end || WIFSIGNALED(status) ||
	    runs->count >= runs->command->settings->repeat)
		sampler_stop(runs->sampler, END_TARGET_EXITED);
	else if (!run_again(runs, &error))
		sampler_fail(runs->sampler, error);
}

bool runs_release(struct runs *runs, GError **error)
{
	struct command *command = runs->command;
	struct record run = { .type = RECORD_RUN, .run = { monotonic_ns(), ++runs->count } };

	if (command->settings->repeat)
		capture_output_add(runs->output, &run);
	if (runs->sampler->target.scope == SCOPE_COMMAND)
		sideband_expect_exec(runs->sampler->sideband, (u32)command->pid, run.time_ns);
	if (!command_release(command, error))
		return false;
	loop_watch(runs->loop, command->pidfd, run_ended, runs);
	return true;
}

bool runs_prepare(struct runs *runs, GError **error)
{
	const struct record_settings *settings = runs->command->settings;

	runs->exit_watches = g_array_new(FALSE, FALSE, sizeof(struct exit_watch));
	loop_watch(runs->loop, runs->command->signals->fd, signals_take, runs);
	if (settings->command)
		return run_hold(runs, error);
	return !settings->pids || processes_watch(runs, settings->pids, error);
}

void runs_deinit(struct runs *runs)
{
	if (!runs->exit_watches)
		return;
	array_for_each(struct exit_watch, watch, runs->exit_watches)
		fd_close(&watch->pidfd);
	g_array_unref(runs->exit_watches);
}
