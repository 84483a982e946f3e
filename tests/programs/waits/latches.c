// SPDX-License-Identifier: GPL-2.0-only
/*
 * latches ROUNDS: a database server in small. Its backends queue for one row in epoll_wait, and
 * its daemons, which have the same name and live longer, wait there for nothing.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "../work.h"

#define BACKENDS 4
#define DAEMONS 6
#define DAEMON_PERIOD_MS 100
#define UPDATE_MS 4

struct latch {
	int event_fd;
	int epoll_fd;
	pthread_t thread;
};

static struct latch backends[BACKENDS], daemons[DAEMONS];
static long rounds;
static volatile unsigned long sink;

static KEPT int event_set_wait(struct latch *latch, int timeout_ms)
{
	struct epoll_event event;

	return epoll_wait(latch->epoll_fd, &event, 1, timeout_ms) > 0;
}

static KEPT int latch_wait(struct latch *latch, int timeout_ms)
{
	eventfd_t count;

	return event_set_wait(latch, timeout_ms) && !eventfd_read(latch->event_fd, &count);
}

static KEPT void backend_sleep(struct latch *latch)
{
	while (!latch_wait(latch, -1))
		continue;
}

static KEPT void lock_row(struct latch *latch)
{
	backend_sleep(latch);
	sink++;
}

static KEPT void update_row(struct latch *latch)
{
	lock_row(latch);
	FOR_CPU_MS(UPDATE_MS, 10000)
		sink++;
	eventfd_write(backends[(latch - backends + 1) % BACKENDS].event_fd, 1);
}

static void *serve(void *latch)
{
	for (long i = 0; i < rounds; i++)
		update_row(latch);
	return NULL;
}

static void *keep_house(void *latch)
{
	while (!latch_wait(latch, DAEMON_PERIOD_MS))
		sink++;
	return NULL;
}

static void latch_start(struct latch *latch, void *(*run)(void *))
{
	latch->event_fd = eventfd(0, 0);
	latch->epoll_fd = epoll_create1(0);
	epoll_ctl(latch->epoll_fd, EPOLL_CTL_ADD, latch->event_fd,
		  &(struct epoll_event){ .events = EPOLLIN });
	pthread_create(&latch->thread, NULL, run, latch);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	rounds = atol(argv[1]);
	for (int i = 0; i < DAEMONS; i++)
		latch_start(&daemons[i], keep_house);
	usleep(2000 * DAEMON_PERIOD_MS);
	for (int i = 0; i < BACKENDS; i++)
		latch_start(&backends[i], serve);
	eventfd_write(backends[0].event_fd, 1);
	for (int i = 0; i < BACKENDS; i++)
		pthread_join(backends[i].thread, NULL);
	for (int i = 0; i < DAEMONS; i++)
		eventfd_write(daemons[i].event_fd, 1);
	for (int i = 0; i < DAEMONS; i++)
		pthread_join(daemons[i].thread, NULL);
	return 0;
}
