// SPDX-License-Identifier: GPL-2.0-only
/* Copies the records of threads to the lanes of their CPUs, and counts those that do not fit. */
#include <string.h>

#include "record/perf_events/channel.h"

#define CPU_FIELD_SIZE (sizeof(struct channel_ids) - offsetof(struct channel_ids, cpu))

struct sample_start {
	struct perf_event_header header;
	u64 ip;
	struct channel_ids ids;
};

struct channel *channel_new(struct forwarder *forwarder)
{
	struct channel *channel = g_new0(struct channel, 1);

	channel->forwarder = forwarder;
	channel->attrs = g_array_new(FALSE, FALSE, sizeof(struct perf_event_attr));
	channel->outlets = g_array_new(FALSE, TRUE, sizeof(struct outlet));
	return channel;
}

static struct outlet *outlet_of(const struct channel *channel, u32 cpu)
{
	struct outlet *all = (struct outlet *)(void *)channel->outlets->data;

	return cpu < channel->outlets->len && all[cpu].cpu_event ? &all[cpu] : NULL;
}

void channel_add_cpu_event(struct channel *channel, struct perf_cpu_event *cpu_event)
{
	struct perf_event_attr attr = cpu_event->attr;

	if (!channel->outlets->len)
		channel->first_cpu = cpu_event->cpu;
	channel->is_enabled = !attr.disabled;
	g_array_set_size(channel->outlets, cpu_event->cpu + 1);
	g_array_index(channel->outlets, struct outlet, cpu_event->cpu).cpu_event = cpu_event;
	cpu_event->channel = channel;

	array_for_each(const struct perf_event_attr, known, channel->attrs)
		if (known->type == attr.type && known->config == attr.config)
			return;
	attr.disabled = 1;
	attr.sample_type |= PERF_SAMPLE_CPU;
	/* This counts for the event that owns the ring: a fork must be answered at once. */
	attr.watermark = attr.wakeup_watermark = 1;
	g_array_append_val(channel->attrs, attr);
}

void channel_free(struct channel *channel)
{
	array_for_each(struct outlet, outlet, channel->outlets)
		if (outlet->cpu_event)
			outlet->cpu_event->channel = NULL;
	g_array_unref(channel->outlets);
	g_array_unref(channel->attrs);
	g_free(channel);
}

const struct channel_ids *channel_ids_of(const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		return &((const struct sample_start *)record)->ids;
	return (const struct channel_ids *)((const u8 *)record + record->size) - 1;
}

static void loss_add(struct outlet *outlet, u64 count, u64 since_ns)
{
	if (!outlet->unannounced)
		outlet->lost_since_ns = since_ns;
	outlet->unannounced += count;
	outlet->lost += count;
}

/* Like the kernel, it lets no record overtake the news of a loss. */
static bool loss_announce(struct outlet *outlet, u64 time_ns)
{
	struct perf_lost loss = {
		.header = { PERF_RECORD_LOST, 0, sizeof(loss) },
		.since_ns = outlet->lost_since_ns,
		.count = outlet->unannounced,
		.ids.time_ns = time_ns,
	};

	if (loss.count && perf_ring_put(&outlet->cpu_event->ring, &loss, sizeof(loss), &loss, 0))
		outlet->unannounced = 0;
	return !outlet->unannounced;
}

static bool record_put(struct perf_ring *ring, const struct perf_event_header *record)
{
	struct sample_start start;

	start.header = *record;
	start.header.size -= CPU_FIELD_SIZE;
	if (record->type != PERF_RECORD_SAMPLE)
		return perf_ring_put(ring, &start, sizeof(*record), record + 1,
				     start.header.size - sizeof(*record));
	memcpy(&start.ip, record + 1, sizeof(start) - sizeof(*record));
	return perf_ring_put(ring, &start, sizeof(start) - CPU_FIELD_SIZE,
			     (const u8 *)record + sizeof(start), record->size - sizeof(start));
}

void channel_put(struct channel *channel, const struct perf_event_header *record)
{
	const struct channel_ids *ids = channel_ids_of(record);
	struct outlet *outlet = outlet_of(channel, ids->cpu);

	channel->records++;
	if (!outlet) {
		channel->strays++;
		return;
	}
	outlet->records++;
	if (!loss_announce(outlet, ids->time_ns) || !record_put(&outlet->cpu_event->ring, record))
		loss_add(outlet, 1, ids->time_ns);
	perf_cpu_event_wake(outlet->cpu_event);
}

void channel_lose(struct channel *channel, u32 cpu, u64 count, u64 since_ns, u64 until_ns)
{
	struct outlet *outlet = outlet_of(channel, cpu) ?: outlet_of(channel, channel->first_cpu);

	loss_add(outlet, count, since_ns);
	loss_announce(outlet, until_ns);
	perf_cpu_event_wake(outlet->cpu_event);
}

struct perf_counts channel_share(const struct channel *channel, u32 cpu)
{
	const struct outlet *outlet = outlet_of(channel, cpu);
	const struct perf_counts *all = &channel->counts;
	double share = channel->records ? (double)outlet->records / (double)channel->records :
					  cpu == channel->first_cpu;

	return (struct perf_counts){
		/* What the lanes have of it is only an estimate then. */
		.count = channel->strays ? 0 : (u64)((double)all->count * share),
		.enabled_ns = (u64)((double)all->enabled_ns * share),
		.running_ns = (u64)((double)all->running_ns * share),
		.lost = outlet->lost,
	};
}
