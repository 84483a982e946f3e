// SPDX-License-Identifier: GPL-2.0-only
/* abi_misuse SOURCE: uses /dev/blip wrongly and at awkward times, naming each case first. */
#include <poll.h>
#include <sched.h>
#include <signal.h>

#include "abi_client.h"

#define FAILS_WITH(call, errnum) CHECK((call) < 0 && errno == (errnum))

static const char *source;

static void work(unsigned int ms)
{
	uint64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000ULL;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		continue;
}

static int configure(struct client *client)
{
	return ioctl(client->device, BLIP_IOC_CONFIGURE, &client->config);
}

static void start(struct client *client)
{
	CHECK(!configure(client));
	client_map(client);
	CHECK(!ioctl(client->device, BLIP_IOC_RESUME));
}

static void finish(struct client *client)
{
	close(client->device);
	client_unmap(client);
}

static uint64_t written(const struct client *client)
{
	uint64_t bytes = 0;

	for (unsigned int i = 0; i < client->config.cpu_count; i++)
		bytes += __atomic_load_n(&client->rings[i]->head, __ATOMIC_ACQUIRE);
	return bytes;
}

static uint64_t ring_memory(void)
{
	struct blip_info info = { sizeof(info) };
	int device = open(BLIP_DEVICE, O_RDWR);

	CHECK(!ioctl(device, BLIP_IOC_INFO, &info));
	close(device);
	return info.ring_memory_used;
}

#define REFUSES(field, value, errnum)                      \
	do {                                               \
		typeof(client.field) right = client.field; \
                                                           \
		client.field = (value);                    \
		FAILS_WITH(configure(&client), errnum);    \
		client.field = right;                      \
	} while (0)

static void bad_arguments(void)
{
	struct blip_target target = { sizeof(target), 0, 0x3fffff };
	struct blip_totals totals = { sizeof(totals), 0, 1 };
	struct client client;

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
	REFUSES(events[0].flags, BLIP_EVENT_USER | BLIP_EVENT_PRECISE, EOPNOTSUPP);
	REFUSES(events[0].period, 0, EINVAL);
	REFUSES(events[0].config, 1 << 20, ENOENT);
	REFUSES(events[0].type, PERF_TYPE_TRACEPOINT, ENOENT);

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
	struct client client;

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
	struct client client;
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

static void wrong_tails(void)
{
	struct client client;

	client_init(&client, source);
	client.config.ring_size = BLIP_MIN_RING_SIZE;
	client.config.stack_size = UINT32_MAX;
	client.config.flags = BLIP_CONFIG_KERNEL_CHAIN | BLIP_CONFIG_USER_CHAIN;
	start(&client);
	srandom(1);
	for (int round = 0; round < 100; round++) {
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
	for (int round = 0; round < 30; round++) {
		struct client client;

		client_init(&client, source);
		client.config.ring_size = BLIP_MIN_RING_SIZE;
		client.config.scope = round % 10 ? BLIP_SCOPE_ALL : BLIP_SCOPE_PROCESSES;
		start(&client);
		work(1);
		finish(&client);
	}
	CHECK(!ring_memory());
}

static void killed_at_any_point(void)
{
	for (int round = 0; round < 20; round++) {
		pid_t pid = fork();
		struct client client;
		int status;

		if (!pid) {
			client_init(&client, source);
			start(&client);
			pause();
		}
		usleep(round * round * 50);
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
#define CASE(function)              \
	{                           \
#function, function \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(bad_arguments),	       CASE(other_sizes),    CASE(pause_stops_counting),
		CASE(mapping_outlives_device), CASE(wrong_tails),    CASE(start_and_stop),
		CASE(killed_at_any_point),     CASE(two_recordings),
	};

	source = argv[1];
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		puts(cases[i].name);
		fflush(stdout);
		cases[i].run();
	}
	return 0;
}
