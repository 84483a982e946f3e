// SPDX-License-Identifier: GPL-2.0-only
/* abi_misuse SOURCE [CASE ROUNDS]: uses /dev/blip wrongly and at awkward times, case by case. */
#include <poll.h>
#include <stddef.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "abi_client.h"

static const char *source;
static int rounds;
static struct client client;

#define REFUSES(field, value, errnum)                      \
	do {                                               \
		typeof(client.field) right = client.field; \
                                                           \
		client.field = (value);                    \
		FAILS_WITH(configure(&client), errnum);    \
		client.field = right;                      \
	} while (0)

/* The drivers differ in their errno, and a machine without a PMU says that first. */
#define REFUSES_EVENT(field, value)                  \
	do {                                         \
		REFUSES(field, value, errno);        \
		CHECK(client.config.refusal.reason); \
	} while (0)

#ifdef __x86_64__
#define MAY_BE_PRECISE true
#else
#define MAY_BE_PRECISE false
#endif

static void bad_arguments(void)
{
	struct blip_target target = { sizeof(target), 0, 0x3fffff };
	struct blip_totals totals = { sizeof(totals), 0, 1 };

	client_init(&client, source);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_RESUME), ENODATA);
	FAILS_WITH(ioctl(client.device, _IO('b', 0xff)), ENOTTY);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_CONFIGURE, NULL), EFAULT);
	REFUSES(config.abi_version, BLIP_ABI_VERSION + 1, EPROTO);
	REFUSES(config.size, 0, EINVAL);
	REFUSES(config.size, 1 << 30, E2BIG);
	REFUSES(config.source, 99, EOPNOTSUPP);
	REFUSES(config.flags, 1 << 20, EINVAL);
	REFUSES(config.scope, 99, EINVAL);
	REFUSES(config.scope, BLIP_SCOPE_CGROUP, EBADF);
	REFUSES(config.event_count, BLIP_MAX_EVENTS + 1, EINVAL);
	REFUSES(config.cpu_count, 0, EINVAL);
	REFUSES(config.cpus, 8, EFAULT);
	REFUSES(config.ring_size, 100000, EINVAL);
	REFUSES(config.ring_size, BLIP_MAX_RING_SIZE, EDQUOT);
	CHECK(client.config.refusal.reason == BLIP_REFUSED_RING_MEMORY);
	REFUSES(config.switch_ring_size, 100000, EINVAL);
	REFUSES(config.switch_ring_size, BLIP_MAX_RING_SIZE, EDQUOT);
	REFUSES(config.reserved, 1, EINVAL);
	REFUSES(config.watermark, 1 << 20, EINVAL);
	REFUSES(cpus[0].cpu, 5000, EINVAL);
	REFUSES(events[0].flags, 0, EINVAL);
	if (client.events[0].type == PERF_TYPE_SOFTWARE || !MAY_BE_PRECISE)
		REFUSES(events[0].flags, BLIP_EVENT_USER | BLIP_EVENT_PRECISE, EOPNOTSUPP);
	REFUSES(events[0].period, 0, EINVAL);
	REFUSES_EVENT(events[0].config, 1 << 20);
	REFUSES_EVENT(events[0].type, PERF_TYPE_TRACEPOINT);

	client.config.scope = BLIP_SCOPE_PROCESSES;
	start(&client);
	FAILS_WITH(configure(&client), EALREADY);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_RING, 5000), EINVAL);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_RING, BLIP_RING_SWITCHES), EINVAL);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_ADD_TARGET, &target), ESRCH);
	FAILS_WITH(ioctl(client.device, BLIP_IOC_TOTALS, &totals), EINVAL);
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, client.ring_fds[0], 0) == MAP_FAILED);
	finish(&client);
}

