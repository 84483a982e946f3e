// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/shortage.h"
#include "base/word.h"
#include "linux/cpus.h"
#include "linux/stack/stack_top.h"
#include "record/source/module/event_sort.h"
#include "record/source/module/ring.h"
#include "record/source/sample_run.h"

/* Room is handed back in steps, so that a long drain does not keep the ring full. */
#define STEPS_PER_RING 16

#define SAME(ours, theirs) G_STATIC_ASSERT((int)(ours) == (int)(theirs))
SAME(REGISTERS_NONE, BLIP_REGISTERS_NONE);
SAME(REGISTERS_X86_64, BLIP_REGISTERS_X86_64);
SAME(REGISTERS_ARM64, BLIP_REGISTERS_ARM64);
SAME(REGISTERS_I386, BLIP_REGISTERS_I386);
SAME(REGISTERS_ARM, BLIP_REGISTERS_ARM);
SAME(STACK_WHOLE, BLIP_CUT_NONE);
SAME(STACK_CUT_REQUEST, BLIP_CUT_REQUEST);
SAME(STACK_CUT_SOURCE, BLIP_CUT_LIMIT);
SAME(STACK_CUT_RING, BLIP_CUT_RING);
SAME(STACK_CUT_FAULT, BLIP_CUT_FAULT);
SAME(STACK_CUT_UNKNOWN_TOP, BLIP_CUT_UNKNOWN_TOP);

static size_t mapping_size(const struct module_ring *ring)
{
	return getpagesize() + 2 * ring->size;
}

