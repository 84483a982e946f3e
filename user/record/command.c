// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/command.h"

#define EXIT_NOT_RUN 127

enum launch_step {
	STEP_USER,
	STEP_DIRECTORY,
	STEP_EXEC
};

struct launch_failure {
	enum launch_step step;
	int errnum;
};

struct groups {
	gid_t *ids;
	int count;
};

bool command_user_find(struct account *user, const struct record_settings *settings, GError **error)
{
	if (settings->user)
		return account_init_named(user, settings->user, error);
	account_init_current(user);
	return true;
}

void command_init(struct command *command, const struct record_settings *settings,
		  struct signals *signals)
{
	*command = (struct command){ settings, signals,
				     .timer_slack_ns = (u64)prctl(PR_GET_TIMERSLACK), .pidfd = -1,
				     .release_fd = -1 };
	getrlimit(RLIMIT_NOFILE, &command->file_limit);
}

void command_deinit(struct command *command)
{
	command_reap(command);
	g_strfreev(command->environment);
	account_deinit(&command->user);
}

bool command_prepare(struct command *command, GError **error)
{
	const struct record_settings *settings = command->settings;
	const struct account *user = &command->user;
	char **environment;

	if (!command_user_find(&command->user, settings, error))
		return false;
	environment = g_get_environ();
	if (settings->working_dir) {
		g_autofree char *path = g_canonicalize_filename(settings->working_dir, NULL);

		environment = g_environ_setenv(environment, "PWD", path, TRUE);
	}
	if (settings->user && user->name) {
		environment = g_environ_setenv(environment, "HOME", user->home, TRUE);
		environment = g_environ_setenv(environment, "USER", user->name, TRUE);
		environment = g_environ_setenv(environment, "LOGNAME", user->name, TRUE);
	}
	command->environment = environment;
	return true;
}

static struct groups groups_find(const struct account *user)
{
	struct groups groups = {};

	if (user->name) {
		groups = (struct groups){ g_new(gid_t, NGROUPS_MAX), NGROUPS_MAX };
		errno = 0;
		getgrouplist(user->name, user->gid, groups.ids, &groups.count);
		shortage_note(errno);
	}
	return groups;
}

static bool user_become(const struct account *user, struct groups groups)
{
	return user->uid == geteuid() || (!setgroups((size_t)groups.count, groups.ids) &&
					  !setgid(user->gid) && !setuid(user->uid));
}

/* In the child, where other threads' locks may be held for ever. Returns the step that failed. */
static enum launch_step child_exec(const struct command *command, struct groups groups)
{
	setrlimit(RLIMIT_NOFILE, &command->file_limit);
	prctl(PR_SET_TIMERSLACK, command->timer_slack_ns);
	if (command->settings->user && !user_become(&command->user, groups))
		return STEP_USER;
	if (command->settings->working_dir && chdir(command->settings->working_dir))
		return STEP_DIRECTORY;
	signals_restore(command->signals);
	execvpe(command->settings->command[0], command->settings->command, command->environment);
	return STEP_EXEC;
}

G_GNUC_NORETURN static void child_run(const struct command *command, struct groups groups,
				      int release_fd)
{
	struct launch_failure failure;
	char go;

	if (TEMP_FAILURE_RETRY(read(release_fd, &go, 1)) == 1) {
		failure.step = child_exec(command, groups);
		failure.errnum = errno;
		send(release_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_RUN);
}

bool command_hold(struct command *command, GError **error)
{
	struct groups groups = {};
	int ends[2], errnum;
	pid_t pid;

	if (fd_checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)))
		return fail_errno(error, errno, "cannot start '%s'", command->settings->command[0]);
	if (command->settings->user)
		groups = groups_find(&command->user);
	pid = process_fork();
	if (!pid) {
		close(ends[0]);
		child_run(command, groups, ends[1]);
	}
	command->pid = MAX(pid, 0);
	command->pidfd = pid > 0 ? pidfd_new(pid) : -1;
	errnum = errno;
	command->release_fd = ends[0];
	close(ends[1]);
	g_free(groups.ids);
	if (command->pidfd >= 0)
		return true;
	command_reap(command);
	return fail_errno(error, errnum, "cannot start '%s'", command->settings->command[0]);
}

bool fail_command_not_found(GError **error, const char *program)
{
	return fail(error, "cannot run '%s': command not found; check PATH, or give its path",
		    program);
}

static bool fail_launch(const struct command *command, struct launch_failure failure,
			GError **error)
{
	const char *name = command->settings->command[0];
	const char *cause = g_strerror(failure.errnum);

	if (failure.step == STEP_USER)
		return fail(error, "cannot run '%s' as user %u: %s", name, command->user.uid,
			    cause);
	if (failure.step == STEP_DIRECTORY)
		return fail(error, "cannot enter '%s': %s; check --working-dir",
			    command->settings->working_dir, cause);
	if (failure.errnum == ENOENT && !strchr(name, '/'))
		return fail_command_not_found(error, name);
	return fail(error, "cannot run '%s': %s; check that it is an executable file", name, cause);
}

bool command_release(struct command *command, GError **error)
{
	struct launch_failure failure;
	ssize_t size;

	send(command->release_fd, "", 1, MSG_NOSIGNAL);
	/* A successful exec closes the other end. */
	size = TEMP_FAILURE_RETRY(read(command->release_fd, &failure, sizeof(failure)));
	fd_close(&command->release_fd);
	if (size != sizeof(failure))
		return true;
	command_reap(command);
	return fail_launch(command, failure, error);
}

int command_reap(struct command *command)
{
	int status = 0;

	fd_close(&command->release_fd);
	if (command->pid)
		TEMP_FAILURE_RETRY(waitpid(command->pid, &status, 0));
	fd_close(&command->pidfd);
	command->pid = 0;
	return status;
}