static void other_sizes(void)
{
	struct {
		struct blip_info info;
		uint64_t later;
	} newer = { { sizeof(newer) } };
	struct blip_info older = { .size = 8, .sources = 77 };
	int device = open(BLIP_DEVICE, O_RDWR);

	client_init(&client, source);
	client.config.size = offsetof(struct blip_config, overflow_ns);
	client.config.overflow_ns = 77;
	start(&client);
	CHECK(client.config.overflow_ns == 77);
	finish(&client);

	CHECK(!ioctl(device, BLIP_IOC_INFO, &older));
	CHECK(older.abi_version == BLIP_ABI_VERSION && older.sources == 77);
	CHECK(!ioctl(device, BLIP_IOC_INFO, &newer) && newer.info.max_stack_size == 2 << 20);
	newer.later = 1;
	FAILS_WITH(ioctl(device, BLIP_IOC_INFO, &newer), E2BIG);
	close(device);
}

static void pause_stops_counting(void)
{
	struct blip_totals before, after;

	client_init(&client, source);
	start(&client);
	work(20);
	CHECK(!ioctl(client.device, BLIP_IOC_PAUSE));
	before = client_totals(&client, 0);
	work(20);
	after = client_totals(&client, 0);
	CHECK(before.stored && !memcmp(&before, &after, sizeof(before)));
	CHECK(!ioctl(client.device, BLIP_IOC_RESUME));
	work(20);
	CHECK(client_totals(&client, 0).stored > after.stored);
	finish(&client);
}

static void mapping_outlives_device(void)
{
	struct pollfd ring;
	uint64_t bytes;

	client_init(&client, source);
	start(&client);
	work(20);
	close(client.device);
	ring = (struct pollfd){ client.ring_fds[0], POLLIN };
	CHECK(poll(&ring, 1, 0) == 1 && ring.revents & POLLHUP);
	bytes = written(&client);
	work(20);
	CHECK(bytes && written(&client) == bytes && ring_memory());
	CHECK(system("rmmod blip 2>/dev/null"));
	client_unmap(&client);
	CHECK(!ring_memory());
}

static int status_of_reader(void)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(!written(&client));
	CHECK(waitpid(pid, &status, 0) == pid);
	return status;
}

/* A child gets a ring's mapping only on request, and may then be the last to hold it. */
static void inherited_through_fork(void)
{
	bool inherits = false;
	int go[2], status;
	pid_t pid;

	client_init(&client, source);
	start(&client);
	work(20);
	CHECK(WTERMSIG(status_of_reader()) == SIGSEGV);
	for (unsigned int i = 0; i < client.config.cpu_count; i++)
		inherits = !madvise(client.rings[i], client_mapping_size(&client), MADV_DOFORK);
	CHECK(inherits == !status_of_reader());

	close(client.device);
	CHECK(!pipe(go));
	pid = fork();
	if (!pid) {
		close(go[1]);
		/* Newer kernels refuse the request, which leaves the child the descriptors. */
		for (unsigned int i = 0; !inherits && i < client.config.cpu_count; i++)
			client.rings[i] = mmap(NULL, client_mapping_size(&client), PROT_READ,
					       MAP_SHARED, client.ring_fds[i], 0);
		for (unsigned int i = 0; i < client.config.cpu_count; i++)
			close(client.ring_fds[i]);
		_exit(read(go[0], &status, 1) || !written(&client));
	}
	client_unmap(&client);
	CHECK(ring_memory());
	close(go[1]);
	CHECK(waitpid(pid, &status, 0) == pid && !status && !ring_memory());
}

static void unloaded_while_in_use(void)
{
	client_init(&client, source);
	FAILS_WITH(syscall(SYS_delete_module, "blip", O_NONBLOCK), EWOULDBLOCK);
	start(&client);
	FAILS_WITH(syscall(SYS_delete_module, "blip", O_NONBLOCK), EWOULDBLOCK);
	work(20);
	CHECK(client_totals(&client, 0).stored);
	finish(&client);
}

