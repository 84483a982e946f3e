// SPDX-License-Identifier: GPL-2.0-only
/* Checks that the event loop misses no wake-up among thousands, and keeps its deadline. */
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/loop.h"
#include "support/unit.h"

/* One ring for each CPU of a large machine: many times what an io_uring's queues hold. */
#define WATCH_COUNT 2048

struct counter {
	int fd;
	eventfd_t sum;
};

static void counter_read(void *context)
{
	struct counter *counter = context;
	eventfd_t value;

	assert_int_equal(eventfd_read(counter->fd, &value), 0);
	counter->sum += value;
}

static void no_wake_up_is_lost_among_thousands(void **state)
{
	struct counter counters[WATCH_COUNT];
	struct loop *loop = loop_new();
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	for (size_t i = 0; i < WATCH_COUNT; i++) {
		counters[i] = (struct counter){ eventfd(0, EFD_NONBLOCK) };
		loop_watch(loop, counters[i].fd, counter_read, &counters[i]);
	}
	for (eventfd_t round = 1; round <= 3; round++) {
		for (size_t i = 0; i < WATCH_COUNT; i++)
			assert_int_equal(eventfd_write(counters[i].fd, 1), 0);
		for (size_t i = 0; i < WATCH_COUNT; i++)
			while (counters[i].sum < round)
				loop_turn(loop, round % 2 ? UINT64_MAX : monotonic_ns() + NS_PER_S);
	}
	loop_turn(loop, 0);
	loop_free(loop);
	for (size_t i = 0; i < WATCH_COUNT; i++) {
		assert_int_equal(counters[i].sum, 3);
		close(counters[i].fd);
	}
}

static void an_idle_turn_lasts_until_its_deadline(void **state)
{
	struct counter counter = { eventfd(0, EFD_NONBLOCK) };
	u64 deadline_ns = monotonic_ns() + 5 * NS_PER_MS;
	struct loop *loop = loop_new();

	loop_watch(loop, counter.fd, counter_read, &counter);
	loop_turn(loop, deadline_ns);
	assert_true(monotonic_ns() >= deadline_ns);
	loop_free(loop);
	close(counter.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_wake_up_is_lost_among_thousands),
		cmocka_unit_test(an_idle_turn_lasts_until_its_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
