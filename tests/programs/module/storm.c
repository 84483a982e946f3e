// SPDX-License-Identifier: GPL-2.0-only
/*
 * storm ROUNDS: in two processes, tasks of every kind begin, change their program and end.
 * storm workers: keeps an io_uring worker busy.
 */
#include <err.h>
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void *replace_program(void *unused)
{
	execl("/proc/self/exe", "storm", "0", NULL);
	_exit(1);
}

static void *spin(void *unused)
{
	for (;;)
		__asm__ volatile("");
	return NULL;
}

static void exit_at_once(void)
{
}

static void exec(void)
{
	replace_program(NULL);
}

/* The thread takes over the leader's ID. */
static void exec_from_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, replace_program, NULL);
	spin(NULL);
}

static void exit_under_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, spin, NULL);
	usleep(500);
}

static void exec_after_vfork(void)
{
	if (!vfork())
		replace_program(NULL);
	wait(NULL);
}

/* The kernel gives such requests to a worker: a thread of this process without user mode. */
static void read_in_worker(int times)
{
	static char buffer[1 << 20];
	int zero = open("/dev/zero", O_RDONLY);
	struct io_uring_cqe *completion;
	struct io_uring_sqe *request;
	struct io_uring ring;

	if (io_uring_queue_init(2, &ring, 0))
		_exit(1);
	while (times--) {
		request = io_uring_get_sqe(&ring);
		io_uring_prep_read(request, zero, buffer, sizeof(buffer), 0);
		request->flags |= IOSQE_ASYNC;
		if (io_uring_submit(&ring) != 1 || io_uring_wait_cqe(&ring, &completion) ||
		    completion->res <= 0)
			_exit(1);
		io_uring_cqe_seen(&ring, completion);
	}
}

static void use_io_worker(void)
{
	read_in_worker(1);
}

static void await(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid || status)
		errx(1, "a child failed");
}

int main(int argc, char **argv)
{
	static void (*const lives[])(void) = {
		exit_at_once,	  exec,		 exec_from_thread, exit_under_thread,
		exec_after_vfork, use_io_worker,
	};
	int rounds = atoi(argv[1]);
	pid_t other = rounds ? fork() : 0;

	if (!strcmp(argv[1], "workers"))
		read_in_worker(40);
	for (size_t i = 0; i < rounds * (sizeof(lives) / sizeof(lives[0])); i++) {
		pid_t pid = fork();

		if (!pid) {
			lives[i % (sizeof(lives) / sizeof(lives[0]))]();
			_exit(0);
		}
		await(pid);
	}
	if (other)
		await(other);
	return 0;
}
