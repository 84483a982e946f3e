/* SPDX-License-Identifier: GPL-2.0-only */
/* The least that it takes to use /dev/blip, for the programs that test it without the collector. */
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <blip/abi.h>

#define MAX_CPUS 8

#define CHECK(condition)                                                          \
	do {                                                                      \
		if (!(condition))                                                 \
			err(1, "line %d: %s fails; errno", __LINE__, #condition); \
	} while (0)

struct client {
	int device;
	struct blip_config config;
	struct blip_cpu cpus[MAX_CPUS];
	struct blip_event events[BLIP_MAX_EVENTS];
	int ring_fds[MAX_CPUS];
	struct blip_ring_header *rings[MAX_CPUS];
};

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* The whole system at 4 kHz: cycles for pmu, CPU time for the others. */
static inline void client_init(struct client *client, const char *source)
{
	bool pmu = !strcmp(source, "pmu");

	memset(client, 0, sizeof(*client));
	client->config = (struct blip_config){
		.size = sizeof(client->config),
		.abi_version = BLIP_ABI_VERSION,
		.source = pmu			    ? BLIP_SOURCE_PMU :
			  !strcmp(source, "shared") ? BLIP_SOURCE_SHARED :
						      BLIP_SOURCE_TIMER,
		.event_count = 1,
		.cpu_count = sysconf(_SC_NPROCESSORS_CONF),
		.cpus = (uintptr_t)client->cpus,
		.ring_size = 1 << 20,
	};
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		client->cpus[cpu] = (struct blip_cpu){ sizeof(struct blip_cpu), cpu,
						       (uintptr_t)client->events };
	client->events[0] = (struct blip_event){
		.size = sizeof(struct blip_event),
		.flags = BLIP_EVENT_USER | BLIP_EVENT_KERNEL,
		.type = pmu ? PERF_TYPE_RAW : PERF_TYPE_SOFTWARE,
		.config = pmu ? 0x11 : PERF_COUNT_SW_CPU_CLOCK,
		.period = 250000,
		.counters = UINT64_MAX,
	};
	client->device = open(BLIP_DEVICE, O_RDWR | O_CLOEXEC);
	CHECK(client->device >= 0);
}

static inline size_t client_mapping_size(const struct client *client)
{
	return getpagesize() + 2 * (size_t)client->config.ring_size;
}

static inline void client_map(struct client *client)
{
	for (unsigned int i = 0; i < client->config.cpu_count; i++) {
		client->ring_fds[i] = ioctl(client->device, BLIP_IOC_RING, client->cpus[i].cpu);
		CHECK(client->ring_fds[i] >= 0);
		client->rings[i] = mmap(NULL, client_mapping_size(client), PROT_READ | PROT_WRITE,
					MAP_SHARED, client->ring_fds[i], 0);
		CHECK(client->rings[i] != MAP_FAILED);
	}
}

static inline void client_unmap(struct client *client)
{
	for (unsigned int i = 0; i < client->config.cpu_count; i++) {
		munmap(client->rings[i], client_mapping_size(client));
		close(client->ring_fds[i]);
	}
}

/* Over all CPUs. */
static inline struct blip_totals client_totals(const struct client *client, unsigned int event)
{
	struct blip_totals sum = {};

	for (unsigned int i = 0; i < client->config.cpu_count; i++) {
		struct blip_totals one = { sizeof(one), client->cpus[i].cpu, event };

		CHECK(!ioctl(client->device, BLIP_IOC_TOTALS, &one));
		CHECK(one.fired == one.stored + one.lost + one.filtered);
		sum.fired += one.fired;
		sum.stored += one.stored;
		sum.lost += one.lost;
		sum.filtered += one.filtered;
		sum.idle += one.idle;
		sum.throttled += one.throttled;
		sum.count += one.count;
		sum.enabled_ns += one.enabled_ns;
		sum.running_ns += one.running_ns;
	}
	return sum;
}
