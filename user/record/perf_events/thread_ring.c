// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/perf_events/thread_ring.h"

/* One descriptor: an event on this thread, for one kind of core. */
struct thread_fd {
	struct forwarded_event *event;
	int fd;
	u64 id;
	bool is_sibling; /* for another kind of core; the first counts the enabled time */
	struct perf_counts accounted;
};

struct thread_ring *thread_ring_new(u32 pid, u32 tid, u64 size)
{
	struct thread_ring *thread = g_new(struct thread_ring, 1);

	*thread = (struct thread_ring){
		.pid = pid,
		.tid = tid,
		.size = size,
		.fds = g_array_new(FALSE, FALSE, sizeof(struct thread_fd)),
		.until_ns = UINT64_MAX,
	};
	return thread;
}

void thread_ring_free(struct thread_ring *thread)
{
	array_for_each(const struct thread_fd, own, thread->fds)
		close(own->fd);
	perf_ring_unmap(&thread->ring);
	g_array_unref(thread->fds);
	g_free(thread);
}

int thread_ring_fd(const struct thread_ring *thread)
{
	return g_array_index(thread->fds, struct thread_fd, 0).fd;
}

static bool fd_open(struct thread_ring *thread, struct thread_fd own,
		    const struct perf_event_attr *attr)
{
	own.fd = perf_open(attr, (int)thread->tid, -1, 0);
	if (own.fd < 0)
		return false;
	ioctl(own.fd, PERF_EVENT_IOC_ID, &own.id);
	g_array_append_val(thread->fds, own);
	if (thread->fds->len == 1)
		return perf_ring_map(&thread->ring, own.fd, thread->size);
	if (!ioctl(own.fd, PERF_EVENT_IOC_SET_OUTPUT, thread_ring_fd(thread)))
		return true;
	/* The TID is another thread's by now. */
	errno = ESRCH;
	return false;
}

int thread_ring_open(struct thread_ring *thread, struct forwarded_event *event)
{
	struct thread_fd own = { .event = event };

	array_for_each(const struct thread_fd, known, thread->fds)
		if (known->event == event)
			return 0;
	array_for_each(const struct perf_event_attr, attr, event->attrs) {
		if (!fd_open(thread, own, attr))
			return errno;
		own.is_sibling = true;
	}
	return 0;
}

void thread_ring_close(struct thread_ring *thread, const struct forwarded_event *event)
{
	for (guint i = thread->fds->len; i--;) {
		const struct thread_fd *own = &g_array_index(thread->fds, struct thread_fd, i);

		if (own->event != event)
			continue;
		close(own->fd);
		g_array_remove_index(thread->fds, i);
	}
}

void thread_ring_enable(struct thread_ring *thread, const struct forwarded_event *event,
			bool enable)
{
	array_for_each(const struct thread_fd, own, thread->fds)
		if (!event || own->event == event)
			ioctl(own->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void thread_ring_account(struct thread_ring *thread, const struct forwarded_event *event,
			 u64 now_ns)
{
	array_for_each(struct thread_fd, own, thread->fds) {
		struct perf_counts counts, *before = &own->accounted;
		struct perf_counts *sum = &own->event->counts;

		if ((event && own->event != event) ||
		    read(own->fd, &counts, sizeof(counts)) != sizeof(counts))
			continue;
		sum->count += counts.count - before->count;
		sum->enabled_ns += own->is_sibling ? 0 : counts.enabled_ns - before->enabled_ns;
		sum->running_ns += counts.running_ns - before->running_ns;
		sum->lost += counts.lost - before->lost;
		if (counts.lost > before->lost)
			forwarded_event_lose(own->event, thread->cpu, counts.lost - before->lost,
					     thread->unread_ns ?: now_ns, now_ns);
		*before = counts;
	}
}

struct forwarded_event *thread_ring_event(const struct thread_ring *thread,
					  const struct perf_event_header *record)
{
	const struct perf_ids *ids = forwarded_ids(record);

	if (ids->time_ns < thread->from_ns || ids->time_ns >= thread->until_ns)
		return NULL;
	array_for_each(const struct thread_fd, own, thread->fds)
		if (own->id == ids->id)
			return own->event;
	return NULL;
}