static bool ring_map(struct module_ring *ring, int device, u32 number, GError **error)
{
	ring->fd = fd_checked(ioctl(device, BLIP_IOC_RING, (unsigned long)number));
	if (ring->fd < 0)
		return fail_errno(error, errno, "cannot open the ring of CPU %u", number);
	ring->header =
		mmap(NULL, mapping_size(ring), PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (ring->header == MAP_FAILED) {
		shortage_note(errno);
		fail_errno(error, errno, "cannot map the ring of CPU %u", number);
		close(ring->fd);
		return false;
	}
	ring->data = (u8 *)ring->header + getpagesize();
	ring->extents = g_array_new(false, false, sizeof(struct stack_extent));
	return true;
}

static void ring_close(void *element)
{
	struct module_ring *ring = element;

	munmap(ring->header, mapping_size(ring));
	close(ring->fd);
	g_array_unref(ring->extents);
}

GArray *module_rings_open(int device, const struct cpu_list *cpus, u32 flags, u64 size,
			  GError **error)
{
	g_autoptr(GArray) rings = g_array_new(false, false, sizeof(struct module_ring));

	g_array_set_clear_func(rings, ring_close);
	cpus_for_each(cpu, cpus) {
		struct module_ring ring = { .size = size, .cpu = cpu };

		if (!ring_map(&ring, device, cpu | flags, error))
			return NULL;
		g_array_append_val(rings, ring);
	}
	return g_steal_pointer(&rings);
}

static void stack_read(struct module_ring *ring, const struct blip_stack *from, bool has_walk,
		       struct sample_stack *stack)
{
	const u64 *words = (const u64 *)(from + 1);
	struct stack_extent *extents;

	if (ring->extents->len < from->extent_count)
		g_array_set_size(ring->extents, from->extent_count);
	extents = (void *)ring->extents->data;
	*stack = (struct sample_stack){
		.kernel_chain = words,
		.registers = words + from->kernel_chain_length,
		.user_chain = words + from->kernel_chain_length + from->register_count,
		.extents = extents,
		.register_count = from->register_count,
		.kernel_chain_length = from->kernel_chain_length,
		.user_chain_length = from->user_chain_length,
		.extent_count = from->extent_count,
		.register_set = from->register_set,
		.cut = from->cut,
	};

	words = stack->user_chain + stack->user_chain_length;
	for (u32 i = 0; i < stack->extent_count; i++) {
		const struct blip_extent *extent = (const void *)words;

		extents[i] = (struct stack_extent){
			.addr = extent->addr,
			.bytes = (const u8 *)(extent + 1),
			.size = extent->size,
		};
		words = (const u64 *)(extent + 1) + (extent->size + 7) / 8;
	}
	if (G_UNLIKELY(has_walk)) {
		stack->walked = words;
		stack->walked_count = 1 + ((const struct blip_walk_output *)words)->word_count;
	}
}

void module_ring_stack(struct module_ring *ring, const struct blip_stack *from, bool has_walk,
		       const struct sample *sample, struct sample_stack *stack)
{
	stack_read(ring, from, has_walk, stack);
	stack_top_trim(sample, stack, (void *)ring->extents->data, true);
}

/* All but the stack. */
static struct sample sample_decode(const struct module_ring *ring, const struct blip_sample *from)
{
	u16 flags = from->header.flags;

	return (struct sample){
		.time_ns = from->header.time_ns,
		.ip = from->ip,
		.weight = from->period,
		.pid = from->pid,
		.tid = from->tid,
		.cpu = (u16)ring->cpu,
		.event = from->header.event,
		.mode = !(flags & BLIP_SAMPLE_KERNEL) ? MODE_USER :
			flags & BLIP_SAMPLE_GUEST     ? MODE_GUEST_KERNEL :
							MODE_KERNEL,
		.exact = flags & BLIP_SAMPLE_EXACT,
	};
}

static void read_sample(struct module_ring *ring, const struct blip_sample *from,
			struct sample_sink *sink)
{
	struct sample sample = sample_decode(ring, from);
	struct sample_stack stack;

	if (from->header.flags & BLIP_SAMPLE_STACK) {
		stack_read(ring, (const void *)(from + 1), from->header.flags & BLIP_SAMPLE_WALK,
			   &stack);
		/* The module knows where the main stack ends, so that needs no trimming. */
		if (!(from->header.flags & BLIP_SAMPLE_MAIN_STACK)) {
			stack.is_untrimmed = sink->unwinder && stack.extent_count == 1;
			if (!stack.is_untrimmed)
				stack_top_trim(&sample, &stack, (void *)ring->extents->data, true);
		}
		if (sample.exact && sample.mode == MODE_KERNEL)
			stack.traits = STACK_KERNEL_INTERRUPT;
		if (from->header.flags & BLIP_SAMPLE_NO_SKID)
			stack.traits |= STACK_NO_SKID;
		sample.stack = &stack;
		sink->snapshot_size += from->header.size;
	}
	sample_sink_add(sink, &sample);
}

/* A record's size, type, event and flags in one word, without the flag for the kernel. */
static u64 kind_of(const struct blip_record *record)
{
	static const struct blip_record in_kernel = { .flags = BLIP_SAMPLE_KERNEL };

	return word_at((const u8 *)record, 0) & ~word_at((const u8 *)&in_kernel, 0);
}

static u64 task_of(const struct blip_sample *sample)
{
	return word_at((const u8 *)&sample->pid, 0);
}

/*
 * Takes the run that begins with @next, as far as it starts before @end. Returns its end. The
 * attributes give the loop all the registers, and no call.
 */
__attribute__((noinline, flatten)) static const u8 *read_run(const struct module_ring *ring,
							     const struct blip_sample *next,
							     const u8 *end,
							     struct sample_sink *sink)
{
	const struct sample first = sample_decode(ring, next);
	struct sample_run run = sample_run_begin(sink, &first);
	u64 kind = kind_of(&next->header), task = task_of(next), period = next->period, time_ns;

	end = (const u8 *)next + MIN((size_t)(end - (const u8 *)next), run.room * sizeof(*next));
	do {
		time_ns = next->header.time_ns;
		sample_run_add(&run, time_ns, next->ip, next->header.flags & BLIP_SAMPLE_KERNEL);
		next++;
	} while ((const u8 *)next < end && kind_of(&next->header) == kind &&
		 next->period == period && task_of(next) == task &&
		 next->header.time_ns >= time_ns);
	sample_run_end(&run);
	return (const u8 *)next;
}

/* The same for plain samples of several events. */
static const u8 *read_mixed(const struct module_ring *ring, const struct blip_sample *first,
			    const u8 *end, struct sample_sink *sink)
{
	struct blip_sample sorted[EVENT_SORT_LIMIT];
	size_t count = event_sort(first, end, sorted);

	for (const u8 *at = (const u8 *)sorted; at < (const u8 *)(sorted + count);)
		at = read_run(ring, (const void *)at, (const u8 *)(sorted + count), sink);
	return (const u8 *)(first + count);
}

static void read_loss(const struct module_ring *ring, const struct blip_record *record,
		      struct sample_sink *sink)
{
	const struct blip_throttle *throttle = (const void *)record;
	const struct blip_lost *lost = (const void *)record;
	struct record_loss loss = { .time_ns = record->time_ns, .cpu = ring->cpu };

	if (record->type == BLIP_RECORD_LOST) {
		loss.until_ns = lost->last_ns;
		loss.count = lost->count;
		loss.cause = record->flags & BLIP_LOST_BY_HARDWARE ? LOSS_HARDWARE : LOSS_RING_FULL;
		sample_sink_add_loss(sink, RECORD_LOSS, &loss);
	} else if (record->type == BLIP_RECORD_THROTTLE) {
		loss.until_ns = throttle->last_ns;
		loss.count = throttle->count;
		loss.cause = throttle->cause == BLIP_THROTTLE_MODULE ? LOSS_BACKED_OFF :
								       LOSS_KERNEL_THROTTLE;
		sample_sink_add_loss(sink, RECORD_THROTTLE, &loss);
	}
}

/* Reads the records that start within @size bytes, and returns the bytes that they take. */
static u64 read_records(struct module_ring *ring, const u8 *start, u64 size,
			struct sample_sink *sink)
{
	const u8 *at = start, *end = start + size;

	while (at < end) {
		const struct blip_record *record = (const void *)at;

		at += record->size;
		if (G_UNLIKELY(record->type != BLIP_RECORD_SAMPLE))
			read_loss(ring, record, sink);
		else if (!is_plain_sample(record) || sink->discarding)
			read_sample(ring, (const void *)record, sink);
		else if (at < end && ((const struct blip_record *)at)->event != record->event)
			at = read_mixed(ring, (const void *)record, end, sink);
		else
			at = read_run(ring, (const void *)record, end, sink);
	}
	return at - start;
}

void module_ring_drain(struct module_ring *ring, struct sample_sink *sink)
{
	/* Pairs with the module's release: the records before the head are whole. */
	u64 head = __atomic_load_n(&ring->header->head, __ATOMIC_ACQUIRE);
	u64 tail = ring->header->tail;

	sample_sink_note_fill(sink, head - tail, ring->size);
	while (tail < head) {
		tail += read_records(ring, ring->data + (tail & (ring->size - 1)),
				     MIN(head - tail, ring->size / STEPS_PER_RING), sink);
		__atomic_store_n(&ring->header->tail, tail, __ATOMIC_RELEASE);
	}
}
