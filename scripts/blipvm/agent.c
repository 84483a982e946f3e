// SPDX-License-Identifier: GPL-2.0-only
/* A guest's first process: it runs the commands of machine.py, and sends back their results. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame_type {
	FRAME_STDIN, /* all the input of the next script */
	FRAME_SCRIPT,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT, /* one byte of status, then the kernel's taint mask as text */
};

struct frame {
	uint32_t type;
	uint32_t size;
};

struct agent {
	int port;
	int child_signals;
	/* The pipes outlive a script, so that its background jobs never meet SIGPIPE. */
	int out[2];
	int err[2];
};

static int must(int result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static void write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;)
		done += must((int)write(fd, (const char *)data + done, size - done), "write");
}

static void read_all(int port, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		int got = must((int)read(port, (char *)data + done, size - done), "read");

		/* The port reads as ended until the host has connected. */
		if (!got)
			usleep(10000);
		done += got;
	}
}

static void frame_send(int port, enum frame_type type, const void *data, size_t size)
{
	struct frame frame = { .type = type, .size = size };

	write_all(port, &frame, sizeof(frame));
	write_all(port, data, size);
}

static char *frame_receive(int port, enum frame_type type, size_t *size)
{
	struct frame frame;
	char *data;

	read_all(port, &frame, sizeof(frame));
	data = calloc(frame.size + 1UL, 1);
	if (!data || frame.type != type)
		errx(EXIT_FAILURE, "cannot take a frame of type %u", frame.type);
	read_all(port, data, frame.size);
	*size = frame.size;
	return data;
}

static int stdin_receive(int port)
{
	int fd = must(memfd_create("stdin", MFD_CLOEXEC), "memfd_create");
	size_t size;
	char *data = frame_receive(port, FRAME_STDIN, &size);

	write_all(fd, data, size);
	lseek(fd, 0, SEEK_SET);
	free(data);
	return fd;
}

static pid_t script_start(const struct agent *agent)
{
	int input = stdin_receive(agent->port);
	size_t size;
	char *script = frame_receive(agent->port, FRAME_SCRIPT, &size);
	pid_t pid = must(fork(), "fork");

	if (!pid) {
		sigset_t none;

		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		setsid();
		dup2(input, STDIN_FILENO);
		dup2(agent->out[1], STDOUT_FILENO);
		dup2(agent->err[1], STDERR_FILENO);
		execl("/bin/sh", "sh", "-c", script, NULL);
		err(127, "sh");
	}
	close(input);
	free(script);
	return pid;
}

/* One read empties a pipe, so a chatty background job cannot hold up the exit status. */
static void pipe_forward(int port, int pipe, enum frame_type type)
{
	char data[65536];
	ssize_t size = read(pipe, data, sizeof(data));

	if (size > 0)
		frame_send(port, type, data, size);
}

static bool children_reap(const struct agent *agent, pid_t script, int *status)
{
	struct signalfd_siginfo signal;
	pid_t pid;

	if (read(agent->child_signals, &signal, sizeof(signal)) < 0)
		return false;
	do
		pid = waitpid(-1, status, WNOHANG);
	while (pid > 0 && pid != script);
	return pid == script;
}

static int script_wait(const struct agent *agent, pid_t script)
{
	struct pollfd fds[] = {
		{ .fd = agent->child_signals, .events = POLLIN },
		{ .fd = agent->out[0], .events = POLLIN },
		{ .fd = agent->err[0], .events = POLLIN },
	};
	bool ended = false;
	int status = 0;

	while (!ended) {
		poll(fds, sizeof(fds) / sizeof(*fds), -1);
		ended = children_reap(agent, script, &status);
		pipe_forward(agent->port, agent->out[0], FRAME_STDOUT);
		pipe_forward(agent->port, agent->err[0], FRAME_STDERR);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void exit_send(int port, int status)
{
	int fd = must(open("/proc/sys/kernel/tainted", O_RDONLY), "tainted");
	char data[32] = { (char)status };
	int size = must((int)read(fd, data + 1, sizeof(data) - 1), "tainted");

	close(fd);
	frame_send(port, FRAME_EXIT, data, 1 + size);
}

static void pipe_open(int ends[2])
{
	must(pipe2(ends, O_CLOEXEC), "pipe");
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	/* Lets an ordinary user open /dev/stdout. */
	fchmod(ends[0], 0666);
}

int main(int argc, char **argv)
{
	struct agent agent;
	sigset_t child;

	if (argc != 2)
		errx(2, "usage: agent PORT");
	agent.port = must(open(argv[1], O_RDWR | O_CLOEXEC), argv[1]);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	agent.child_signals = must(signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd");
	pipe_open(agent.out);
	pipe_open(agent.err);

	/* The host's bytes would be dropped before the port is open, so it waits for this. */
	exit_send(agent.port, 0);
	for (;;)
		exit_send(agent.port, script_wait(&agent, script_start(&agent)));
}
