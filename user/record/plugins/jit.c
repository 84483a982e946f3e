// SPDX-License-Identifier: GPL-2.0-only
/* Copies the names that JIT compilers write to perf maps and jitdump files into the capture. */
#include <fcntl.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/plugin.h"
#include "runtime/jit_log.h"

/* Start times and file times are both rounded down to a clock tick. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
/* A perf map has no times, so only frequent reads tell the uses of one address apart. */
#define MAP_INTERVAL_NS (10 * NS_PER_MS)
#define STEPS_PER_TICK 16

/* A process that runs code from no file, and the logs that may name that code. */
struct jit_process {
	const struct plugin_host *host;
	u32 pid;
	u64 start_ns;
	u32 exec_count;
	u64 birth_ns; /* of its program; a log last written before then is another's */
	u64 seen_ns;  /* when it had generated code */

	u32 inner_pid; /* its PID in its own namespace */
	uid_t uid;
	int tmp_fd; /* its /tmp, where that is not ours: it may write there as it exits */
	struct jit_log map;
	struct jit_log dump;
	struct live_process *live; /* held; NULL if it is not known */
	bool was_refused;
};

struct jit_plugin {
	const struct plugin_host *host;
	GHashTable *processes; /* by PID */
	struct loop_timer map_timer;
};

static void symbol_write(void *context, struct record_jit_symbol *symbol)
{
	const struct jit_process *jit = context;

	if (!symbol->name[0] || symbol->addr + symbol->size <= symbol->addr)
		return;
	symbol->pid = jit->pid;
	symbol->start_ns = jit->start_ns;
	symbol->exec_count = jit->exec_count;
	symbol->claimant = process_claimant(jit->uid);
	if (jit->live)
		live_process_note_logged(jit->live, symbol);
	capture_output_add(jit->host->output,
			   &(struct record){ RECORD_JIT_SYMBOL, .jit_symbol = *symbol });
}

/* For a process that has exited, what was known stays. */
static void credentials_read(struct jit_process *jit)
{
	jit->inner_pid = proc_read_status(jit->pid, "NSpid", jit->inner_pid);
	jit->uid = proc_read_status(jit->pid, "Uid", jit->uid);
}

static int private_tmp_open(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root/tmp", pid);
	auto_close int fd = fd_checked(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	struct stat theirs, ours;

	if (fd < 0 || (!fstat(fd, &theirs) && !stat("/tmp", &ours) && file_is_same(&theirs, &ours)))
		return -1;
	return g_steal_fd(&fd);
}

static struct jit_process *jit_process_new(const struct plugin_host *host,
					   const struct process *process)
{
	struct jit_process *jit = g_new(struct jit_process, 1);
	u64 birth_ns = process->exec_count ? process->since_ns : process->start_ns;

	birth_ns -= MIN(birth_ns, CLOCK_SLACK_NS);
	*jit = (struct jit_process){
		.host = host,
		.pid = process->pid,
		.start_ns = process->start_ns,
		.exec_count = process->exec_count,
		.birth_ns = birth_ns,
		.inner_pid = process->pid,
		.uid = host->command->user.uid,
		.tmp_fd = private_tmp_open(process->pid),
		.map = { &perf_map_format, -1, birth_ns, symbol_write, jit },
		.dump = { &jitdump_format, -1, birth_ns, symbol_write, jit, .birth_ns = birth_ns },
	};
	credentials_read(jit);
	return jit;
}

static void jit_process_free(struct jit_process *jit)
{
	jit_log_close(&jit->map);
	jit_log_close(&jit->dump);
	fd_close(&jit->tmp_fd);
	g_clear_pointer(&jit->live, live_process_release);
	g_free(jit);
}

/* Anyone can put a file with the right name in /tmp, or a link to one that only root may read. */
static bool is_trustworthy(const struct jit_process *jit, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_nlink <= 1 &&
	       (status->st_uid == jit->uid || !status->st_uid);
}

static int log_open(struct jit_process *jit, int dir_fd, const char *path)
{
	auto_close int fd = -1;
	struct stat status;

	if (fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW) ||
	    file_time_ns(status.st_mtim) < jit->birth_ns)
		return -1;
	credentials_read(jit);
	if (is_trustworthy(jit, &status))
		fd = fd_checked(openat(dir_fd, path,
				       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (fd >= 0 && !fstat(fd, &status) && is_trustworthy(jit, &status))
		return g_steal_fd(&fd);
	if (!jit->was_refused)
		capture_output_warn(
			jit->host->output,
			"JIT code of process %u has no names: %s is not a readable, plain file of that process's user",
			jit->pid, path);
	jit->was_refused = true;
	return -1;
}

static void log_announce(struct jit_process *jit)
{
	jit->live = jit->live ?: process_set_find(jit->host->processes, jit->pid, jit->seen_ns);
	if (jit->live)
		jit->live->has_log = true;
}

/* Opens the process's perf map, if that exists by now. */
static void jit_process_seek_map(struct jit_process *jit)
{
	g_autofree char *name = NULL, *path = NULL;

	if (jit->map.fd >= 0)
		return;
	name = jit_log_name(jit->map.format, jit->inner_pid);
	path = g_strconcat(jit->tmp_fd < 0 ? "/tmp/" : "", name, NULL);
	jit->map.fd = log_open(jit, jit->tmp_fd, path);
	if (jit->map.fd >= 0)
		log_announce(jit);
}

/* Opens the process's jitdump if @path is that file: a JIT announces its dump by mapping it. */
static void jit_process_seek_dump(struct jit_process *jit, const char *path)
{
	g_autofree char *name = NULL, *inner_path = NULL;

	if (jit->dump.fd >= 0 || !g_str_has_suffix(path, jit->dump.format->name_suffix))
		return;
	name = jit_log_name(jit->dump.format, jit->inner_pid);
	if (!strchr(path, '/') || !g_str_equal(strrchr(path, '/') + 1, name))
		return;
	inner_path = g_strdup_printf("/proc/%u/root%s", jit->pid, path);
	jit->dump.fd = log_open(jit, AT_FDCWD, access(inner_path, F_OK) ? path : inner_path);
	if (jit->dump.fd >= 0)
		log_announce(jit);
}

/* A dump has exact times and lines, but its newest names may be in its writer's buffer. */
static void names_read(struct jit_process *jit, unsigned int steps)
{
	while (steps-- && jit_log_read(&jit->dump) + jit_log_read(&jit->map))
		;
}

static void names_read_last(struct jit_process *jit)
{
	jit_process_seek_map(jit);
	names_read(jit, UINT_MAX);
}

static void map_read(void *pid, void *jit, void *context)
{
	jit_log_read(&((struct jit_process *)jit)->map);
}

static void maps_read(void *context)
{
	g_hash_table_foreach(((struct jit_plugin *)context)->processes, map_read, NULL);
}

static const struct process *process_of(const struct jit_plugin *plugin, u32 pid)
{
	return timeline_process(capture_writer_timeline(plugin->host->output->writer), pid,
				UINT64_MAX);
}

static bool is_same_process(const struct jit_process *jit, const struct process *process)
{
	return process && process->start_ns == jit->start_ns &&
	       process->exec_count == jit->exec_count;
}

static void mapping_note(struct jit_plugin *plugin, const struct process *process, const char *path,
			 u64 time_ns)
{
	void *key = GUINT_TO_POINTER(process->pid);
	struct jit_process *jit = g_hash_table_lookup(plugin->processes, key);

	if (!jit || !is_same_process(jit, process)) {
		if (jit && jit->dump.fd >= 0)
			names_read_last(jit);
		jit = jit_process_new(plugin->host, process);
		jit->seen_ns = time_ns;
		g_hash_table_insert(plugin->processes, key, jit);
		jit_process_seek_map(jit);
	}
	jit_process_seek_dump(jit, path);
	if (jit->map.fd >= 0)
		loop_timer_set(&plugin->map_timer, MAP_INTERVAL_NS);
}

static bool jit_open(const struct plugin_host *host, void **state, GError **error)
{
	g_autofree struct jit_plugin *plugin = g_new0(struct jit_plugin, 1);

	if (!loop_timer_init(&plugin->map_timer, host->loop, maps_read, plugin, error))
		return false;
	plugin->host = host;
	plugin->processes =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)jit_process_free);
	*state = g_steal_pointer(&plugin);
	return true;
}

