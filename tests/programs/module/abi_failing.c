// SPDX-License-Identifier: GPL-2.0-only
/*
 * abi_failing SOURCE: checks that a recording survives the failure of any allocation or user copy.
 *
 * For each scope, fails the first allocation or user copy of a recording's life, then the second,
 * and so on to the last. Takes a kernel with fault injection. Prints how many calls failed.
 */
#include "abi_client.h"

static int injector, memory;

static void fail_at(int nth)
{
	char text[16];
	int length = sprintf(text, "%d", nth);

	/* A fault that is still armed may strike this very write. */
	while (pwrite(injector, text, length, 0) != length)
		CHECK(errno == EFAULT);
}

/* The read's own copy may be the one that fails. */
static bool fault_was_reached(void)
{
	char text[16] = {};

	return pread(injector, text, sizeof(text) - 1, 0) > 0 && !atoi(text);
}

static bool map_ring(const struct client *client)
{
	int ring = ioctl(client->device, BLIP_IOC_RING, 0);
	void *mapping =
		ring < 0 ? MAP_FAILED :
			   mmap(NULL, client_mapping_size(client), PROT_READ, MAP_SHARED, ring, 0);

	if (mapping != MAP_FAILED)
		munmap(mapping, client_mapping_size(client));
	if (ring >= 0)
		close(ring);
	return mapping != MAP_FAILED;
}

static bool give_walk(const struct client *client)
{
	struct blip_walk_instruction stop = {};
	struct blip_walk walk = { sizeof(walk), 0, getpid(), memory, (uintptr_t)&stop, 1 };

	return !ioctl(client->device, BLIP_IOC_SET_WALK, &walk);
}

static bool live(struct client *client)
{
	struct blip_target target = { sizeof(target), 0, getpid() };
	struct blip_totals totals = { sizeof(totals) };
	bool done;

	client->device = open(BLIP_DEVICE, O_RDWR);
	if (client->device < 0)
		return false;
	done = !configure(client) && map_ring(client) &&
	       (!client->config.stack_size || give_walk(client)) &&
	       (client->config.scope != BLIP_SCOPE_PROCESSES ||
		!ioctl(client->device, BLIP_IOC_ADD_TARGET, &target)) &&
	       !ioctl(client->device, BLIP_IOC_RESUME) &&
	       !ioctl(client->device, BLIP_IOC_TOTALS, &totals);
	close(client->device);
	return done;
}

/* Intel's driver goes on without PEBS then, and tells nobody why. */
static bool lacked_pebs_buffer(const struct client *client)
{
	return client->config.source == BLIP_SOURCE_SHARED &&
	       client->config.refusal.reason == BLIP_REFUSED_PRECISE;
}

int main(int argc, char **argv)
{
	int cgroup = open("/sys/fs/cgroup", O_RDONLY), failed = 0;
	struct client client;

	injector = open("/proc/thread-self/fail-nth", O_RDWR);
	memory = open("/proc/self/mem", O_RDONLY);
	CHECK(injector >= 0 && memory >= 0);
	/* The kernel maps an interrupt on first use, and does not say why that fails. */
	client_describe(&client, argv[1]);
	CHECK(live(&client));

	for (int scope = BLIP_SCOPE_ALL; scope <= BLIP_SCOPE_CGROUP; scope++) {
		for (int nth = 1, reached = true; reached; nth++) {
			bool done;

			client_describe(&client, argv[1]);
			client.config.ring_size = BLIP_MIN_RING_SIZE;
			client.config.switch_ring_size = scope ? 0 : BLIP_MIN_RING_SIZE;
			client.config.stack_size = scope ? 0 : 4096;
			client.config.scope = scope;
			client.config.cgroup_fd = cgroup;
			fail_at(nth);
			done = live(&client);
			reached = fault_was_reached();
			fail_at(0);
			CHECK((done || reached) && !ring_memory());
			/* No lack of memory may be blamed on the hardware or on the event. */
			CHECK(client.config.refusal.reason == BLIP_REFUSED_NOT ||
			      lacked_pebs_buffer(&client));
			failed += !done;
		}
	}
	printf("%d\n", failed);
	return 0;
}
