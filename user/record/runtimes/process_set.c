// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>

#include "base/clock.h"
#include "linux/priority.h"
#include "record/runtimes/process_set.h"

/* For the samples and waits that reach a worker after their process has ended. */
#define LINGER_NS (3 * NS_PER_S)
/* A process that has had no sample for this long is not worth frequent draining. */
#define IDLE_NS (2 * NS_PER_S)

enum change_kind {
	CHANGE_BEGIN, /* of a new program, or of a process that is forked from @parent_pid */
	CHANGE_RUNTIME,
	CHANGE_GENERATED,
};

struct process_change {
	u64 time_ns;
	enum change_kind kind;
	u32 pid;
	u32 parent_pid;
	const struct runtime_image *image;
	u64 bias;
	struct addr_range range; /* of generated code */
};

struct process_set {
	struct process_services services;
	struct runtime_images images;
	u64 due_ns;
	_Atomic bool has_news; /* a runtime may await its first turn */
	_Atomic bool has_changes;
	_Atomic bool has_processes;
	_Atomic u64 hasty_ns; /* when a process that needs haste was last active */

	pthread_mutex_t lock; /* for the rest */
	GArray *changes;
	GHashTable *processes; /* the latest of each PID */
};

static void processes_release(void *latest)
{
	for (struct live_process *process = latest, *earlier; process; process = earlier) {
		earlier = g_steal_pointer(&process->earlier);
		live_process_release(process);
	}
}

struct process_set *process_set_new(enum call_graph call_graph)
{
	struct process_set *set = g_new0(struct process_set, 1);

	set->services = (struct process_services){ runtime_facts_new(), call_graph };
	runtime_images_init(&set->images, call_graph == CALL_GRAPH_UNWIND);
	set->due_ns = UINT64_MAX;
	priority_lock_init(&set->lock);
	set->changes = g_array_new(FALSE, FALSE, sizeof(struct process_change));
	set->processes = g_hash_table_new_full(NULL, NULL, NULL, processes_release);
	return set;
}

void process_set_free(struct process_set *set)
{
	g_hash_table_unref(set->processes);
	g_array_unref(set->changes);
	pthread_mutex_destroy(&set->lock);
	runtime_images_deinit(&set->images);
	runtime_facts_free(set->services.facts);
	g_free(set);
}

struct process_services *process_set_services(struct process_set *set)
{
	return &set->services;
}

static void change_add(struct process_set *set, struct process_change change)
{
	pthread_mutex_lock(&set->lock);
	g_array_append_val(set->changes, change);
	set->has_changes = true;
	pthread_mutex_unlock(&set->lock);
}

void process_set_add_file(struct process_set *set, const struct record_mapping *mapping, int fd)
{
	struct process_change change = { mapping->time_ns, CHANGE_RUNTIME, mapping->pid,
					 .image = runtime_images_find(&set->images, mapping, fd) };

	if (change.image && runtime_image_bias(change.image, mapping, &change.bias))
		change_add(set, change);
}

/* A program may make its stack or its heap executable, but they remain its data. */
static bool is_generated(const struct record_mapping *mapping)
{
	const char *path = mapping->path ?: "";

	return may_be_generated(path, &mapping->id) && !g_str_has_prefix(path, "[stack") &&
	       !g_str_equal(path, "[heap]");
}

void process_set_add_record(struct process_set *set, const struct record *record)
{
	const struct record_mapping *mapping = &record->mapping;
	const struct record_task *task = &record->task;

	if (record->type == RECORD_MAPPING && is_generated(mapping))
		change_add(set,
			   (struct process_change){
				   mapping->time_ns, CHANGE_GENERATED, mapping->pid,
				   .range = { mapping->addr, mapping->addr + mapping->size } });
	else if (record->type == RECORD_PROCESS || record->type == RECORD_EXEC)
		change_add(set, (struct process_change){ task->time_ns, CHANGE_BEGIN, task->pid });
	else if (record->type == RECORD_FORK && task->pid != task->parent_pid)
		change_add(set, (struct process_change){ task->time_ns, CHANGE_BEGIN, task->pid,
							 task->parent_pid });
}

static struct live_process *latest_of(const struct process_set *set, u32 pid)
{
	return g_hash_table_lookup(set->processes, GUINT_TO_POINTER(pid));
}

static struct live_process *process_at(const struct process_set *set, u32 pid, u64 time_ns)
{
	struct live_process *process = latest_of(set, pid);

	while (process && process->since_ns > time_ns)
		process = process->earlier;
	return process && time_ns < process->until_ns ? process : NULL;
}

static struct live_process *process_add(struct process_set *set, u32 pid, u64 since_ns)
{
	struct live_process *process = live_process_new(pid, since_ns, &set->services);

	process->earlier = latest_of(set, pid);
	g_hash_table_steal(set->processes, GUINT_TO_POINTER(pid));
	g_hash_table_insert(set->processes, GUINT_TO_POINTER(pid), process);
	set->has_processes = true;
	return process;
}

static void change_apply(struct process_set *set, const struct process_change *change)
{
	struct live_process *process = process_at(set, change->pid, change->time_ns);

	if (change->kind == CHANGE_BEGIN) {
		struct live_process *parent = process_at(set, change->parent_pid, change->time_ns);

		if (process)
			process->until_ns = change->time_ns;
		if (!parent)
			return;
		process = process_add(set, change->pid, change->time_ns);
		live_process_inherit(process, parent);
	} else {
		process = process ?: process_add(set, change->pid, change->time_ns);
		if (change->kind == CHANGE_RUNTIME)
			live_process_add_runtime(process, change->image, change->bias);
		else
			live_process_add_generated(process, change->range.addr,
						   change->range.end_addr);
	}
	if (change->kind != CHANGE_GENERATED && live_process_has_runtime(process))
		set->has_news = true;
	/* A sample with a heap walk cannot be left to the reader, so its rules must be asked for
	 * early. */
	if (live_process_needs_haste(process) || set->services.describe)
		set->hasty_ns = MAX(set->hasty_ns, change->time_ns);
}

