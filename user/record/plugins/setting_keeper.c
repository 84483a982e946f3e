// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/setting_keeper.h"

static void close_all_but(int a, int b, int c, int d)
{
	int last = MAX(MAX(a, b), MAX(c, d));

	for (int fd = 0; fd < last; fd++) {
		if (fd != a && fd != b && fd != c && fd != d)
			close(fd);
	}
	closefrom(last + 1);
}

/* A pidfd is readable only when the process has closed its files. */
static G_GNUC_NORETURN void keep(const struct keeper_job *job, int dismissal_fd, int collector_fd)
{
	struct pollfd fds[] = { { dismissal_fd, POLLIN }, { collector_fd, POLLIN } };

	close_all_but(job->fds[0], job->fds[1], dismissal_fd, collector_fd);
	while (poll(fds, G_N_ELEMENTS(fds), -1) <= 0)
		continue;
	if (!fds[0].revents)
		job->run(job->context);
	_exit(0);
}

/* Gets out of reach of the signals to the collector's group, before the collector goes on. */
static G_GNUC_NORETURN void detach(const struct keeper_job *job, int dismissal_fd, int collector_fd)
{
	sigset_t all;
	pid_t pid;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, job->name);
	if (setsid() < 0 || chdir("/"))
		_exit(errno);
	pid = fork();
	if (!pid)
		keep(job, dismissal_fd, collector_fd);
	_exit(pid < 0 ? errno : 0);
}

/* Returns an errno. */
static int launch(const struct keeper_job *job, int dismissal_fd)
{
	auto_close int collector_fd = pidfd_new(getpid());
	int status;
	pid_t pid;

	if (collector_fd < 0)
		return errno;
	pid = process_fork();
	if (!pid)
		detach(job, dismissal_fd, collector_fd);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

int keeper_start(const struct keeper_job *job)
{
	int fd = fd_checked(eventfd(0, EFD_CLOEXEC));
	int errnum = fd < 0 ? errno : launch(job, fd);

	if (errnum)
		fd_close(&fd);
	errno = errnum;
	return fd;
}

void keeper_dismiss(int *fd)
{
	if (*fd >= 0)
		eventfd_write(*fd, 1);
	fd_close(fd);
}
