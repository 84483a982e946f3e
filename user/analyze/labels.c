// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/labels.h"
#include "analyze/sample_origin.h"

static u32 run_read(struct labels *labels, const struct resolved_sample *resolved)
{
	/* Samples from before the first run count for the first run. */
	u64 key = (u64)resolved->capture << 32 | (u32)MAX(resolved->context.run, 1);

	if (G_LIKELY(key == labels->last_run))
		return labels->last.values[LABEL_RUN];
	labels->last_run = key;
	if (!table_get(&labels->runs, key)) {
		labels->run_count = MIN(labels->run_count + 1, MAX_RUNS);
		table_put(&labels->runs, key, labels->run_count);
	}
	return (u32)table_get(&labels->runs, key) - 1;
}

static u32 cpu_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return resolved->sample->cpu;
}

static u32 origin_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return sample_origin_find(labels->data->resolver, &labels->origin_roles, resolved);
}

static u32 wait_kind_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return resolved->wait.kind;
}

static u32 thread_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return resolved->interval ? resolved->wait.thread :
				    thread_table_thread(&labels->data->threads, resolved);
}

static u32 thread_name_read(struct labels *labels, const struct resolved_sample *resolved)
{
	const char *name = context_thread_name(&resolved->context);
	struct interner *names = &labels->data->threads.names;
	u32 id = labels->last.values[LABEL_THREAD_NAME];

	if (G_LIKELY(labels->last_name && !strcmp(labels->last_name, name)))
		return id;
	id = interner_add_text(names, name);
	labels->last_name = interner_text(names, id);
	return id;
}

static u32 process_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return thread_table_process(&labels->data->threads, resolved);
}

static u32 task_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return thread_table_task(&labels->data->threads, resolved);
}

static u32 waker_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return resolved->wait.waker;
}

static u32 lock_read(struct labels *labels, const struct resolved_sample *resolved)
{
	return thread_table_lock(&labels->data->threads, resolved);
}

label_reader *const label_readers[LABEL_COUNT] = {
	[LABEL_RUN] = run_read,		[LABEL_CPU] = cpu_read,
	[LABEL_ORIGIN] = origin_read,	[LABEL_WAIT_KIND] = wait_kind_read,
	[LABEL_THREAD] = thread_read,	[LABEL_THREAD_NAME] = thread_name_read,
	[LABEL_PROCESS] = process_read, [LABEL_TASK] = task_read,
	[LABEL_WAKER] = waker_read,	[LABEL_LOCK] = lock_read,
};

void labels_init(struct labels *labels, struct dataset *data, u32 chosen)
{
	*labels = (struct labels){
		.data = data,
		.sets = g_array_new(FALSE, FALSE, sizeof(struct label_set)),
		.last.values[LABEL_EVENT] = UINT32_MAX,
	};
	for (u32 label = LABEL_EVENT + 1, count = 0; label < LABEL_COUNT; label++)
		if (chosen & 1U << label)
			labels->chosen[count++] = (u8)label;
}

void labels_deinit(struct labels *labels)
{
	g_array_unref(labels->sets);
	table_deinit(&labels->set_ids);
	table_deinit(&labels->runs);
	table_deinit(&labels->origin_roles);
}

u32 labels_intern_last(struct labels *labels)
{
	const struct label_set *set = &labels->last;
	u64 hash = set->values[LABEL_EVENT];

	for (const u8 *label = labels->chosen; *label; label++)
		hash = hash_u64(hash) ^ set->values[*label];
	for (;; hash++) {
		u32 id = array_intern(labels->sets, &labels->set_ids, hash, set);

		if (!memcmp(&g_array_index(labels->sets, struct label_set, id), set, sizeof(*set)))
			return id;
	}
}
