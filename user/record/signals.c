// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/signalfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/signals.h"

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

bool signals_init(struct signals *signals, GError **error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	if (!is_ignored(SIGHUP))
		sigaddset(&set, SIGHUP);
	/* These two are dropped: the write's errno says as much. */
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	signals->interrupt_was_ignored = is_ignored(SIGINT);
	pthread_sigmask(SIG_BLOCK, &set, &signals->old_mask);
	/* If SIGCHLD were ignored, the command's exit status would be lost. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL },
		  &signals->old_child_action);

	signals->fd = fd_checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
	return signals->fd >= 0 || fail_errno(error, errno, "cannot watch for signals");
}

void signals_restore(const struct signals *signals)
{
	sigaction(SIGCHLD, &signals->old_child_action, NULL);
	pthread_sigmask(SIG_SETMASK, &signals->old_mask, NULL);
}

void signals_deinit(struct signals *signals)
{
	int for_command;

	while (signals_read(signals, &for_command))
		continue;
	fd_close(&signals->fd);
	signals_restore(signals);
}

bool signals_read(struct signals *signals, int *for_command)
{
	struct signalfd_siginfo info;

	do {
		if (read(signals->fd, &info, sizeof(info)) != sizeof(info))
			return false;
	} while (info.ssi_signo == SIGPIPE || info.ssi_signo == SIGXFSZ);

	*for_command = (int)info.ssi_signo;
	/* A script's background job ignores SIGINT, as does its command, so that gets SIGTERM. */
	if (info.ssi_signo == SIGINT && signals->interrupt_was_ignored)
		*for_command = SIGTERM;
	else if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL)
		*for_command = 0;
	return true;
}

bool signals_are_pending(void)
{
	sigset_t set;

	return !sigpending(&set) && (sigismember(&set, SIGINT) || sigismember(&set, SIGTERM) ||
				     sigismember(&set, SIGHUP));
}
