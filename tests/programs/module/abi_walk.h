/* SPDX-License-Identifier: GPL-2.0-only */
/* A recording of this process and its children with walks, and a reader that checks its records. */
#pragma once

#include <signal.h>

#include "abi_client.h"

#define DO(op, ...) ((struct blip_walk_instruction){ BLIP_WALK_##op, __VA_ARGS__ })
#define ADDR(pointer) ((uintptr_t)(pointer))
#define PROGRAM(...)                                     \
	(struct blip_walk_instruction[]){ __VA_ARGS__ }, \
		COUNT(((struct blip_walk_instruction[]){ __VA_ARGS__ }))

/* A sample or a switch that has a snapshot. */
struct stack_record {
	unsigned int ring; /* twice the CPU, plus 1 for switches */
	uint32_t pid, tid;
	bool in_kernel;
	const struct blip_stack *stack;
	const __u64 *registers;
	const struct blip_walk_output *output; /* or NULL */
	const __u64 *words;
};

/* Returns whether the record counts. */
typedef bool record_visitor(const struct stack_record *record);

static const char *source;
static struct client client;
static struct blip_ring_header *switch_rings[MAX_CPUS];

static inline void begin(uint32_t ring_size)
{
	struct blip_target target = { sizeof(target), 0, getpid() };

	client_init(&client, source);
	client.config.scope = BLIP_SCOPE_PROCESSES;
	client.config.flags = BLIP_CONFIG_CHILDREN | BLIP_CONFIG_KERNEL_CHAIN;
	client.config.stack_size = UINT32_MAX;
	client.config.ring_size = client.config.switch_ring_size = ring_size;
	start(&client);
	for (unsigned int cpu = 0; cpu < client.config.cpu_count; cpu++) {
		int fd = ioctl(client.device, BLIP_IOC_RING, cpu | BLIP_RING_SWITCHES);

		switch_rings[cpu] = mmap(NULL, client_mapping_size(&client), PROT_READ | PROT_WRITE,
					 MAP_SHARED, fd, 0);
		CHECK(switch_rings[cpu] != MAP_FAILED);
		close(fd);
	}
	CHECK(!ioctl(client.device, BLIP_IOC_ADD_TARGET, &target));
}

static inline void end(void)
{
	finish(&client);
	for (unsigned int cpu = 0; cpu < client.config.cpu_count; cpu++)
		munmap(switch_rings[cpu], client_mapping_size(&client));
}

static inline int open_of(pid_t pid, const char *name, int flags)
{
	char path[64];

	sprintf(path, "/proc/%d/%s", pid, name);
	return open(path, flags | O_CLOEXEC);
}

static inline int set_walk(pid_t pid, uint16_t tag, uint32_t max_output,
			   const struct blip_walk_instruction *instructions, size_t count)
{
	struct blip_walk walk = { sizeof(walk),	      0,     pid, open_of(pid, "mem", O_RDONLY),
				  ADDR(instructions), count, tag, max_output };
	int result = ioctl(client.device, BLIP_IOC_SET_WALK, &walk), errnum = errno;

	close(walk.memory_fd);
	errno = errnum;
	return result;
}

static inline bool record_decode(const struct blip_record *header, struct stack_record *record)
{
	const struct blip_switch *change = (const void *)header;
	const struct blip_sample *sample = (const void *)header;
	const __u64 *at;
	bool has_walk;

	if (header->type == BLIP_RECORD_SAMPLE && header->flags & BLIP_SAMPLE_STACK) {
		record->pid = sample->pid;
		record->tid = sample->tid;
		record->in_kernel = header->flags & BLIP_SAMPLE_KERNEL;
		record->stack = (const void *)(sample + 1);
		has_walk = header->flags & BLIP_SAMPLE_WALK;
	} else if (header->type == BLIP_RECORD_SWITCH && header->flags & BLIP_SWITCH_STACK) {
		record->pid = change->pid;
		record->tid = change->tid;
		record->stack = (const void *)(change + 1);
		has_walk = header->flags & BLIP_SWITCH_WALK;
	} else {
		return false;
	}
	record->registers = (const __u64 *)(record->stack + 1) + record->stack->kernel_chain_length;
	at = record->registers + record->stack->register_count;
	for (unsigned int i = 0; i < record->stack->extent_count; i++)
		at += 2 + (((const struct blip_extent *)at)->size + 7) / 8;
	if (has_walk) {
		record->output = (const void *)at;
		record->words = at + 1;
		at = record->words + record->output->word_count;
		CHECK(record->stack->register_count && !record->output->reserved);
		CHECK(record->output->end <= BLIP_WALK_END_RING);
	}
	CHECK((const char *)at <= (const char *)header + header->size);
	return record->stack->register_count;
}

/* Returns how many records have counted. @visit may be NULL. */
static inline unsigned int drain(record_visitor *visit)
{
	unsigned int counted = 0;

	for (unsigned int i = 0; i < 2 * client.config.cpu_count; i++) {
		struct blip_ring_header *ring = i % 2 ? switch_rings[i / 2] : client.rings[i / 2];
		uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE), tail = ring->tail;

		while (tail < head) {
			const struct blip_record *header =
				(const void *)ring + getpagesize() + tail % client.config.ring_size;
			struct stack_record record = { i };

			CHECK(header->size >= sizeof(*header) && !(header->size % 8));
			counted += record_decode(header, &record) && visit && visit(&record);
			tail += header->size;
		}
		__atomic_store_n(&ring->tail, tail, __ATOMIC_RELEASE);
	}
	return counted;
}

/* Gives samples in both modes, and a switch. */
static inline void be_active(void)
{
	work(1);
	usleep(1);
}

static inline void await(unsigned int count, record_visitor *visit)
{
	for (unsigned int counted = 0; counted < count; counted += drain(visit))
		be_active();
}

static inline void end_child(pid_t pid)
{
	kill(pid, SIGKILL);
	CHECK(waitpid(pid, NULL, 0) == pid);
}
