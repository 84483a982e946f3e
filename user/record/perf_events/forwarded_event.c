// SPDX-License-Identifier: GPL-2.0-only
#include <sys/eventfd.h>

#include "record/perf_events/forwarded_event.h"

#define CPU_FIELD_SIZE sizeof(u64)

struct forwarded_event *forwarded_event_new(struct forwarder *forwarder)
{
	struct forwarded_event *event = g_new0(struct forwarded_event, 1);

	event->forwarder = forwarder;
	event->attrs = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr));
	event->rings = g_ptr_array_new();
	return event;
}

static struct forwarded_ring *ring_of(const struct forwarded_event *event, u32 cpu)
{
	return cpu < event->rings->len ? event->rings->pdata[cpu] : NULL;
}

void forwarded_event_add_cpu(struct forwarded_event *event, u32 cpu, struct perf_event_attr attr,
			     struct forwarded_ring *to)
{
	if (!event->rings->len)
		event->first_cpu = cpu;
	event->is_enabled = !attr.disabled;
	g_ptr_array_set_size(event->rings, (int)cpu);
	g_ptr_array_add(event->rings, to);
	to->event = event;

	array_for_each(const struct perf_event_attr, known, event->attrs)
		if (known->type == attr.type && known->config == attr.config)
			return;
	attr.disabled = 1;
	attr.sample_type |= PERF_SAMPLE_CPU;
	/* Wake at every record, to follow a fork at once. Only the ring owner's setting counts. */
	attr.watermark = attr.wakeup_watermark = 1;
	g_array_append_val(event->attrs, attr);
}

void forwarded_event_free(struct forwarded_event *event)
{
	for (u32 cpu = 0; cpu < event->rings->len; cpu++)
		if (ring_of(event, cpu))
			ring_of(event, cpu)->event = NULL;
	g_ptr_array_unref(event->rings);
	g_array_unref(event->attrs);
	g_free(event);
}

static void reader_wake(struct forwarded_ring *to)
{
	if (perf_ring_fill(to->ring) >= to->wake_fill && !to->is_woken) {
		to->is_woken = true;
		eventfd_write(to->wake_fd, 1);
	}
}

static void loss_add(struct forwarded_ring *to, u64 count, u64 since_ns)
{
	if (!to->unannounced)
		to->lost_since_ns = since_ns;
	to->unannounced += count;
	to->lost += count;
}

/* Writes the pending LOST record, which, as in the kernel, no later record may overtake. */
static bool loss_announce(struct forwarded_ring *to, u64 time_ns)
{
	/* Where the kernel has the event's ID, this has the time at which the loss began. */
	struct {
		u64 since_ns;
		u64 count;
		struct perf_ids ids;
	} body = { to->lost_since_ns, to->unannounced, { .time_ns = time_ns } };
	struct perf_event_header header = { PERF_RECORD_LOST, 0, sizeof(header) + sizeof(body) };

	if (perf_ring_put(to->ring, &header, sizeof(header), &body, sizeof(body)))
		to->unannounced = 0;
	return !to->unannounced;
}

/* Copies @record to @ring without its CPU field. */
static bool record_put(struct perf_ring *ring, const struct perf_event_header *record)
{
	const struct perf_sample *sample = (const void *)record;
	struct perf_sample start;

	start.header = *record;
	start.header.size -= CPU_FIELD_SIZE;
	if (record->type != PERF_RECORD_SAMPLE)
		return perf_ring_put(ring, &start, sizeof(*record), record + 1,
				     start.header.size - sizeof(*record));
	start.ip = sample->ip;
	start.ids = sample->ids;
	return perf_ring_put(ring, &start, sizeof(start), sample->rest + 1,
			     start.header.size - sizeof(start));
}

u32 forwarded_event_put(struct forwarded_event *event, const struct perf_event_header *record)
{
	const struct perf_ids *ids = forwarded_ids(record);
	u32 cpu = *(const u32 *)(ids + 1);
	struct forwarded_ring *to = ring_of(event, cpu);

	event->records++;
	if (!to) {
		event->unwanted++;
		return cpu;
	}
	to->records++;
	if ((to->unannounced && !loss_announce(to, ids->time_ns)) || !record_put(to->ring, record))
		loss_add(to, 1, ids->time_ns);
	reader_wake(to);
	return cpu;
}

void forwarded_event_lose(struct forwarded_event *event, u32 cpu, u64 count, u64 since_ns,
			  u64 until_ns)
{
	struct forwarded_ring *to = ring_of(event, cpu) ?: ring_of(event, event->first_cpu);

	loss_add(to, count, since_ns);
	loss_announce(to, until_ns);
	reader_wake(to);
}

struct perf_counts forwarded_event_share(const struct forwarded_event *event, u32 cpu)
{
	const struct forwarded_ring *to = ring_of(event, cpu);
	const struct perf_counts *all = &event->counts;
	double share = event->records ? (double)to->records / (double)event->records :
					cpu == event->first_cpu;

	return (struct perf_counts){
		/* With records from other CPUs, the share would be only an estimate. */
		.count = event->unwanted ? 0 : (u64)((double)all->count * share),
		.enabled_ns = (u64)((double)all->enabled_ns * share),
		.running_ns = (u64)((double)all->running_ns * share),
		.lost = to->lost,
	};
}
