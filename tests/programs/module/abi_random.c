// SPDX-License-Identifier: GPL-2.0-only
/*
 * abi_random SOURCE SEED ROUNDS: makes random calls on /dev/blip.
 *
 * Each round spoils a few fields of a good configuration. Two threads then make random calls on
 * the device at once, until one of them closes it. Prints how many configurations were accepted.
 */
#include <poll.h>
#include <pthread.h>
#include <stddef.h>

#include "abi_client.h"

#define CALLS 12
#define CONFIG_FLAGS                                                   \
	((2 * BLIP_CONFIG_USER_CHAIN - 1) | BLIP_CONFIG_SWITCH_CHAIN | \
	 BLIP_CONFIG_MARK_MAIN_STACK | BLIP_CONFIG_SHOW_SKID)

struct caller {
	struct client *client;
	unsigned int seed;
};

#define PICK(seed, ...)      \
	((const uint64_t[]){ \
		__VA_ARGS__ })[rand_r(seed) % COUNT(((const uint64_t[]){ __VA_ARGS__ }))]

static uint64_t any_value(unsigned int *seed)
{
	uint64_t bit = 1ULL << rand_r(seed) % 64,
		 wide = (uint64_t)rand_r(seed) << 33 ^ rand_r(seed);

	return PICK(seed, 0, 1, 2, rand_r(seed) % 16, bit, bit - 1, -bit, wide, UINT64_MAX);
}

static void spoil(unsigned int *seed, void *structure, size_t size)
{
	size_t width = PICK(seed, 4, 8);
	uint64_t value = any_value(seed);

	memcpy(structure + rand_r(seed) % (size / width) * width, &value, width);
}

static void choose_events(unsigned int *seed, struct client *client)
{
	const struct blip_event first = client->events[0];

	client->config.event_count = PICK(seed, 1, 1, 1, 2, 3, 9, BLIP_MAX_EVENTS);
	for (unsigned int i = 0; i < client->config.event_count; i++) {
		struct blip_event *event = &client->events[i];

		*event = first;
		event->flags &= ~PICK(seed, 0, 0, BLIP_EVENT_USER, BLIP_EVENT_KERNEL);
		event->flags |= rand_r(seed) & (BLIP_EVENT_DITHER | BLIP_EVENT_CYCLES);
		event->period *= client->config.event_count;
		event->frequency = PICK(seed, 0, 0, 0, 1, 300, i ? 10 : BLIP_MAX_FREQUENCY);
		if (client->config.source == BLIP_SOURCE_SHARED && !(rand_r(seed) % 3)) {
			event->type = PERF_TYPE_SOFTWARE;
			event->config = rand_r(seed) % PERF_COUNT_SW_DUMMY;
			event->period = event->config > PERF_COUNT_SW_TASK_CLOCK ? 3 : 10000000;
		}
	}
}

static void choose_configuration(unsigned int *seed, struct client *client, int cgroup)
{
	struct blip_config *config = &client->config;

	config->flags = rand_r(seed) & CONFIG_FLAGS;
	config->scope = rand_r(seed) % 3;
	config->cgroup_fd = cgroup;
	config->ring_size = BLIP_MIN_RING_SIZE << rand_r(seed) % 2;
	config->switch_ring_size = PICK(seed, 0, config->ring_size);
	config->watermark = PICK(seed, 0, 1, 4099);
	config->stack_size = PICK(seed, 0, 0, 1, 13, 4097, UINT32_MAX);
	choose_events(seed, client);
	if (!(rand_r(seed) % 4))
		spoil(seed, config, sizeof(*config));
	if (!(rand_r(seed) % 8))
		spoil(seed, client->cpus, 2 * sizeof(client->cpus[0]));
	if (!(rand_r(seed) % 2))
		spoil(seed, client->events, sizeof(client->events[0]));
	/* Large rings take long and are nothing new; the largest is past the cap. */
	if (config->ring_size > 1 << 22 && config->ring_size < BLIP_MAX_RING_SIZE)
		config->ring_size = BLIP_MAX_RING_SIZE;
	if (config->switch_ring_size > 1 << 22)
		config->switch_ring_size = BLIP_MAX_RING_SIZE;
}