static int change_compare(const void *a, const void *b)
{
	return COMPARE(((const struct process_change *)a)->time_ns,
		       ((const struct process_change *)b)->time_ns);
}

void process_set_advance(struct process_set *set, u64 known_ns)
{
	guint count = 0;

	if (!set->has_changes)
		return;
	pthread_mutex_lock(&set->lock);
	g_array_sort(set->changes, change_compare);
	array_for_each(const struct process_change, change, set->changes) {
		if (change->time_ns > known_ns)
			break;
		change_apply(set, change);
		count++;
	}
	g_array_remove_range(set->changes, 0, count);
	set->has_changes = set->changes->len;
	pthread_mutex_unlock(&set->lock);
}

struct live_process *process_set_find(struct process_set *set, u32 pid, u64 time_ns)
{
	struct live_process *process;

	if (!set->has_processes)
		return NULL;
	pthread_mutex_lock(&set->lock);
	process = process_at(set, pid, time_ns);
	if (process)
		live_process_hold(process);
	pthread_mutex_unlock(&set->lock);
	return process;
}

/* Held, so that their runtimes can be called without the set's lock. */
static GPtrArray *running_list(struct process_set *set)
{
	GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)live_process_release);
	struct live_process *process;
	GHashTableIter each;

	pthread_mutex_lock(&set->lock);
	g_hash_table_iter_init(&each, set->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process))
		if (process->until_ns == UINT64_MAX && process->due_ns != UINT64_MAX)
			g_ptr_array_add(list, live_process_hold(process));
	pthread_mutex_unlock(&set->lock);
	return list;
}

u64 process_set_tend(struct process_set *set, u64 now_ns)
{
	g_autoptr(GPtrArray) running = NULL;

	if (!atomic_exchange(&set->has_news, false) && now_ns < set->due_ns)
		return set->due_ns;
	running = running_list(set);
	set->due_ns = UINT64_MAX;
	pointers_for_each(struct live_process, process, running)
		set->due_ns = MIN(set->due_ns, live_process_tend(process, now_ns));
	return set->due_ns;
}

bool process_set_needs_haste(const struct process_set *set, u64 now_ns)
{
	return set->hasty_ns && now_ns < set->hasty_ns + IDLE_NS;
}

static void end_learn(struct live_process *process, const struct timeline *timeline)
{
	const struct process *known = timeline_process(timeline, process->pid, UINT64_MAX);
	u64 until_ns = known ? known->until_ns : process->since_ns;

	if (until_ns != UINT64_MAX)
		process->until_ns = MAX(until_ns, process->since_ns) + EXIT_GRACE_NS;
}

static bool has_lingered(const struct live_process *process, u64 now_ns)
{
	return process->until_ns != UINT64_MAX && process->until_ns + LINGER_NS < now_ns;
}

void process_set_settle(struct process_set *set, const struct timeline *timeline, u64 settled_ns)
{
	g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func(processes_release);
	struct live_process *process;
	GHashTableIter each;

	pthread_mutex_lock(&set->lock);
	g_hash_table_iter_init(&each, set->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process)) {
		if (process->until_ns == UINT64_MAX && process->since_ns <= settled_ns)
			end_learn(process, timeline);
		if (has_lingered(process, settled_ns)) {
			g_ptr_array_add(ended, process);
			g_hash_table_iter_steal(&each);
			continue;
		}
		while (process->earlier && !has_lingered(process->earlier, settled_ns))
			process = process->earlier;
		if (process->earlier)
			g_ptr_array_add(ended, g_steal_pointer(&process->earlier));
	}
	set->has_processes = g_hash_table_size(set->processes);
	pthread_mutex_unlock(&set->lock);
}

struct page_round {
	struct process_set *set;
	u64 now_ns;
	u32 pid;
	struct live_process *process; /* of @pid */
};

G_STATIC_ASSERT(1 << PAGE_TALLY_SHIFT == CODE_PAGE_SIZE);

static void page_note(struct page_round *round, const struct page_count *page)
{
	u64 addr = page->page << PAGE_TALLY_SHIFT;
	struct addr_range generated;
	u32 pid = page->pid;

	if (pid != round->pid) {
		g_clear_pointer(&round->process, live_process_release);
		round->pid = pid;
		round->process = process_set_find(round->set, pid, round->now_ns);
		if (round->process && live_process_needs_haste(round->process))
			round->set->hasty_ns = round->now_ns;
		else
			g_clear_pointer(&round->process, live_process_release);
	}
	if (!round->process)
		return;
	pthread_mutex_lock(&round->set->lock);
	generated = live_process_find_generated(round->process, addr);
	pthread_mutex_unlock(&round->set->lock);
	if (generated.end_addr)
		live_process_note_page(round->process, addr, page->count, generated, round->now_ns);
}

void process_set_note_pages(struct process_set *set, const struct page_count *pages, size_t count)
{
	struct page_round round = { set, monotonic_ns() };

	for (size_t i = 0; set->has_processes && i < count; i++)
		page_note(&round, &pages[i]);
	g_clear_pointer(&round.process, live_process_release);
}