static void wrong_tails(void)
{
	client_init(&client, source);
	client.config.ring_size = BLIP_MIN_RING_SIZE;
	client.config.stack_size = UINT32_MAX;
	client.config.flags = BLIP_CONFIG_KERNEL_CHAIN | BLIP_CONFIG_USER_CHAIN;
	start(&client);
	srandom(1);
	for (int round = 0; round < rounds; round++) {
		for (unsigned int i = 0; i < client.config.cpu_count; i++) {
			struct blip_ring_header *ring = client.rings[i];
			uint64_t near = ring->head + random() % 200000 - 100000;

			ring->tail = round % 4 ? near : (uint64_t)random() << 33;
			ring->head = random();
			memset((char *)ring + getpagesize(), round, BLIP_MIN_RING_SIZE);
		}
		work(1);
	}
	CHECK(client_totals(&client, 0).fired);
	finish(&client);
}

static void start_and_stop(void)
{
	for (int round = 0; round < rounds; round++) {
		client_init(&client, source);
		client.config.ring_size = BLIP_MIN_RING_SIZE;
		client.config.scope = round % 10 ? BLIP_SCOPE_ALL : BLIP_SCOPE_PROCESSES;
		client.config.switch_ring_size = round % 10 == 5 ? BLIP_MIN_RING_SIZE : 0;
		client.config.stack_size = round % 2 * UINT32_MAX;
		start(&client);
		work(1);
		finish(&client);
	}
	CHECK(!ring_memory());
}

static uint64_t time_to_start_us(void)
{
	uint64_t begin_ns = clock_ns(CLOCK_MONOTONIC), end_ns;

	client_init(&client, source);
	start(&client);
	end_ns = clock_ns(CLOCK_MONOTONIC);
	finish(&client);
	return (end_ns - begin_ns) / 1000;
}

static void killed_at_any_point(void)
{
	uint64_t span_us = 2 * time_to_start_us();

	for (int round = 0; round < rounds; round++) {
		pid_t pid = fork();
		int status;

		if (!pid) {
			client_init(&client, source);
			client.config.scope = round % 2 ? BLIP_SCOPE_ALL : BLIP_SCOPE_PROCESSES;
			start(&client);
			pause();
		}
		usleep(span_us * round / rounds);
		kill(pid, SIGKILL);
		CHECK(waitpid(pid, &status, 0) == pid && WIFSIGNALED(status));
	}
	CHECK(!ring_memory());
}

static void two_recordings(void)
{
	struct client first, second;

	client_init(&first, source);
	client_init(&second, source);
	start(&first);
	if (first.config.source == BLIP_SOURCE_PMU) {
		FAILS_WITH(configure(&second), EBUSY);
		CHECK(second.config.refusal.reason == BLIP_REFUSED_BLIP_OWNS);
		close(second.device);
		client_init(&second, "timer");
	}
	start(&second);
	work(30);
	CHECK(client_totals(&first, 0).stored && client_totals(&second, 0).stored);
	finish(&first);
	finish(&second);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
		int rounds;
	} cases[] = {
		{ "bad_arguments", bad_arguments },
		{ "other_sizes", other_sizes },
		{ "pause_stops_counting", pause_stops_counting },
		{ "mapping_outlives_device", mapping_outlives_device },
		{ "inherited_through_fork", inherited_through_fork },
		{ "unloaded_while_in_use", unloaded_while_in_use },
		{ "wrong_tails", wrong_tails, 100 },
		{ "start_and_stop", start_and_stop, 30 },
		{ "killed_at_any_point", killed_at_any_point, 20 },
		{ "two_recordings", two_recordings },
	};
	bool found = false;

	source = argv[1];
	for (size_t i = 0; i < COUNT(cases); i++) {
		if (argc == 4 && strcmp(argv[2], cases[i].name) != 0)
			continue;
		found = true;
		rounds = argc == 4 ? atoi(argv[3]) : cases[i].rounds;
		puts(cases[i].name);
		fflush(stdout);
		cases[i].run();
	}
	return !found;
}