static void jit_observe(void *plugin, const struct record *record)
{
	const struct record_mapping *mapping = &record->mapping;
	const struct process *process;

	if (record->type != RECORD_MAPPING || !may_be_generated(mapping->path ?: "", &mapping->id))
		return;
	process = process_of(plugin, mapping->pid);
	if (process)
		mapping_note(plugin, process, mapping->path ?: "", mapping->time_ns);
}

/* A forked child has its parent's code without a mapping record of its own. */
static void jit_sampled(void *plugin, const GArray *pids, const GArray *pages)
{
	array_for_each(const u32, pid, pids) {
		const struct process *process = process_of(plugin, *pid);

		if (!process || process->until_ns != UINT64_MAX)
			continue;
		mappings_for_each(mapping, process->space.current)
			if (may_be_generated(mapping->file->path, &mapping->file->id))
				mapping_note(plugin, process, mapping->file->path,
					     MAX(mapping->since_ns, process->since_ns));
	}
}

/* @now_ns is UINT64_MAX at the end, when all logs are read for the last time. */
static void jit_tick(void *state, u64 now_ns)
{
	struct jit_plugin *plugin = state;
	bool has_map = false;
	GHashTableIter each;
	void *value;

	g_hash_table_iter_init(&each, plugin->processes);
	while (g_hash_table_iter_next(&each, NULL, &value)) {
		struct jit_process *jit = value;
		const struct process *process = process_of(plugin, jit->pid);

		if (now_ns == UINT64_MAX || !is_same_process(jit, process) ||
		    process->until_ns != UINT64_MAX) {
			names_read_last(jit);
			g_hash_table_iter_remove(&each);
			continue;
		}
		jit_process_seek_map(jit);
		names_read(jit, STEPS_PER_TICK);
		has_map |= jit->map.fd >= 0;
	}
	loop_timer_set(&plugin->map_timer, has_map ? MAP_INTERVAL_NS : 0);
}

static void jit_finish(void *state)
{
	jit_tick(state, UINT64_MAX);
}

static void jit_close(void *state)
{
	struct jit_plugin *plugin = state;

	loop_timer_deinit(&plugin->map_timer);
	g_hash_table_unref(plugin->processes);
	g_free(plugin);
}

const struct recorder_plugin jit_plugin = {
	.open = jit_open,
	.tick = jit_tick,
	.observe = jit_observe,
	.sampled = jit_sampled,
	.finish = jit_finish,
	.close = jit_close,
};
