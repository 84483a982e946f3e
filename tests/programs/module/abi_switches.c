// SPDX-License-Identifier: GPL-2.0-only
/*
 * abi_switches RING_SIZE COMMAND: records the context switches of a shell command without reading
 * meanwhile, and prints as JSON what the rings then hold.
 */
#include "abi_client.h"

static struct client client;
static uint64_t wakes, chains, lost;

static void read_record(const struct blip_record *record)
{
	const struct blip_switch *change = (const void *)record;

	if (record->type == BLIP_RECORD_LOST) {
		lost += ((const struct blip_lost *)record)->count;
	} else if (record->flags & BLIP_SWITCH_BY_INTERRUPT) {
		CHECK(record->size >= sizeof(*change) + change->chain_length * sizeof(uint64_t));
		wakes++;
		chains += change->chain_length > 0;
	}
}

static void read_ring(unsigned int cpu)
{
	size_t size = getpagesize() + 2 * (size_t)client.config.switch_ring_size;
	int fd = ioctl(client.device, BLIP_IOC_RING, cpu | BLIP_RING_SWITCHES);
	const struct blip_ring_header *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	CHECK(ring != MAP_FAILED);
	for (uint64_t position = 0; position < ring->head;) {
		const struct blip_record *record = (const void *)ring + getpagesize() + position;

		read_record(record);
		position += record->size;
	}
}

int main(int argc, char **argv)
{
	struct blip_target target = { sizeof(target), 0, getpid() };

	client_init(&client, "timer");
	client.events[0].period = BLIP_MAX_PERIOD;
	client.config.scope = BLIP_SCOPE_PROCESSES;
	client.config.flags = BLIP_CONFIG_CHILDREN | BLIP_CONFIG_SWITCH_CHAIN;
	client.config.switch_ring_size = strtoul(argv[1], NULL, 0);
	start(&client);
	CHECK(!ioctl(client.device, BLIP_IOC_ADD_TARGET, &target));
	CHECK(!system(argv[2]));
	CHECK(!ioctl(client.device, BLIP_IOC_PAUSE));
	for (unsigned int cpu = 0; cpu < client.config.cpu_count; cpu++)
		read_ring(cpu);
	printf("{\"wakes\": %lu, \"chains\": %lu, \"lost\": %lu}\n", wakes, chains, lost);
	return 0;
}