static void abuse_ring(unsigned int *seed, const struct client *client)
{
	uint64_t cpu = PICK(seed, 0, 1, BLIP_RING_SWITCHES, any_value(seed));
	struct pollfd ring = { ioctl(client->device, BLIP_IOC_RING, cpu), POLLIN };
	size_t size = client_mapping_size(client);
	struct blip_ring_header *header = mmap(NULL, size, PROT_READ | PROT_WRITE,
					       PICK(seed, MAP_SHARED, MAP_SHARED, MAP_PRIVATE),
					       ring.fd, PICK(seed, 0, 0, 0, getpagesize()));

	if (header != MAP_FAILED) {
		header->tail =
			PICK(seed, header->head, header->head + any_value(seed), any_value(seed));
		header->head = any_value(seed);
		work(1);
		poll(&ring, 1, 0);
		madvise(header, size, PICK(seed, MADV_DONTNEED, MADV_REMOVE, MADV_DOFORK));
		munmap((char *)header + getpagesize(), getpagesize());
		munmap(header, size);
	}
	close(ring.fd);
}

static void call_with(unsigned int *seed, int device, unsigned long command, void *argument,
		      size_t size)
{
	/* The module may be told of a larger structure, and reads all of it. */
	char page[4096] = {};

	memcpy(page, argument, size);
	if (rand_r(seed) % 2)
		spoil(seed, page, size);
	ioctl(device, command, rand_r(seed) % 8 ? (uintptr_t)page : any_value(seed));
}

static void set_walk(unsigned int *seed, int device)
{
	struct blip_walk_instruction loop[] = { { BLIP_WALK_EMIT },
						{ BLIP_WALK_JUMP_IF_EQUAL },
						{} };
	struct blip_walk walk = { sizeof(walk),	   0,
				  getpid(),	   open("/proc/self/mem", O_RDONLY),
				  (uintptr_t)loop, COUNT(loop),
				  .max_output = 64 };

	if (rand_r(seed) % 2)
		spoil(seed, loop, sizeof(loop));
	call_with(seed, device, BLIP_IOC_SET_WALK, &walk, sizeof(walk));
	close(walk.memory_fd);
}

static void call(unsigned int *seed, struct client *client)
{
	struct blip_target target = { sizeof(target), rand_r(seed) % 2,
				      PICK(seed, getpid(), 1, 2) };
	struct blip_totals totals = { sizeof(totals), rand_r(seed) % 2, rand_r(seed) % 2 };
	struct blip_info info = { sizeof(info) };

	switch (rand_r(seed) % 10) {
	case 0:
		return call_with(seed, client->device, BLIP_IOC_INFO, &info, sizeof(info));
	case 1:
		return call_with(seed, client->device, BLIP_IOC_ADD_TARGET, &target,
				 sizeof(target));
	case 2:
		return call_with(seed, client->device, BLIP_IOC_TOTALS, &totals, sizeof(totals));
	case 3:
		return call_with(seed, client->device, _IO('b', 0xe2 + rand_r(seed) % 16), &info,
				 sizeof(info));
	case 4:
		return abuse_ring(seed, client);
	case 5:
		return work(1);
	case 6:
		return set_walk(seed, client->device);
	default:
		ioctl(client->device, PICK(seed, BLIP_IOC_RESUME, BLIP_IOC_RESUME, BLIP_IOC_PAUSE));
	}
}

static void *run_caller(void *data)
{
	struct caller *caller = data;
	struct blip_config config = caller->client->config;
	bool accepted = !ioctl(caller->client->device, BLIP_IOC_CONFIGURE, &config);
	int nothing = open("/dev/null", O_RDONLY);

	for (int i = 0; i < CALLS; i++)
		call(&caller->seed, caller->client);
	/* Closes the device, and keeps its number from being given to a ring. */
	dup2(nothing, caller->client->device);
	close(nothing);
	return (void *)accepted;
}

int main(int argc, char **argv)
{
	int cgroup = open("/sys/fs/cgroup", O_RDONLY), accepted = 0;
	unsigned int seed = atoi(argv[2]);

	for (int round = atoi(argv[3]); round; round--) {
		struct client client;
		struct caller own = { &client, rand_r(&seed) }, other = { &client, rand_r(&seed) };
		void *own_accepted, *other_accepted;
		pthread_t thread;

		client_init(&client, argv[1]);
		choose_configuration(&seed, &client, cgroup);
		CHECK(!pthread_create(&thread, NULL, run_caller, &other));
		own_accepted = run_caller(&own);
		pthread_join(thread, &other_accepted);
		CHECK(!own_accepted || !other_accepted);
		accepted += own_accepted || other_accepted;
		/* Also the rings that random calls have opened. */
		close_range(client.device, ~0U, 0);
		CHECK(!ring_memory());
	}
	printf("%d\n", accepted);
	return 0;
}
