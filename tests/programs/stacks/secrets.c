// SPDX-License-Identifier: GPL-2.0-only
/*
 * secrets CASE ROUNDS MS: works on a stack that has a secret right above its first frame, in
 * ROUNDS processes one after the other, or in this one. With an MS of 0 it blocks there.
 */
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

#define SIDE_STACK_SIZE (64 * 1024)
#define SECRET_SIZE 4096
#ifndef TLS_SIZE
#define TLS_SIZE 256
#endif

/* "s3cr3t!" plus one in each byte: strcmp() also loads what lies beside a constant string. */
static const char secret[] = "t4ds4u\"";
static __thread volatile char thread_secret[TLS_SIZE];
static char **arguments;
static long ms;

/* Byte by byte, so that no register and no frame ever holds it. */
static KEPT void secret_write(volatile char *to, size_t size)
{
	for (size_t i = 0; i < size; i++)
		to[i] = ((const volatile char *)secret)[i % strlen(secret)] - 1;
}

static KEPT void work(void)
{
	WORK(ms);
	usleep(100);
	if (!ms && write(STDOUT_FILENO, "ready\n", 6) > 0)
		pause();
	BARRIER();
}

/* The title and the variables move to the heap, as in many servers. */
static void retitled(void)
{
	arguments[0] = strdup("title");
	arguments[1] = NULL;
	unsetenv("PATH");
	setenv("HOME", "/", 1);
	work();
}

static void forked(void)
{
	if (!fork()) {
		work();
		_exit(0);
	}
	wait(NULL);
}

static void *thread_run(void *function)
{
	secret_write(thread_secret, sizeof(thread_secret));
	((void (*)(void))function)();
	BARRIER();
	return NULL;
}

static void in_thread(void (*function)(void))
{
	pthread_t id;

	pthread_create(&id, NULL, thread_run, function);
	pthread_join(id, NULL);
}

static void thread(void)
{
	in_thread(work);
}

static void forked_by_thread(void)
{
	in_thread(forked);
}

static stack_t side_stack(void)
{
	char *bytes = mmap(NULL, SIDE_STACK_SIZE + SECRET_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	secret_write(bytes + SIDE_STACK_SIZE, SECRET_SIZE);
	return (stack_t){ .ss_sp = bytes, .ss_size = SIDE_STACK_SIZE };
}

static void fiber(void)
{
	run_in_fiber(side_stack(), work);
}

static void fiber_of_thread(void)
{
	in_thread(fiber);
}

static void handler(int number, siginfo_t *info, void *context)
{
	work();
	BARRIER();
}

static void signalled(void)
{
	stack_t stack = side_stack();

	sigaltstack(&stack, NULL);
	sigaction(
		SIGUSR1,
		&(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_ONSTACK | SA_SIGINFO },
		NULL);
	raise(SIGUSR1);
}

/* The child's stack is the next mapping, and so lies right below the secret. */
static void spawns(void)
{
	char *const command[] = { "true", NULL };
	posix_spawn_file_actions_t actions;

	secret_write(side_stack().ss_sp, SECRET_SIZE);
	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 500 * ms; i++)
		posix_spawn_file_actions_adddup2(&actions, 1, 9);
	posix_spawn(NULL, "/bin/true", &actions, NULL, command, environ);
	wait(NULL);
}

/* With fixed addresses and a growing environment, the old stack pointer is in the new one. */
static void execs(void)
{
	static char value[SECRET_SIZE];
	char name[32], left[32];

	snprintf(left, sizeof(left), "%ld", ms - 1);
	secret_write(value, sizeof(value) - 1);
	snprintf(name, sizeof(name), "MORE%ld", ms);
	setenv(name, value, 1);
	personality(ADDR_NO_RANDOMIZE);
	if (ms > 1)
		execv(arguments[0], (char *[]){ arguments[0], "execs", "0", left, NULL });
}

/* As code without frame pointers may, it keeps the address of a string in that register. */
static void false_frame(void)
{
	static char text[64] __attribute__((aligned(16)));

	secret_write(text, sizeof(text));
	FOR_CPU_MS(ms, 1) {
		long count = 300000;

#if defined(__x86_64__)
		__asm__ volatile("xchg %1, %%rbp; 1: dec %0; jnz 1b; xchg %1, %%rbp"
				 : "+c"(count)
				 : "d"(text));
#elif defined(__aarch64__)
		__asm__ volatile("mov x9, x29; mov x29, %1; 1: subs %0, %0, 1; b.ne 1b; mov x29, x9"
				 : "+r"(count)
				 : "r"(text)
				 : "x9", "cc");
#endif
	}
}

int main(int argc, char **argv)
{
	static const struct choice cases[] = {
		{ "main", work },	    { NAMED(retitled) },	 { NAMED(forked) },
		{ NAMED(thread) },	    { NAMED(forked_by_thread) }, { NAMED(fiber) },
		{ NAMED(fiber_of_thread) }, { NAMED(signalled) },	 { NAMED(spawns) },
		{ NAMED(execs) },	    { NAMED(false_frame) },	 {},
	};
	int rounds = atoi(argv[2]);

	arguments = argv;
	ms = atol(argv[3]);
	if (!rounds)
		choose(cases, argv[1])->run();
	for (argv[2] = "0"; rounds--; wait(NULL))
		if (!fork())
			_exit(execv(argv[0], argv));
	return 0;
}
