// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/tally.h"
#include "analyze/waits/idle_threads.h"

/* The core threads are the busiest ones that together have this share of all running time. */
#define CORE_SHARE 0.9
/* A thread works if it runs this fraction as much as the core's median, or this share of all. */
#define RUNNING_OF_CORE 0.2
#define RUNNING_OF_ALL 0.25
/* A thread also works if it spends one of these shares of its own time running, or: */
#define RUNNING_SHARE 0.05
#define HELD_SHARE 0.1	     /* held up by the disk or a contended lock */
#define STARVED_SHARE 0.5    /* waiting for a CPU, which on a busy machine idle threads do too */
#define OUTLASTING_SHARE 0.2 /* after the working threads of its process have ended */
/* A thread also works if it ends waits in which a working thread spends this share of its time. */
#define WOKEN_SHARE 0.2
/* A futex is a lock if its users were away (see away_ns()) for this share of the longest wait. */
#define TAKEN_SHARE 0.5
/* A user takes turns at a lock if it is away this fraction of an even share, and LEAST_TURN_NS. */
#define TURN_OF_EVEN 0.2
#define LEAST_TURN_NS NS_PER_MS
/* Threads of one name work if their shares of time spent running or held up add up to this. */
#define POOL_SHARE 0.2
#define POOL_LEAST_WAKEUPS 10
/* How long a chain of wakers is followed. */
#define WAKER_ROUNDS 8

struct thread_load {
	u64 whole_ns;
	u64 running_ns;
	u64 held_ns;
	u64 starved_ns;
	u64 parked_ns; /* waiting on futexes that may belong to a queue or to a lock */
	u64 wakeups;   /* those not known to be by a timer */
	u64 end_ns;
	bool has_ended;
	bool is_idle;
};

/* How long one thread was parked on one futex. */
struct futex_use {
	u32 futex;
	u32 thread;
	u64 waited_ns;
};

struct futex_load {
	u32 user_count;
	u64 most_waited_ns; /* the longest that any one user waited */
	u64 away_ns;	    /* the sum of away_ns() over its users */
};

/* The threads of one name that would each be idle alone. */
struct pool_load {
	double share_sum;
	double square_sum;
};

struct workload {
	struct thread_table *table;
	GArray *threads;       /* struct thread_load, by id */
	struct table woken_ns; /* by thread << 32 | waker */
	GArray *uses;
	struct table use_indexes; /* by futex << 32 | thread */
};

struct workload *workload_new(struct thread_table *threads)
{
	struct workload *workload = g_new0(struct workload, 1);

	workload->table = threads;
	workload->threads = g_array_new(FALSE, TRUE, sizeof(struct thread_load));
	workload->uses = g_array_new(FALSE, FALSE, sizeof(struct futex_use));
	return workload;
}

void workload_free(struct workload *workload)
{
	g_array_unref(workload->threads);
	table_deinit(&workload->woken_ns);
	g_array_unref(workload->uses);
	table_deinit(&workload->use_indexes);
	g_free(workload);
}

static struct thread_load *load_of(const struct workload *workload, u32 thread)
{
	return &g_array_index(workload->threads, struct thread_load, thread);
}

static void parking_add(struct workload *workload, u32 thread,
			const struct resolved_sample *resolved)
{
	struct futex_use use = { thread_table_lock(workload->table, resolved), thread };
	u32 index = array_intern(workload->uses, &workload->use_indexes,
				 (u64)use.futex << 32 | thread, &use);

	g_array_index(workload->uses, struct futex_use, index).waited_ns += resolved->weight;
	load_of(workload, thread)->parked_ns += resolved->weight;
}

static bool ends_in_wakeup(const struct resolved_sample *resolved)
{
	return resolved->wait.kind != WAIT_NONE && resolved->wait.kind != WAIT_CPU &&
	       resolved->wait.kind != WAIT_SLEEP && resolved->wait.waker != WAKER_TIMER &&
	       !(resolved->interval->flags & (INTERVAL_CONTINUES | INTERVAL_UNFINISHED));
}

