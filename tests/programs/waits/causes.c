// SPDX-License-Identifier: GPL-2.0-only
/* causes NAME MILLISECONDS: a program that is slow for one known reason. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../work.h"

#define ROUNDS 10

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int pipe_ends[2];
static long total_ms;
static volatile unsigned long sink;

static void name(const char *text)
{
	pthread_setname_np(pthread_self(), text);
}

static void run_beside(void *(*other)(void *), void *(*own)(void *))
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, other, NULL);
	own(NULL);
	pthread_join(thread, NULL);
}

static KEPT void *hold_lock(void *unused)
{
	name("holder");
	for (int i = 0; i < ROUNDS; i++) {
		pthread_mutex_lock(&mutex);
		pthread_barrier_wait(&barrier);
		usleep(1000 * total_ms / ROUNDS);
		pthread_mutex_unlock(&mutex);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static KEPT void update_account(void)
{
	pthread_mutex_lock(&mutex);
	sink++;
	pthread_mutex_unlock(&mutex);
	sink++;
}

static void *get_stuck(void *unused)
{
	name("stuck");
	update_account();
	return NULL;
}

static void *want_lock(void *unused)
{
	name("victim");
	for (int i = 0; i < ROUNDS; i++) {
		pthread_barrier_wait(&barrier);
		update_account();
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static KEPT void *write_slowly(void *unused)
{
	name("writer");
	for (int i = 0; i < ROUNDS; i++) {
		usleep(1000 * total_ms / ROUNDS);
		sink += write(pipe_ends[1], "x", 1);
	}
	return NULL;
}

static KEPT void *read_reply(void *unused)
{
	char byte;

	name("reader");
	for (int i = 0; i < ROUNDS; i++)
		sink += read(pipe_ends[0], &byte, 1);
	return NULL;
}

static KEPT void take_nap(void)
{
	name("napper");
	usleep(1000 * total_ms);
	sink++;
}

static KEPT void *crunch(void *unused)
{
	name("cruncher");
	WORK(total_ms);
	return NULL;
}

static KEPT void *jostle(void *unused)
{
	name("jostler");
	WORK(total_ms);
	return NULL;
}

static KEPT void prepare_alone(void)
{
	WORK(total_ms);
}

static void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
}

/* Thousands of switches a second. */
static KEPT void *rally(void *unused)
{
	for (long i = 0; i < 100 * total_ms; i++)
		pthread_barrier_wait(&barrier);
	return NULL;
}

/* Until standard input ends, one thread waits for the lock and the other for a read. */
static KEPT void hang(void)
{
	pthread_t thread;
	char byte;

	pthread_mutex_lock(&mutex);
	pthread_create(&thread, NULL, get_stuck, NULL);
	sink += read(STDIN_FILENO, &byte, 1);
	pthread_mutex_unlock(&mutex);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc != 3 || pipe(pipe_ends))
		return 2;
	total_ms = atol(argv[2]);
	if (!strcmp(argv[1], "mutex")) {
		printf("%p\n", (void *)&mutex);
		run_beside(want_lock, hold_lock);
	} else if (!strcmp(argv[1], "read")) {
		run_beside(read_reply, write_slowly);
	} else if (!strcmp(argv[1], "sleep")) {
		take_nap();
	} else if (!strcmp(argv[1], "crowd")) {
		pin(sched_getcpu());
		run_beside(jostle, jostle);
	} else if (!strcmp(argv[1], "serial")) {
		prepare_alone();
		run_beside(crunch, crunch);
	} else if (!strcmp(argv[1], "rally")) {
		run_beside(rally, rally);
	} else if (!strcmp(argv[1], "hang")) {
		hang();
	} else {
		return 2;
	}
	return 0;
}
