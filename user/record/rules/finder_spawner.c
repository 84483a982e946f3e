// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/finder_spawner.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/packet.h"
#include "base/shortage.h"
#include "linux/priority.h"
#include "record/rules/rule_finder.h"

/* Leaves @fd as descriptor 0, and no other. */
static void descriptors_close_but(int fd)
{
	dup2(fd, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
}

static void child_end(pid_t *pid)
{
	if (*pid > 0 && !kill(*pid, SIGKILL))
		waitpid(*pid, NULL, 0);
	*pid = -1;
}

static pid_t finder_fork(int socket, enum finder_kind kind, const struct record_image *vdso)
{
	pid_t pid = fork();

	if (pid)
		return pid;
	descriptors_close_but(socket);
	/* Samples wait for it, so it must not have to wait for the profiled programs. */
	if (kind != FINDER_STRANGERS)
		priority_raise();
	rule_finder_run(STDIN_FILENO, vdso);
	_exit(0);
}

/* A request is the kind of finder, with its socket if one is to start. The reply is its PID. */
static G_NORETURN void spawner_run(int socket, const struct record_image *vdso)
{
	pid_t finders[FINDER_KIND_COUNT] = {};
	int finder_socket;
	u8 kind;

	shortage_set_handler(NULL);
	shortage_set_undo(NULL, NULL);
	prctl(PR_SET_NAME, "blip-rules");
	signal(SIGCHLD, SIG_DFL);
	descriptors_close_but(socket);
	while (packet_receive(STDIN_FILENO, &kind, sizeof(kind), &finder_socket) > 0) {
		child_end(&finders[kind]);
		if (finder_socket >= 0)
			finders[kind] = finder_fork(finder_socket, kind, vdso);
		fd_close(&finder_socket);
		packet_send(STDIN_FILENO, &finders[kind], sizeof(pid_t), -1);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(finders); i++)
		child_end(&finders[i]);
	_exit(0);
}

static bool sockets_make(int sockets[2])
{
	return !fd_checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
}

void finder_spawner_init(struct finder_spawner *spawner, const struct record_image *vdso)
{
	sigset_t all, old;
	int sockets[2];

	*spawner = (struct finder_spawner){ .pid = -1, .socket = -1 };
	g_mutex_init(&spawner->lock);
	if (!sockets_make(sockets))
		return;
	/* After Ctrl-C, the last samples still need their rules. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	spawner->pid = process_fork();
	if (!spawner->pid)
		spawner_run(sockets[1], vdso);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	close(sockets[1]);
	spawner->socket = sockets[0];
}

void finder_spawner_stop(struct finder_spawner *spawner)
{
	shutdown(spawner->socket, SHUT_RDWR);
	/* It may have been stopped along with blip, and not continued. */
	if (spawner->pid > 0)
		kill(spawner->pid, SIGCONT);
}

/* The wait makes the finders' CPU time count as blip's. */
void finder_spawner_deinit(struct finder_spawner *spawner)
{
	finder_spawner_stop(spawner);
	if (spawner->pid > 0)
		TEMP_FAILURE_RETRY(waitpid(spawner->pid, NULL, 0));
	fd_close(&spawner->socket);
	g_mutex_clear(&spawner->lock);
}

static pid_t spawner_ask(struct finder_spawner *spawner, u8 kind, int socket)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&spawner->lock);
	pid_t pid = -1;

	if (packet_send(spawner->socket, &kind, sizeof(kind), socket))
		packet_receive(spawner->socket, &pid, sizeof(pid), NULL);
	return pid;
}

int finder_start(struct finder_spawner *spawner, enum finder_kind kind, pid_t *pid)
{
	int sockets[2];

	if (!sockets_make(sockets))
		return -1;
	*pid = spawner_ask(spawner, kind, sockets[1]);
	close(sockets[1]);
	if (*pid < 0)
		fd_close(&sockets[0]);
	return sockets[0];
}

void finder_kill(struct finder_spawner *spawner, enum finder_kind kind)
{
	spawner_ask(spawner, kind, -1);
}
