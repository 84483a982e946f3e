// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "capture/reader.h"
#include "doctor/trial.h"
#include "record/recording.h"

static G_GNUC_NORETURN void child_run(const struct trial *trial, int start_fd)
{
	char go;

	if (read(start_fd, &go, 1) == 1)
		trial->work(trial->context);
	_exit(0);
}

/* The first report of progress shows that sampling has begun. */
static void child_release(void *context, const struct record_result *so_far)
{
	int *start_fd = context;

	if (*start_fd >= 0)
		send(*start_fd, "", 1, MSG_NOSIGNAL);
	fd_close(start_fd);
}

static bool child_record(struct trial *trial, u32 pid, int start_fd, const char *path,
			 GError **error)
{
	g_autoptr(GArray) pids = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(u32)), pid);
	auto_close int unreleased_fd = start_fd;
	struct record_observer observer = { .progress = child_release, .context = &unreleased_fd };
	struct record_settings settings = {
		.output = path,
		.command_line = "blip doctor --selftest",
		.pids = pids,
		.source = trial->source,
	};
	struct record_result result;

	if (trial->event)
		settings.events.events[settings.events.count++] = *trial->event;
	if (!recording_run(&settings, &observer, &result, error))
		return false;
	trial->lost = result.lost;
	trial->was_interrupted = result.end == END_INTERRUPTED;
	return !trial->was_interrupted || fail(error, "interrupted");
}

static bool capture_replay(const struct trial *trial, const char *path, GError **error)
{
	g_autoptr(CaptureReader) reader = capture_open(path, error);
	const struct record *record;
	struct sample_context context;

	while (reader && (record = capture_next(reader, &context)))
		if (record->type == RECORD_SAMPLE)
			trial->sampled(trial->context, &record->sample);
	return reader;
}

static bool trial_run_at(struct trial *trial, const char *path, GError **error)
{
	bool is_recorded;
	int ends[2];
	pid_t pid;

	if (fd_checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)))
		return fail_errno(error, errno, "cannot start the workload");
	pid = process_fork();
	if (!pid) {
		close(ends[1]);
		child_run(trial, ends[0]);
	}
	close(ends[0]);
	if (pid < 0) {
		close(ends[1]);
		return fail_errno(error, errno, "cannot start the workload");
	}
	is_recorded = child_record(trial, (u32)pid, ends[1], path, error);
	waitpid(pid, NULL, 0);
	return is_recorded && capture_replay(trial, path, error);
}

bool trial_run(struct trial *trial, GError **error)
{
	g_autofree char *directory = g_dir_make_tmp("blip-selftest-XXXXXX", error);
	g_autofree char *path = NULL;
	bool is_done;

	if (!directory)
		return false;
	path = g_build_filename(directory, CAPTURE_DEFAULT_PATH, NULL);
	is_done = trial_run_at(trial, path, error);
	unlink(path);
	rmdir(directory);
	/* The recording took a signal that was meant to end more than this one trial. */
	if (trial->was_interrupted)
		raise(SIGINT);
	return is_done;
}
