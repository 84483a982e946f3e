// SPDX-License-Identifier: GPL-2.0-only
#include <sched.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/cpus.h"
#include "linux/proc.h"
#include "record/sched/switch_merge.h"
#include "record/sched/switches.h"

#define PROC_POLL_INTERVAL_NS (5 * NS_PER_MS)
/* A survey takes time from draining, and must not turn one loss into a run of them. */
#define SURVEY_INTERVAL_NS (250 * NS_PER_MS)

/* A resume or a pause that the worker has yet to reach. */
struct toggle {
	u64 time_ns;
	bool is_resume;
};

struct switches {
	struct source source;
	struct switch_reader *reader;
	struct record_switches fact;
	int timer_fd;

	/* Only the worker uses these. */
	struct thread_states *states;
	struct switch_merge *merge;
	bool awaits_exec; /* so the first resume finds no thread that exists already */
	u64 polled_ns;
	u64 surveyed_ns;

	GMutex lock; /* for the rest */
	GArray *toggles;
	struct target target;
};

static void switches_close(struct source *source)
{
	struct switches *self = (struct switches *)source;

	switch_merge_free(self->merge);
	thread_states_free(self->states);
	self->reader->ops->close(self->reader);
	g_array_unref(self->toggles);
	g_array_unref(self->target.pids);
	g_mutex_clear(&self->lock);
	close(self->timer_fd);
	g_free(source->rings);
	g_free(self);
}

static bool switches_add_command(struct source *source, u32 pid, GError **error)
{
	struct switches *self = (struct switches *)source;
	const struct switch_reader_ops *ops = self->reader->ops;

	g_mutex_lock(&self->lock);
	g_array_index(self->target.pids, u32, 0) = pid;
	g_mutex_unlock(&self->lock);
	return !ops->add_command || ops->add_command(self->reader, pid, error);
}

/*
 * Queues a resume or a pause, and wakes the worker. Without stacks from the kernel, the timer then
 * keeps waking it, so that it finds waits in progress in /proc.
 */
static void toggle_add(struct switches *self, bool is_resume)
{
	bool polls_proc = is_resume && self->fact.blind_spots & SWITCHES_NO_PERMISSION;
	struct itimerspec when = { .it_value.tv_nsec = 1,
				   .it_interval.tv_nsec = polls_proc ? PROC_POLL_INTERVAL_NS : 0 };

	g_mutex_lock(&self->lock);
	g_array_append_vals(self->toggles, &(struct toggle){ monotonic_ns(), is_resume }, 1);
	g_mutex_unlock(&self->lock);
	timerfd_settime(self->timer_fd, 0, &when, NULL);
}

static bool reader_enable(struct switch_reader *reader, bool enable, GError **error)
{
	return !reader->ops->enable || reader->ops->enable(reader, enable, error);
}

static bool switches_resume(struct source *source, GError **error)
{
	struct switches *self = (struct switches *)source;

	if (!reader_enable(self->reader, true, error))
		return false;
	toggle_add(self, true);
	return true;
}

static bool switches_pause(struct source *source, GError **error)
{
	struct switches *self = (struct switches *)source;

	toggle_add(self, false);
	return reader_enable(self->reader, false, error);
}

/* Takes the oldest toggle. If there is none, returns false with the present time in @toggle. */
static bool toggle_take(struct switches *self, struct toggle *toggle)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);

	toggle->time_ns = monotonic_ns();
	if (!self->toggles->len)
		return false;
	*toggle = g_array_index(self->toggles, struct toggle, 0);
	g_array_remove_index(self->toggles, 0);
	return true;
}

static void catch_up(struct switches *self, const struct sample_sink *sink)
{
	if (self->reader->ops->count_lost)
		self->reader->ops->count_lost(self->reader, self->states);
	for (bool has_toggle = true; has_toggle;) {
		struct toggle toggle;

		has_toggle = toggle_take(self, &toggle);
		if (sink->discarding)
			thread_states_lose(self->states, 0, toggle.time_ns, LOSS_DISK_SLOW);
		switch_merge_until(self->merge, self->states, toggle.time_ns);
		if (has_toggle && toggle.is_resume)
			thread_states_open(self->states, toggle.time_ns, !self->awaits_exec);
		else if (has_toggle)
			thread_states_close(self->states, toggle.time_ns);
		self->awaits_exec &= !has_toggle;
	}
}

static void cgroup_members_add(GArray *pids, const char *path)
{
	g_autoptr(GDir) dir = directory_open(path);
	g_autofree char *list = proc_read_text("%s/cgroup.procs", path);
	u32 pid;

	if (!dir || !list)
		return;
	for (char *at = list; g_ascii_isdigit(at[*at == '\n']);) {
		pid = (u32)g_ascii_strtoull(at, &at, 10);
		g_array_append_val(pids, pid);
	}
	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *child = g_build_filename(path, name, NULL);

		cgroup_members_add(pids, child);
	}
}