void workload_add(struct workload *workload, const struct resolved_sample *resolved)
{
	u32 thread = resolved->wait.thread;
	u64 key = (u64)thread << 32 | resolved->wait.waker;
	struct thread_load *load = array_reach(workload->threads, struct thread_load, thread);

	load->whole_ns += resolved->weight;
	load->end_ns = sched_interval_end_ns(resolved->interval);
	load->has_ended = !(resolved->interval->flags & (INTERVAL_CONTINUES | INTERVAL_UNFINISHED));
	if (resolved->wait.kind == WAIT_NONE)
		load->running_ns += resolved->weight;
	else if (resolved->wait.kind == WAIT_CPU)
		load->starved_ns += resolved->weight;
	else if (resolved->wait.is_held_up)
		load->held_ns += resolved->weight;
	else if (resolved->wait.lock_addr)
		parking_add(workload, thread, resolved);
	load->wakeups += ends_in_wakeup(resolved);
	if (resolved->wait.waker >= WAKER_FIRST_THREAD && resolved->wait.kind != WAIT_CPU)
		table_put(&workload->woken_ns, key,
			  MAX(table_get(&workload->woken_ns, key) + resolved->weight, 1));
}

static double running_share(const struct thread_load *load)
{
	return share_of(load->running_ns, load->whole_ns);
}

static int share_compare(const void *a, const void *b)
{
	return COMPARE(running_share(b), running_share(a));
}

/*
 * The share of its time that a thread must run to count as working; 0 if none ran. Absolute times
 * would not do, since a daemon that lives long enough runs as long as any worker.
 */
