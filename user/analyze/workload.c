// SPDX-License-Identifier: GPL-2.0-only
/* A thread is idle unless it runs, is held up, holds up its process's exit, or wakes a worker. */
#include "analyze/wakers.h"
#include "analyze/workload.h"

/* The busiest threads that together have this part of all running time set the standard. */
#define CORE_SHARE 0.9
/* Of the part of its time that the median of those runs. */
#define RUNNING_OF_CORE 0.2
/* Of all running time, however long it takes. */
#define RUNNING_OF_ALL 0.25
/* These are parts of a thread's own time. */
#define RUNNING_SHARE 0.05
#define HELD_SHARE 0.1	  /* by the disk or a contended lock */
#define STARVED_SHARE 0.5 /* of a CPU, which on a busy machine also happens to idle threads */
#define OUTLASTING_SHARE 0.2
#define WOKEN_SHARE 0.2 /* in waits that one other thread ended */
/* How long a chain of wakers is followed. */
#define WAKER_ROUNDS 8

struct thread_load {
	u64 whole_ns;
	u64 running_ns;
	u64 held_ns;
	u64 starved_ns;
	u64 end_ns;
	bool has_ended;
	bool is_idle;
};

struct workload {
	struct scan *scan;
	GArray *threads;       /* of struct thread_load, by id in the cast */
	struct table woken_ns; /* by thread << 32 | waker */
};

struct workload *workload_new(struct scan *scan)
{
	struct workload *workload = g_new0(struct workload, 1);

	workload->scan = scan;
	workload->threads = g_array_new(FALSE, TRUE, sizeof(struct thread_load));
	return workload;
}

void workload_free(struct workload *workload)
{
	g_array_unref(workload->threads);
	table_deinit(&workload->woken_ns);
	g_free(workload);
}

static struct thread_load *load_of(const struct workload *workload, u32 thread)
{
	return &g_array_index(workload->threads, struct thread_load, thread);
}

bool thread_is_idle(const struct scan *scan, u32 thread)
{
	return thread < scan->workload->threads->len && load_of(scan->workload, thread)->is_idle;
}

void workload_add(struct workload *workload, const struct hit *hit)
{
	u32 thread = cast_thread(&workload->scan->cast, hit->sample, &hit->scene);
	u64 key = (u64)thread << 32 | hit->waker;
	struct thread_load *load;

	if (thread >= workload->threads->len)
		g_array_set_size(workload->threads, thread + 1);
	load = load_of(workload, thread);
	load->whole_ns += hit->weight;
	load->end_ns = stint_end_ns(hit->stint);
	load->has_ended = !(hit->stint->flags & (STINT_CONTINUES | STINT_UNFINISHED));
	if (hit->wait_kind == WAIT_NONE)
		load->running_ns += hit->weight;
	else if (hit->wait_kind == WAIT_CPU)
		load->starved_ns += hit->weight;
	else if (hit->is_held_up)
		load->held_ns += hit->weight;
	if (hit->waker >= WAKER_FIRST_THREAD && hit->wait_kind != WAIT_CPU)
		table_put(&workload->woken_ns, key,
			  MAX(table_get(&workload->woken_ns, key) + hit->weight, 1));
}

static double running_share(const struct thread_load *load)
{
	return share_of(load->running_ns, load->whole_ns);
}

static int running_compare(const void *a, const void *b)
{
	return COMPARE(((const struct thread_load *)b)->running_ns,
		       ((const struct thread_load *)a)->running_ns);
}

static int share_compare(const void *a, const void *b)
{
	return COMPARE(running_share(b), running_share(a));
}

/*
 * The part of its time that a thread must run to be working; 0 if none ran. Times would not do,
 * since a daemon that lives long enough runs as long as any worker.
 */
static double least_running_share(const struct workload *workload, u64 all_ns)
{
	g_autoptr(GArray) core = g_array_copy(workload->threads);
	const struct thread_load *loads = (void *)core->data;
	u64 sum_ns = 0;
	u32 count = 0;

	if (!all_ns)
		return 0;
	g_array_sort(core, running_compare);
	while (count < core->len && share_of(sum_ns, all_ns) < CORE_SHARE)
		sum_ns += loads[count++].running_ns;
	g_array_sort(g_array_set_size(core, count), share_compare);
	return MIN(RUNNING_OF_CORE * running_share(&loads[count / 2]), RUNNING_SHARE);
}

static bool load_is_slight(const struct thread_load *load, double least_share)
{
	return load->whole_ns && running_share(load) < least_share &&
	       share_of(load->held_ns, load->whole_ns) < HELD_SHARE &&
	       share_of(load->starved_ns, load->whole_ns) < STARVED_SHARE;
}

/* A process that ends long after its work is done has waited for whichever threads were left. */
static void stragglers_admit(struct workload *workload)
{
	const struct cast *cast = &workload->scan->cast;
	g_autofree u64 *done_ns = g_new0(u64, cast->processes->len);

	for (u32 id = 0; id < workload->threads->len; id++) {
		u64 *process_ns = &done_ns[cast_thread_get(cast, id)->process];

		if (!load_of(workload, id)->is_idle)
			*process_ns = MAX(*process_ns, load_of(workload, id)->end_ns);
	}
	for (u32 id = 0; id < workload->threads->len; id++) {
		struct thread_load *load = load_of(workload, id);
		u64 process_ns = done_ns[cast_thread_get(cast, id)->process];

		if (process_ns && load->has_ended && load->end_ns > process_ns &&
		    share_of(load->end_ns - process_ns, load->whole_ns) >= OUTLASTING_SHARE)
			load->is_idle = false;
	}
}

/* One that sleeps with a lock that the workers want is the cause. False if none was admitted. */
static bool wakers_admit(struct workload *workload)
{
	const struct cast *cast = &workload->scan->cast;
	struct table awaited = {}; /* by PID << 32 | TID */
	bool has_admitted = false;

	for (size_t i = 0; i < workload->woken_ns.capacity; i++) {
		struct table_slot pair = workload->woken_ns.slots[i];
		const struct thread_load *load;
		const struct waker *waker;

		if (!pair.value)
			continue;
		load = load_of(workload, (u32)(pair.key >> 32));
		waker = wakers_get(workload->scan->wakers, (u32)pair.key);
		if (!load->is_idle && share_of(pair.value, load->whole_ns) >= WOKEN_SHARE)
			table_put(&awaited, (u64)waker->pid << 32 | waker->tid, true);
	}
	for (u32 id = 0; id < workload->threads->len; id++) {
		const struct cast_thread *thread = cast_thread_get(cast, id);
		u64 key = (u64)cast_process_get(cast, thread->process)->pid << 32 | thread->tid;

		if (load_of(workload, id)->is_idle && table_get(&awaited, key)) {
			load_of(workload, id)->is_idle = false;
			has_admitted = true;
		}
	}
	table_deinit(&awaited);
	return has_admitted;
}

void workload_judge(struct workload *workload)
{
	double least_share;
	u64 all_ns = 0;

	array_for_each(const struct thread_load, load, workload->threads)
		all_ns += load->running_ns;
	least_share = least_running_share(workload, all_ns);
	array_for_each(struct thread_load, load, workload->threads)
		load->is_idle = load_is_slight(load, least_share) &&
				share_of(load->running_ns, all_ns) < RUNNING_OF_ALL;
	for (u32 round = 0; round < WAKER_ROUNDS && wakers_admit(workload); round++)
		continue;
	stragglers_admit(workload);
}