static GArray *processes_list(struct switches *self)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
	g_autofree char *path = NULL;
	GArray *pids;

	if (self->target.scope != SCOPE_CGROUP)
		return target_list_processes(&self->target);
	path = g_strdup_printf("/proc/self/fd/%d", self->target.cgroup_fd);
	pids = g_array_new(FALSE, FALSE, sizeof(u32));
	cgroup_members_add(pids, path);
	return pids;
}

/* Finds the threads that wait or run right through, and so cause no event. */
static void survey(struct switches *self, const struct sample_sink *sink)
{
	u64 since_ns = thread_states_survey_ns(self->states);
	g_autoptr(GArray) pids = processes_list(self);

	array_for_each(const u32, pid, pids) {
		catch_up(self, sink);
		if (thread_states_survey_ns(self->states) != since_ns) {
			self->surveyed_ns = monotonic_ns();
			return;
		}
		thread_states_survey(self->states, *pid);
	}
	thread_states_end_survey(self->states);
}

static void switches_drain(struct source *source, u32 ring, struct sample_sink *sink)
{
	struct switches *self = (struct switches *)source;
	G_GNUC_UNUSED ssize_t size = 0;
	u64 now_ns;

	if (source->rings[ring].fd == self->timer_fd)
		size = read(self->timer_fd, &now_ns, sizeof(now_ns));
	thread_states_connect(self->states, sink);
	catch_up(self, sink);
	now_ns = monotonic_ns();
	if (thread_states_survey_ns(self->states) &&
	    now_ns >= self->surveyed_ns + SURVEY_INTERVAL_NS)
		survey(self, sink);
	if (now_ns >= self->polled_ns + PROC_POLL_INTERVAL_NS / 2) {
		thread_states_poll_proc(self->states);
		self->polled_ns = now_ns;
	}
}

static bool switches_rejoin(struct source *source, const struct cpu_list *cpus, GError **error)
{
	struct switch_reader *reader = ((struct switches *)source)->reader;

	return !reader->ops->rejoin || reader->ops->rejoin(reader, cpus, error);
}

static const struct source_ops switches_ops = {
	.name = "switches",
	.close = switches_close,
	.add_command = switches_add_command,
	.resume = switches_resume,
	.pause = switches_pause,
	.rejoin = switches_rejoin,
	.drain = switches_drain,
};

static u32 usable_cpus_count(const struct target *target)
{
	cpu_set_t allowed[CPU_LIMIT / CPU_SETSIZE + 1];
	struct cpu_list usable = {};

	array_for_each(const u32, pid, target->pids) {
		if (sched_getaffinity((pid_t)*pid, sizeof(allowed), allowed))
			continue;
		cpus_for_each(cpu, &target->cpus)
			if (CPU_ISSET_S(cpu, sizeof(allowed), allowed))
				cpu_list_add(&usable, cpu);
	}
	return cpus_count(&usable) ?: MIN(target->cpu_count, cpus_count(&target->online));
}

struct source *switches_open(struct switch_reader *reader, const struct source_request *request)
{
	const struct record_settings *settings = request->settings;
	struct switches *self = g_new(struct switches, 1);
	struct source *source = &self->source;

	*self = (struct switches){
		.source = { .ops = &switches_ops,
			    .rings = g_new(struct source_ring, reader->rings->len + 1),
			    .buffer_size = reader->ring_size },
		.reader = reader,
		.fact = { usable_cpus_count(request->target), settings->min_wait_ns,
			  reader->blind_spots },
		.timer_fd = fd_checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)),
		.states = thread_states_new(&(struct thread_states_options){
			.cpus = &request->target->cpus,
			.min_wait_ns = settings->min_wait_ns,
			.call_graph = settings->call_graph,
			.stack_size = settings->stack_size,
			.expects_stacks = !(reader->blind_spots & SWITCHES_NO_PERMISSION),
			.misses_starts = request->target->forwarder,
		}),
		.merge = switch_merge_new(reader),
		.awaits_exec = source_starts_at_exec(request),
		.toggles = g_array_new(FALSE, FALSE, sizeof(struct toggle)),
		.target = *request->target,
	};
	self->target.pids = g_array_copy(request->target->pids);
	g_mutex_init(&self->lock);
	source->rings[source->ring_count++] = (struct source_ring){ self->timer_fd };
	array_for_each(const struct switch_ring, ring, reader->rings)
		source->rings[source->ring_count++] = (struct source_ring){ ring->fd, ring->cpu };
	return source;
}

const struct record_switches *switches_fact(const struct source *source)
{
	return &((const struct switches *)source)->fact;
}