static double least_running_share(const struct workload *workload, u64 all_ns)
{
	g_autoptr(GArray) core = g_array_copy(workload->threads);
	const struct thread_load *loads = (void *)core->data;
	u64 sum_ns = 0;
	u32 count = 0;

	if (!all_ns)
		return 0;
	array_sort_by(core, struct thread_load, running_ns, most_first);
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

/* The time in which a thread may have held a lock: neither parked nor waiting for a CPU. */
static u64 away_ns(const struct thread_load *load)
{
	return load->whole_ns - load->parked_ns - load->starved_ns;
}

/*
 * Marks the contenders for a lock as working. No name tells a lock from a work queue. But while
 * threads wait for a lock, one user is away and holds it, whereas all of an idle pool wait at once.
 */
static void contenders_admit(struct workload *workload)
{
	g_autofree struct futex_load *futexes =
		g_new0(struct futex_load, workload->table->locks->len);

	array_for_each(const struct futex_use, use, workload->uses) {
		struct futex_load *futex = &futexes[use->futex];

		futex->user_count++;
		futex->most_waited_ns = MAX(futex->most_waited_ns, use->waited_ns);
		futex->away_ns += away_ns(load_of(workload, use->thread));
	}
	array_for_each(const struct futex_use, use, workload->uses) {
		const struct futex_load *futex = &futexes[use->futex];
		struct thread_load *load = load_of(workload, use->thread);

		if (futex->user_count > 1 &&
		    share_of(futex->away_ns, futex->most_waited_ns) >= TAKEN_SHARE &&
		    share_of(use->waited_ns, load->whole_ns) >= HELD_SHARE &&
		    away_ns(load) >= LEAST_TURN_NS &&
		    share_of(away_ns(load), futex->most_waited_ns) * futex->user_count >=
			    TURN_OF_EVEN)
			load->is_idle = false;
	}
}

/* What a thread adds to its pool's share: 0 if it works anyway, or was hardly ever woken. */
static double pool_share(const struct thread_load *load)
{
	if (!load->is_idle || load->wakeups < POOL_LEAST_WAKEUPS)
		return 0;
	return share_of(load->running_ns + load->held_ns, load->whole_ns);
}

/* Marks busy pools as working: a server's work may be spread too thinly for any thread to count. */
static void pools_admit(struct workload *workload)
{
	u32 count = workload->threads->len;
	g_autofree struct pool_load *pools = g_new0(struct pool_load, count);
	g_autofree u32 *pool_ids = g_new(u32, count);
	g_auto(Interner) names = {};

	for (u32 id = 0; id < count; id++) {
		const char *name = thread_get(workload->table, id)->name;
		double share = pool_share(load_of(workload, id));

		pool_ids[id] = interner_add_text(&names, name);
		pools[pool_ids[id]].share_sum += share;
		pools[pool_ids[id]].square_sum += share * share;
	}
	for (u32 id = 0; id < count; id++) {
		const struct pool_load *pool = &pools[pool_ids[id]];

		/* The mean is weighted by the shares, lest daemons of that name lower it. */
		if (pool->share_sum >= POOL_SHARE &&
		    pool_share(load_of(workload, id)) >=
			    RUNNING_OF_CORE * pool->square_sum / pool->share_sum)
			load_of(workload, id)->is_idle = false;
	}
}

/* Marks threads as working that ended long after their process's work, as it waited for them. */
static void stragglers_admit(struct workload *workload)
{
	const struct thread_table *threads = workload->table;
	g_autofree u64 *done_ns = g_new0(u64, threads->processes->len);

	for (u32 id = 0; id < workload->threads->len; id++) {
		u64 *process_ns = &done_ns[thread_get(threads, id)->process];

		if (!load_of(workload, id)->is_idle)
			*process_ns = MAX(*process_ns, load_of(workload, id)->end_ns);
	}
	for (u32 id = 0; id < workload->threads->len; id++) {
		struct thread_load *load = load_of(workload, id);
		u64 process_ns = done_ns[thread_get(threads, id)->process];

		if (process_ns && load->has_ended && load->end_ns > process_ns &&
		    share_of(load->end_ns - process_ns, load->whole_ns) >= OUTLASTING_SHARE)
			load->is_idle = false;
	}
}

/* Marks the threads that workers wait for as working, even if asleep. False if it marked none. */
static bool wakers_admit(struct workload *workload)
{
	const struct thread_table *threads = workload->table;
	g_auto(Table) awaited = {}; /* by PID << 32 | TID */
	bool has_admitted = false;

	for (size_t i = 0; i < workload->woken_ns.capacity; i++) {
		struct table_slot pair = workload->woken_ns.slots[i];
		const struct thread_load *load;
		const struct waker *waker;

		if (!pair.value)
			continue;
		load = load_of(workload, (u32)(pair.key >> 32));
		waker = waker_get(threads, (u32)pair.key);
		if (!load->is_idle && share_of(pair.value, load->whole_ns) >= WOKEN_SHARE)
			table_put(&awaited, (u64)waker->pid << 32 | waker->tid, true);
	}
	for (u32 id = 0; id < workload->threads->len; id++) {
		const struct thread_entry *thread = thread_get(threads, id);
		u64 key = (u64)thread->pid << 32 | thread->tid;

		if (load_of(workload, id)->is_idle && table_get(&awaited, key)) {
			load_of(workload, id)->is_idle = false;
			has_admitted = true;
		}
	}
	return has_admitted;
}

/* A thread is idle unless it runs or is held up, alone or in a pool, or others wait for it. */
void workload_mark_idle(struct workload *workload)
{
	double least_share;
	u64 all_ns = 0;

	array_for_each(const struct thread_load, load, workload->threads)
		all_ns += load->running_ns;
	least_share = least_running_share(workload, all_ns);
	array_for_each(struct thread_load, load, workload->threads)
		load->is_idle = load_is_slight(load, least_share) &&
				share_of(load->running_ns, all_ns) < RUNNING_OF_ALL;
	pools_admit(workload);
	contenders_admit(workload);
	for (u32 round = 0; round < WAKER_ROUNDS && wakers_admit(workload); round++)
		continue;
	stragglers_admit(workload);
	for (u32 id = 0; id < workload->threads->len; id++)
		thread_get(workload->table, id)->is_idle = load_of(workload, id)->is_idle;
}
