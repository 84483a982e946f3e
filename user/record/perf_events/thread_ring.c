// SPDX-License-Identifier: GPL-2.0-only
/* Opens, reads and closes the perf events that share one thread's ring. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/perf_events/thread_ring.h"

struct thread_event {
	struct channel *channel;
	int fd;
	u64 id;
	bool is_sibling; /* for another kind of core, so enabled all the while the first is */
	struct perf_counts accounted;
};

struct thread_ring *thread_ring_new(u32 pid, u32 tid, u64 size)
{
	struct thread_ring *thread = g_new(struct thread_ring, 1);

	*thread = (struct thread_ring){
		.pid = pid,
		.tid = tid,
		.size = size,
		.events = g_array_new(FALSE, FALSE, sizeof(struct thread_event)),
		.until_ns = UINT64_MAX,
	};
	return thread;
}

void thread_ring_free(struct thread_ring *thread)
{
	array_for_each(const struct thread_event, event, thread->events)
		close(event->fd);
	perf_ring_unmap(&thread->ring);
	g_array_unref(thread->events);
	g_free(thread);
}

int thread_ring_fd(const struct thread_ring *thread)
{
	return g_array_index(thread->events, struct thread_event, 0).fd;
}

static bool event_open(struct thread_ring *thread, struct thread_event event,
		       const struct perf_event_attr *attr)
{
	event.fd = perf_open(attr, (int)thread->tid, -1, 0);
	if (event.fd < 0)
		return false;
	ioctl(event.fd, PERF_EVENT_IOC_ID, &event.id);
	g_array_append_val(thread->events, event);
	if (thread->events->len == 1)
		return perf_ring_map(&thread->ring, event.fd, thread->size);
	if (!ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, thread_ring_fd(thread)))
		return true;
	/* The TID is another thread's by now. */
	errno = ESRCH;
	return false;
}

int thread_ring_open(struct thread_ring *thread, struct channel *channel)
{
	struct thread_event event = { .channel = channel };

	array_for_each(const struct thread_event, known, thread->events)
		if (known->channel == channel)
			return 0;
	array_for_each(const struct perf_event_attr, attr, channel->attrs) {
		if (!event_open(thread, event, attr))
			return errno;
		event.is_sibling = true;
	}
	return 0;
}

void thread_ring_close(struct thread_ring *thread, const struct channel *channel)
{
	for (guint i = thread->events->len; i--;) {
		const struct thread_event *event =
			&g_array_index(thread->events, struct thread_event, i);

		if (event->channel != channel)
			continue;
		close(event->fd);
		g_array_remove_index(thread->events, i);
	}
}

void thread_ring_enable(struct thread_ring *thread, const struct channel *channel, bool enable)
{
	array_for_each(const struct thread_event, event, thread->events)
		if (!channel || event->channel == channel)
			ioctl(event->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
}

void thread_ring_account(struct thread_ring *thread, const struct channel *channel, u64 now_ns)
{
	array_for_each(struct thread_event, event, thread->events) {
		struct perf_counts counts, *before = &event->accounted;
		struct perf_counts *sum = &event->channel->counts;

		if ((channel && event->channel != channel) ||
		    read(event->fd, &counts, sizeof(counts)) != sizeof(counts))
			continue;
		sum->count += counts.count - before->count;
		sum->enabled_ns += event->is_sibling ? 0 : counts.enabled_ns - before->enabled_ns;
		sum->running_ns += counts.running_ns - before->running_ns;
		sum->lost += counts.lost - before->lost;
		if (counts.lost > before->lost)
			channel_lose(event->channel, thread->cpu, counts.lost - before->lost,
				     thread->unread_ns ?: now_ns, now_ns);
		*before = counts;
	}
}

struct channel *thread_ring_channel(const struct thread_ring *thread,
				    const struct perf_event_header *record)
{
	const struct channel_ids *ids = channel_ids_of(record);

	if (ids->time_ns < thread->from_ns || ids->time_ns >= thread->until_ns)
		return NULL;
	array_for_each(const struct thread_event, event, thread->events)
		if (event->id == ids->id)
			return event->channel;
	return NULL;
}
