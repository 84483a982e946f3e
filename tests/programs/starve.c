// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded with STARVE="files|threads|mappings|heap N", it fails the process's Nth request for
 * that, in whichever thread or library, and makes the directory "starved" to say so.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_CALLS 16

struct kind {
	const char *name;
	int errnum;
	unsigned int calls[MAX_CALLS];
};

static const struct kind kinds[] = {
	{ "files",
	  EMFILE,
	  { SYS_openat, SYS_eventfd2, SYS_timerfd_create, SYS_signalfd4, SYS_epoll_create1,
	    SYS_socket, SYS_socketpair, SYS_pipe2, SYS_dup, SYS_pidfd_open, SYS_perf_event_open,
	    SYS_io_uring_setup, SYS_memfd_create } },
	{ "threads", EAGAIN, { SYS_clone, SYS_clone3 } },
	{ "mappings", ENOMEM, { SYS_mmap } },
	{ "heap", ENOMEM },
};

static const struct kind *kind;
static _Atomic long left;
static sem_t has_listener;
static int listener;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static bool is_due(void)
{
	if (--left)
		return false;
	mkdir("starved", 0777);
	errno = kind->errnum;
	return true;
}

static bool heap_is_due(void)
{
	return kind && !kind->calls[0] && is_due();
}

void *malloc(size_t size)
{
	return size && heap_is_due() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return nmemb && size && heap_is_due() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size && heap_is_due() ? NULL : __libc_realloc(ptr, size);
}

static void *calls_answer(void *unused)
{
	sem_wait(&has_listener);
	for (;;) {
		struct seccomp_notif call = {};
		struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
			continue;
		/* Children have the filter too. */
		if (!tgkill(getpid(), (pid_t)call.pid, 0) && is_due())
			answer = (struct seccomp_notif_resp){ .error = -kind->errnum };
		answer.id = call.id;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return NULL;
}

static void calls_intercept(void)
{
	struct sock_filter code[2 * MAX_CALLS + 2] = { BPF_STMT(
		BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)) };
	struct sock_fprog program = { 1, code };
	sigset_t all, old;
	pthread_t thread;

	for (const unsigned int *call = kind->calls; *call; call++) {
		code[program.len++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *call, 0, 1);
		code[program.len++] =
			(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF);
	}
	code[program.len++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	sem_init(&has_listener, 0, 0);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pthread_create(&thread, NULL, calls_answer, NULL);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
				SECCOMP_FILTER_FLAG_NEW_LISTENER, &program);
	if (listener < 0)
		abort();
	sem_post(&has_listener);
}

__attribute__((constructor)) static void starve(void)
{
	const char *order = getenv("STARVE");
	const char *number = order ? strchr(order, ' ') : NULL;

	unsetenv("LD_PRELOAD");
	for (size_t i = 0; number && i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!strncmp(order, kinds[i].name, (size_t)(number - order))) {
			left = strtol(number, NULL, 10);
			kind = &kinds[i];
		}
	}
	if (kind && kind->calls[0])
		calls_intercept();
}
