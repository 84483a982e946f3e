// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sys/timerfd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/plugins/jit.h"
#include "record/plugins/jit_process.h"

/* A perf map has no times, so how often it is read bounds how well a reused address is told apart.
 */
#define MAP_INTERVAL_NS (10 * NS_PER_MS)
#define STEPS_PER_TICK 16

struct jit_plugin {
	struct recording *recording;
	GHashTable *processes; /* by PID */
	int timer_fd;
	bool timer_runs;
};

/* A dump has the same names as a map, and exact times. */
static void names_read(struct jit_process *jit, unsigned int steps)
{
	while (steps-- && (jit->dump.fd >= 0 ? jitdump_read(&jit->dump) : perf_map_read(&jit->map)))
		;
}

static void names_read_last(struct jit_process *jit)
{
	jit_process_seek_map(jit);
	names_read(jit, UINT_MAX);
}

static bool reads_map(const struct jit_process *jit)
{
	return jit->map.fd >= 0 && jit->dump.fd < 0;
}

static void map_read(void *pid, void *jit, void *context)
{
	if (reads_map(jit))
		names_read(jit, 1);
}

static void timer_expire(void *context)
{
	struct jit_plugin *part = context;
	u64 count;

	if (read(part->timer_fd, &count, sizeof(count)) > 0)
		g_hash_table_foreach(part->processes, map_read, NULL);
}

static void timer_set(struct jit_plugin *part, bool runs)
{
	struct timespec interval = { .tv_nsec = runs ? MAP_INTERVAL_NS : 0 };

	if (runs != part->timer_runs)
		timerfd_settime(part->timer_fd, 0, &(struct itimerspec){ interval, interval },
				NULL);
	part->timer_runs = runs;
}

static const struct process *process_of(const struct jit_plugin *part, u32 pid)
{
	return timeline_process(recording_timeline(part->recording), pid, UINT64_MAX);
}

static bool is_same_process(const struct jit_process *jit, const struct process *process)
{
	return process && process->start_ns == jit->start_ns &&
	       process->exec_count == jit->exec_count;
}

/* Code that no binary can name; the kernel's own pages are none of a JIT's. */
static bool may_be_compiled(const char *path, const struct file_id *id)
{
	return id->kind == FILE_ID_NONE && !g_str_has_prefix(path, "[v") &&
	       !g_str_has_prefix(path, "[uprobes");
}

static void mapping_note(struct jit_plugin *part, const struct process *process, const char *path)
{
	void *key = GUINT_TO_POINTER(process->pid);
	struct jit_process *jit = g_hash_table_lookup(part->processes, key);

	if (!jit || !is_same_process(jit, process)) {
		if (jit && jit->dump.fd >= 0)
			names_read_last(jit);
		jit = jit_process_new(part->recording, process);
		g_hash_table_insert(part->processes, key, jit);
		jit_process_seek_map(jit);
	}
	jit_process_seek_dump(jit, path);
	if (reads_map(jit))
		timer_set(part, true);
}

static bool jit_open(struct recording *recording, void **result, GError **error)
{
	int timer_fd = fd_checked(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
	struct jit_plugin *part;

	if (timer_fd < 0)
		return fail_errno(error, errno, "cannot make a timer");
	*result = part = g_new0(struct jit_plugin, 1);
	part->recording = recording;
	part->processes = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jit_process_free);
	part->timer_fd = timer_fd;
	recording_watch(recording, timer_fd, timer_expire, part);
	return true;
}

static void jit_observe(void *part, const struct record *record)
{
	const struct record_mapping *mapping = &record->mapping;
	const struct process *process;

	if (record->type != RECORD_MAPPING || !may_be_compiled(mapping->path ?: "", &mapping->id))
		return;
	process = process_of(part, mapping->pid);
	if (process)
		mapping_note(part, process, mapping->path ?: "");
}

/* A forked child has its parent's code without a mapping record of its own. */
static void jit_process_sampled(void *part, u32 pid)
{
	const struct process *process = process_of(part, pid);

	if (!process || process->until_ns != UINT64_MAX)
		return;
	mappings_for_each(mapping, process->space.current) {
		if (may_be_compiled(mapping->file->path, &mapping->file->id))
			mapping_note(part, process, mapping->file->path);
	}
}

static void jit_tick(void *context, u64 now_ns)
{
	struct jit_plugin *part = context;
	bool has_map = false;
	GHashTableIter each;
	void *value;

	g_hash_table_iter_init(&each, part->processes);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		struct jit_process *jit = value;
		const struct process *process = process_of(part, jit->pid);

		if (!is_same_process(jit, process) || process->until_ns != UINT64_MAX) {
			names_read_last(jit);
			g_hash_table_iter_remove(&each);
			continue;
		}
		jit_process_seek_map(jit);
		names_read(jit, STEPS_PER_TICK);
		has_map |= reads_map(jit);
	}
	timer_set(part, has_map);
}

static gboolean process_finish(void *pid, void *jit, void *context)
{
	names_read_last(jit);
	return TRUE;
}

static void jit_finish(void *context)
{
	struct jit_plugin *part = context;

	g_hash_table_foreach_remove(part->processes, process_finish, NULL);
	timer_set(part, false);
}

static void jit_close(void *context)
{
	struct jit_plugin *part = context;

	recording_unwatch(part->recording, part->timer_fd);
	fd_close(&part->timer_fd);
	g_hash_table_unref(part->processes);
	g_free(part);
}

const struct recorder_plugin jit_plugin = {
	.open = jit_open,
	.tick = jit_tick,
	.observe = jit_observe,
	.process_sampled = jit_process_sampled,
	.finish = jit_finish,
	.close = jit_close,
};
