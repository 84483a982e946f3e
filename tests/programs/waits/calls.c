// SPDX-License-Identifier: GPL-2.0-only
/*
 * calls MILLISECONDS [DISK]: a thread, named after the call, blocks in each for at least so long.
 * Those that have no timeout are then woken by the thread "peer".
 */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define BLOCK_SIZE_BYTES 4096

struct call {
	const char *name;
	void (*open)(int *fds); /* the one to wait for, and the peer's or -1 for a signal */
	long (*block)(int fd);
	int has_timeout;
	int fds[2];
	_Atomic pid_t tid;
	pthread_t thread;
};

static long wait_ms;
static const char *disk_path;
static char bytes[1 << 20] __attribute__((aligned(BLOCK_SIZE_BYTES)));

static void check(long result)
{
	if (result < 0) {
		perror("calls");
		exit(1);
	}
}

static void open_pipe(int *fds)
{
	check(pipe(fds));
}

static void open_unread_pipe(int *fds)
{
	check(pipe(fds));
	fds[0] = fds[1];
	fds[1] = -1;
}

static void open_eventfd(int *fds)
{
	check(fds[0] = fds[1] = eventfd(0, 0));
}

static void open_unix(int *fds)
{
	check(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
}

static void open_loopback(int *fds, int type)
{
	struct sockaddr_in addr = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(addr);

	check(bind(fds[0] = socket(AF_INET, type, 0), (void *)&addr, size));
	check(getsockname(fds[0], (void *)&addr, &size));
	if (type == SOCK_STREAM)
		check(listen(fds[0], 1));
	check(connect(fds[1] = socket(AF_INET, type, 0), (void *)&addr, size));
}

static void open_udp(int *fds)
{
	open_loopback(fds, SOCK_DGRAM);
}

static void open_tcp(int *fds)
{
	open_loopback(fds, SOCK_STREAM);
	check(fds[0] = accept(fds[0], NULL, NULL));
}

static void open_listener(int *fds)
{
	open_loopback(fds, SOCK_STREAM);
	check(accept(fds[0], NULL, NULL));
	fds[1] = -1;
}

static void open_inotify(int *fds)
{
	check(fds[0] = inotify_init());
}

static void open_io_uring(int *fds)
{
	check(fds[0] = (int)syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){}));
}

static void open_timerfd(int *fds)
{
	check(fds[0] = timerfd_create(CLOCK_MONOTONIC, 0));
}

static void open_disk(int *fds)
{
	check(fds[0] = open(disk_path, O_RDONLY | O_DIRECT));
}

static long in_read(int fd)
{
	return read(fd, bytes, BLOCK_SIZE_BYTES);
}

static long in_write(int fd)
{
	return write(fd, bytes, sizeof(bytes));
}

static long in_accept(int fd)
{
	return accept(fd, NULL, NULL);
}

static long in_poll(int fd)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, -1);
}

static long in_select(int fd)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	return select(fd + 1, &set, NULL, NULL, NULL);
}

static long epoll_for(int fd, int timeout_ms)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll_fd = epoll_create1(0);

	check(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event));
	return epoll_wait(epoll_fd, &event, 1, timeout_ms);
}

static long in_epoll(int fd)
{
	return epoll_for(fd, -1);
}

static long in_epoll_timeout(int fd)
{
	return epoll_for(fd, (int)wait_ms);
}

static long in_io_uring(int fd)
{
	return syscall(SYS_io_uring_enter, fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

static long in_empty_select(int fd)
{
	return select(0, NULL, NULL, NULL,
		      &(struct timeval){ wait_ms / 1000, wait_ms % 1000 * 1000 });
}

static long in_timerfd(int fd)
{
	struct itimerspec when = { .it_value = { wait_ms / 1000, wait_ms % 1000 * 1000000 } };

	check(timerfd_settime(fd, 0, &when, NULL));
	return in_read(fd);
}

static struct call calls[] = {
	{ "epoll", open_eventfd, in_epoll },
	{ "poll", open_pipe, in_poll },
	{ "select", open_pipe, in_select },
	{ "io_uring", open_io_uring, in_io_uring },
	{ "eventfd", open_eventfd, in_read },
	{ "pipe", open_pipe, in_read },
	{ "full pipe", open_unread_pipe, in_write },
	{ "unix", open_unix, in_read },
	{ "tcp", open_tcp, in_read },
	{ "udp", open_udp, in_read },
	{ "accept", open_listener, in_accept },
	{ "inotify", open_inotify, in_read },
	{ "epoll timeout", open_pipe, in_epoll_timeout, 1 },
	{ "empty select", open_pipe, in_empty_select, 1 },
	{ "timerfd", open_timerfd, in_timerfd, 1 },
	{ "disk", open_disk, in_read, 1 },
};

static void *call_run(void *data)
{
	struct call *call = data;

	pthread_setname_np(pthread_self(), call->name);
	call->tid = gettid();
	call->block(call->fds[0]);
	return NULL;
}

static int is_asleep(pid_t tid)
{
	char path[64], text[256] = "";
	int fd;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", tid);
	fd = open(path, O_RDONLY);
	if (fd < 0)
		return 0;
	check(read(fd, text, sizeof(text) - 1));
	close(fd);
	return strstr(text, ") S ") != NULL;
}

static void on_signal(int number)
{
}

int main(int argc, char **argv)
{
	struct call *end = calls + sizeof(calls) / sizeof(*calls) - (argc < 3);

	if (argc < 2)
		return 2;
	wait_ms = atol(argv[1]);
	disk_path = argv[2];
	pthread_setname_np(pthread_self(), "peer");
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	for (struct call *call = calls; call < end; call++) {
		call->fds[1] = -1;
		call->open(call->fds);
		pthread_create(&call->thread, NULL, call_run, call);
		while (!call->has_timeout && !is_asleep(call->tid))
			usleep(1000);
	}
	usleep(1000 * wait_ms);
	for (struct call *call = calls; call < end; call++) {
		if (!call->has_timeout && call->fds[1] < 0)
			pthread_kill(call->thread, SIGUSR1);
		else if (!call->has_timeout)
			check(write(call->fds[1], "8 bytes", 8));
		pthread_join(call->thread, NULL);
	}
	return 0;
}
