// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/thread_table.h"

/* Takes the place of a serial, with the PID, for a process that the timeline does not know. */
#define UNKNOWN_SERIAL ((u64)1 << 63)
#define NOT_SAMPLED_SERIAL (UNKNOWN_SERIAL | (u64)1 << 32)

/* Its start tells it from the tasks of other namespaces, which have PID 0 too. */
static const struct process nobody = { .start_ns = 1, .name = NOT_SAMPLED_NAME };

void cast_init(struct cast *cast, const struct filter *filter)
{
	*cast = (struct cast){
		.filter = filter,
		.processes = g_array_new(FALSE, FALSE, sizeof(struct cast_process)),
		.threads = g_array_new(FALSE, FALSE, sizeof(struct cast_thread)),
		.tasks = g_array_new(FALSE, FALSE, sizeof(struct cast_task)),
	};
	interner_init(&cast->names);
	interner_init(&cast->process_ids);
}

void cast_deinit(struct cast *cast)
{
	interner_deinit(&cast->names);
	interner_deinit(&cast->process_ids);
	g_array_unref(cast->processes);
	g_array_unref(cast->threads);
	g_array_unref(cast->tasks);
	table_deinit(&cast->serials);
	table_deinit(&cast->thread_ids);
	table_deinit(&cast->task_ids);
}

static const char *name_keep(struct cast *cast, const char *name)
{
	return name ? interner_text(&cast->names, interner_add_text(&cast->names, name)) : NULL;
}

static const char *name_shown(const char *name)
{
	if (!name)
		return "[unknown]";
	return *name ? name : "[unnamed]";
}

const char *scene_thread_name(const struct scene *scene)
{
	return name_shown(scene->thread_name);
}

void cast_begin(struct cast *cast, const char *host_name)
{
	cast->host_name = name_keep(cast, host_name);
	table_clear(&cast->serials);
}

static bool id_or_name_is_kept(const struct name_filter *filter, u32 id, const char *name)
{
	char number[16];

	g_snprintf(number, sizeof(number), "%u", id);
	return name_filter_keeps(filter, (const char *[]){ number, name, NULL });
}

static u32 process_intern(struct cast *cast, u32 pid, const struct process *known)
{
	struct cast_process process = {
		.host_name = cast->host_name,
		.start_ns = known ? known->start_ns : 0,
		.pid = pid,
		.exec_count = known ? known->exec_count : 0,
		.name = name_keep(cast, name_shown(known ? known->name : NULL)),
	};
	u32 id = interner_add(&cast->process_ids, &process, offsetof(struct cast_process, name));

	if (id == cast->processes->len) {
		process.kept = id_or_name_is_kept(&cast->filter->processes, pid, process.name);
		g_array_append_val(cast->processes, process);
	}
	return id;
}

u32 cast_process(struct cast *cast, const struct sample *sample, const struct scene *scene)
{
	u64 serial = scene->process ? scene->process->serial : UNKNOWN_SERIAL | sample->pid;
	const struct process *known = scene->process;
	u64 found;

	if (G_UNLIKELY(sample->mode == MODE_NOT_SAMPLED)) {
		serial = NOT_SAMPLED_SERIAL;
		known = &nobody;
	}
	found = table_get(&cast->serials, serial);
	if (!found) {
		found = (u64)process_intern(cast, sample->pid, known) + 1;
		table_put(&cast->serials, serial, found);
	}
	return (u32)(found - 1);
}

static void thread_name_update(struct cast *cast, struct cast_thread *thread, const char *name,
			       u64 time_ns)
{
	if (!thread->judged_name || strcmp(thread->judged_name, name) != 0) {
		thread->judged_name = name_keep(cast, name);
		thread->kept = id_or_name_is_kept(&cast->filter->threads, thread->tid, name);
	}
	if (time_ns >= thread->name_ns) {
		thread->name = thread->judged_name;
		thread->name_ns = time_ns;
	}
}

u32 cast_thread(struct cast *cast, const struct sample *sample, const struct scene *scene)
{
	u32 process = cast_process(cast, sample, scene);
	u64 key = (u64)process << 32 | sample->tid;
	u64 found = table_get(&cast->thread_ids, key);

	if (!found) {
		struct cast_thread thread = { .process = process, .tid = sample->tid };

		found = g_array_append_val(cast->threads, thread)->len;
		table_put(&cast->thread_ids, key, found);
	}
	thread_name_update(cast, &g_array_index(cast->threads, struct cast_thread, found - 1),
			   scene_thread_name(scene), sample->time_ns);
	return (u32)(found - 1);
}

static u64 name_number(struct cast *cast, const char *name)
{
	return name ? (u64)interner_add_text(&cast->names, name) + 1 : 0;
}

u32 cast_task(struct cast *cast, const struct scene *scene)
{
	u64 key = name_number(cast, scene->task) << 32 | name_number(cast, scene->frame);
	u64 found = table_get(&cast->task_ids, key);

	if (!found) {
		const char *names[] = { scene->task ?: scene->frame, scene->frame, NULL };
		struct cast_task task = {
			.task = name_keep(cast, scene->task),
			.frame = name_keep(cast, scene->frame),
			.kept = name_filter_keeps(&cast->filter->tasks, names),
		};

		found = g_array_append_val(cast->tasks, task)->len;
		table_put(&cast->task_ids, key, found);
	}
	return (u32)(found - 1);
}

bool cast_keeps(struct cast *cast, const struct sample *sample, const struct scene *scene)
{
	const struct filter *filter = cast->filter;

	if (name_filter_is_set(&filter->processes) &&
	    !cast_process_get(cast, cast_process(cast, sample, scene))->kept)
		return false;
	if (name_filter_is_set(&filter->threads) &&
	    !cast_thread_get(cast, cast_thread(cast, sample, scene))->kept)
		return false;
	return !name_filter_is_set(&filter->tasks) ||
	       cast_task_get(cast, cast_task(cast, scene))->kept;
}
