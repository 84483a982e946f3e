// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/teams.h"

/* Without stacks, so many samples in the kernel after a yield or a spin count as more of it. */
#define KERNEL_SAMPLES_OF_YIELD 24
#define MAX_OWED_SAMPLES 32
/* Each moment visits the threads in a team's lists, so they are kept short. */
#define MAX_PRIMARIES 64
#define MAX_RUNNING_WORKERS 4096

enum team_role {
	ROLE_NONE,
	ROLE_PRIMARY, /* it starts regions */
	ROLE_WORKER,
};

/* The threads of one process. */
struct team {
	/* Learned ahead. */
	bool has_stacks;      /* a stack has shown who starts regions */
	struct member *first; /* otherwise this one is taken to */
	struct table worker_clues;
	bool yields;

	u64 since_ns;
	u32 region; /* the latest that was seen */
	GQueue primaries;
	GQueue running_workers;
	u32 workers;
	u32 ready_workers;
	u32 busy_workers;
	u32 idle_workers; /* that are surely between regions */
	u32 waiters[2];	  /* workers at a barrier or idle, by whether they run */
	bool is_serial;
};

struct member {
	/* Learned ahead. */
	u32 thread;
	u32 tid;
	struct team *team; /* NULL until it is seen in OpenMP */
	bool forks;
	bool is_worker;

	bool exists;
	bool was_woken;
	u8 state;	   /* enum thread_state */
	u8 kernel_samples; /* since its last one elsewhere */
	u8 run_samples;	   /* since it got its CPU, up to 2 */
	struct sighting held;
	struct sighting wait; /* of its interval */
	u64 period_ns;
	s64 owed_ns; /* work that samples show and the count of running threads has not */

	/* As it is counted since @since_ns. */
	u64 since_ns;
	u32 region;
	u8 role;
	u8 activity;
	bool spins;
	GList link;
};

struct teams {
	const struct thread_table *threads;
	struct parallel_regions *regions;
	GPtrArray *members; /* by thread */
	GHashTable *by_process;
	struct spinners spinners;
};

static void team_free(void *pointer)
{
	table_deinit(&((struct team *)pointer)->worker_clues);
	g_free(pointer);
}

struct teams *teams_new(const struct thread_table *threads, struct parallel_regions *regions)
{
	struct teams *teams = g_new(struct teams, 1);

	*teams = (struct teams){ threads, regions, g_ptr_array_new_with_free_func(g_free),
				 g_hash_table_new_full(NULL, NULL, NULL, team_free) };
	return teams;
}

void teams_free(struct teams *teams)
{
	g_ptr_array_unref(teams->members);
	g_hash_table_unref(teams->by_process);
	g_free(teams);
}

struct spinners teams_spinners(const struct teams *teams)
{
	return teams->spinners;
}

static struct member *member_get(struct teams *teams, u32 thread)
{
	while (teams->members->len <= thread)
		g_ptr_array_add(teams->members, g_new0(struct member, 1));
	return teams->members->pdata[thread];
}

static void member_join(struct teams *teams, struct member *member, u32 thread)
{
	const struct thread_entry *entry = thread_get(teams->threads, thread);
	struct team *team =
		g_hash_table_lookup(teams->by_process, GUINT_TO_POINTER(entry->process));

	if (!team) {
		team = g_new0(struct team, 1);
		g_hash_table_insert(teams->by_process, GUINT_TO_POINTER(entry->process), team);
	}
	member->team = team;
	member->thread = thread;
	member->tid = entry->tid == entry->pid ? 0 : entry->tid;
	if (!team->first || member->tid < team->first->tid)
		team->first = member;
}

void teams_learn(struct teams *teams, u32 thread, const struct sighting *sighting)
{
	struct member *member = member_get(teams, thread);

	if (!member->team && sighting->evidence)
		member_join(teams, member, thread);
	if (!member->team)
		return;
	member->forks |= sighting->place == PLACE_INSIDE;
	member->is_worker |= sighting->place == PLACE_WORKER;
	member->team->yields |= sighting->evidence == EVIDENCE_YIELDING;
	member->team->has_stacks |= member->forks;
	if (member != member->team->first && sighting->clue && sighting->activity == ACTIVITY_WORK)
		table_put(&member->team->worker_clues, sighting->clue, true);
}

static enum team_role role_of(const struct member *member)
{
	const struct team *team = member->team;

	if (!team || !member->exists)
		return ROLE_NONE;
	if (member->is_worker)
		return ROLE_WORKER;
	if (team->has_stacks)
		return member->forks ? ROLE_PRIMARY : ROLE_NONE;
	return member == team->first ? ROLE_PRIMARY : ROLE_WORKER;
}

static bool is_blocked(const struct member *member)
{
	return member->state != STATE_RUNNING && member->state != STATE_READY;
}

static enum activity activity_now(const struct member *member)
{
	if (member->state == STATE_READY && member->was_woken)
		return ACTIVITY_WORK;
	if (member->wait.activity != ACTIVITY_UNSEEN)
		return member->wait.activity;
	if (member->state == STATE_BLOCKED && !activity_waits(member->held.activity))
		return ACTIVITY_BARRIER;
	return member->state == STATE_IO_WAIT ? ACTIVITY_WORK : member->held.activity;
}

static const struct sighting *sighting_now(const struct member *member)
{
	return member->wait.place ? &member->wait : &member->held;
}

static bool lacks_work(const struct member *member)
{
	return member->activity == ACTIVITY_BARRIER || member->activity == ACTIVITY_IDLE;
}

/* What the time of a thread that does not lack work counts as. */
static enum region_time time_kind(const struct member *member)
{
	if (member->activity == ACTIVITY_LOCK)
		return member->state == STATE_RUNNING ? TIME_LOCK_SPIN : TIME_LOCK_SLEEP;
	if (member->state != STATE_RUNNING)
		return is_blocked(member) ? TIME_BLOCKED : TIME_READY;
	return member->activity == ACTIVITY_OVERHEAD ? TIME_OVERHEAD : TIME_WORK;
}

static bool primary_is_inside(const struct team *team, const struct member *primary)
{
	if (team->has_stacks)
		return sighting_now(primary)->place == PLACE_INSIDE;
	if (team->busy_workers)
		return true;
	if (is_blocked(primary))
		return false;
	if (activity_waits(primary->activity) || primary->held.clue_is_body)
		return true;
	/* An idle worker that lacks a CPU may not have heard of the region yet. */
	return team->idle_workers <= team->ready_workers &&
	       table_get(&team->worker_clues, primary->held.clue);
}

static double *times_of(struct teams *teams, const struct member *member)
{
	const struct sighting *sighting = sighting_now(member);
	struct region_key key = { member->region, sighting->clue, member->thread,
				  member->role == ROLE_WORKER };

	if (!key.is_worker)
		key.region = member->team->has_stacks ? sighting->site : member->team->region;
	return parallel_regions_times(teams->regions, key);
}

static void primary_count(struct teams *teams, const struct team *team,
			  const struct member *primary, double span_ns)
{
	double *times = times_of(teams, primary);
	/* Each primary thread has workers of its own, but nothing shows which. */
	double shared_ns = span_ns / team->primaries.length;

	times[TIME_ELAPSED] += span_ns;
	times[TIME_WORKERS] += shared_ns * team->workers;
	times[TIME_IDLE] += shared_ns * team->idle_workers;
	times[TIME_STARVED] += shared_ns * team->ready_workers;
	/* Where wake-ups are not seen, only a team that is all asleep shows the want of a CPU. */
	if (primary->state == STATE_READY ||
	    (is_blocked(primary) && lacks_work(primary) && !team->busy_workers &&
	     !team->ready_workers && !team->waiters[true]))
		times[TIME_STARVED] += span_ns;
	times[TIME_SLEEP] += shared_ns * team->waiters[false];
	times[TIME_SPIN] += shared_ns * team->waiters[true];
	if (lacks_work(primary))
		times[primary->state == STATE_RUNNING ? TIME_SPIN : TIME_SLEEP] += span_ns;
	else
		times[time_kind(primary)] += span_ns;
}

static void team_advance(struct teams *teams, struct team *team, u64 time_ns)
{
	for (GList *at = team->primaries.head; at && time_ns > team->since_ns; at = at->next)
		if (primary_is_inside(team, at->data))
			primary_count(teams, team, at->data, (double)(time_ns - team->since_ns));
	team->since_ns = time_ns;
}

static void worker_count(struct teams *teams, struct member *worker, u64 span_ns)
{
	s64 most_ns = (s64)MIN(worker->period_ns, NS_PER_S) * MAX_OWED_SAMPLES;
	s64 owed_ns =
		(s64)MIN(span_ns, NS_PER_S) * (worker->spins - activity_waits(worker->activity));

	if (worker->state == STATE_RUNNING)
		worker->owed_ns = CLAMP(worker->owed_ns + owed_ns, -most_ns, most_ns);
	if (!lacks_work(worker))
		times_of(teams, worker)[time_kind(worker)] += (double)span_ns;
}

/*
 * Where regions are shorter than the time between two samples, each thread's last sample is from
 * another moment, and seldom would all workers seem to spin at once. So they do while the primary
 * thread is seen in serial code, and their work is counted a little later.
 */
static bool member_spins(const struct member *member)
{
	if (!member->exists || is_blocked(member))
		return false;
	if (member->role != ROLE_WORKER || member->run_samples < 2)
		return activity_waits(member->activity);
	return member->team->is_serial ||
	       (activity_waits(member->activity) && member->owed_ns <= 0);
}

/* Adds @member to all counts with a @step of 1, or takes it out with -1. */
static void counts_change(struct teams *teams, struct member *member, u32 step)
{
	bool runs = member->state == STATE_RUNNING;
	struct team *team = member->team;

	*(runs ? &teams->spinners.running : &teams->spinners.ready) += member->spins ? step : 0;
	if (member->role != ROLE_WORKER)
		return;
	team->workers += step;
	team->ready_workers += member->state == STATE_READY ? step : 0;
	team->idle_workers += member->activity == ACTIVITY_IDLE ? step : 0;
	*(lacks_work(member) ? &team->waiters[runs] : &team->busy_workers) += step;
}

static GQueue *list_of(struct member *member)
{
	if (member->role == ROLE_PRIMARY)
		return &member->team->primaries;
	return member->role && member->state == STATE_RUNNING ? &member->team->running_workers :
								NULL;
}

/* Counts the time of @member up to now. Its state may change until member_enter(). */
static void member_leave(struct teams *teams, struct member *member, u64 time_ns)
{
	if (member->team)
		team_advance(teams, member->team, time_ns);
	if (member->role == ROLE_WORKER && time_ns > member->since_ns)
		worker_count(teams, member, time_ns - member->since_ns);
	member->since_ns = time_ns;
	counts_change(teams, member, UINT32_MAX);
	if (member->link.data)
		g_queue_unlink(list_of(member), &member->link);
	member->link.data = NULL;
}

static void member_count(struct teams *teams, struct member *member)
{
	GQueue *list;

	member->role = role_of(member);
	member->activity = activity_now(member);
	member->spins = member_spins(member);
	member->region = member->team ? member->team->region : 0;
	counts_change(teams, member, 1);
	list = list_of(member);
	if (list &&
	    list->length < (member->role == ROLE_PRIMARY ? MAX_PRIMARIES : MAX_RUNNING_WORKERS)) {
		member->link.data = member;
		g_queue_push_tail_link(list, &member->link);
	}
}

static void serial_update(struct teams *teams, struct team *team, u64 time_ns)
{
	const struct member *primary = g_queue_peek_head(&team->primaries);
	bool is_serial = team->has_stacks && team->primaries.length == 1 &&
			 primary->state == STATE_RUNNING && primary->held.place == PLACE_OUTSIDE;

	if (is_serial == team->is_serial)
		return;
	team->is_serial = is_serial;
	for (guint left = team->running_workers.length; left--;) {
		struct member *worker = g_queue_peek_head(&team->running_workers);

		member_leave(teams, worker, time_ns);
		member_count(teams, worker);
	}
}

static void member_enter(struct teams *teams, struct member *member, u64 time_ns)
{
	member_count(teams, member);
	if (member->role == ROLE_PRIMARY)
		serial_update(teams, member->team, time_ns);
}

/* Without stacks, a thread that goes from waiting to work may have begun another region. */
static void region_follow(struct member *member, const struct sighting *sighting, bool resumes)
{
	struct team *team = member->team;

	if (!team)
		return;
	if (team->has_stacks)
		team->region = sighting->site ?: team->region;
	else if (sighting->clue_is_body)
		team->region = sighting->clue;
	else if (resumes)
		team->region = REGION_UNKNOWN;
}

void teams_begin_interval(struct teams *teams, u32 thread, u64 time_ns, enum thread_state state,
			  const struct sighting *sighting)
{
	struct member *member = member_get(teams, thread);
	bool wakes = is_blocked(member) && (state == STATE_RUNNING || state == STATE_READY);

	member_leave(teams, member, time_ns);
	region_follow(member, sighting, wakes);
	if (state != member->state) {
		member->was_woken = wakes;
		member->run_samples = 0;
	}
	member->exists = true;
	member->state = state;
	member->wait = *sighting;
	member_enter(teams, member, time_ns);
}

void teams_end_interval(struct teams *teams, u32 thread, u64 time_ns)
{
	struct member *member = member_get(teams, thread);

	member_leave(teams, member, time_ns);
	member->exists = false;
	member_enter(teams, member, time_ns);
}

/* Decides what a sample without callers has left open, by the one before. */
static enum activity activity_settle(struct member *member, enum activity seen)
{
	bool was_waiting = activity_waits(member->held.activity);

	member->kernel_samples =
		seen == ACTIVITY_KERNEL ? MIN(member->kernel_samples + 1, UINT8_MAX) : 0;
	if (seen <= ACTIVITY_IDLE)
		return seen;
	if (!member->team->yields || member->kernel_samples > KERNEL_SAMPLES_OF_YIELD)
		return ACTIVITY_WORK;
	if (was_waiting)
		return member->held.activity;
	return seen == ACTIVITY_YIELD ? ACTIVITY_BARRIER : ACTIVITY_WORK;
}

bool teams_add_sample(struct teams *teams, u32 thread, u64 time_ns, u64 weight_ns,
		      const struct sighting *sighting)
{
	struct member *member = member_get(teams, thread);
	struct sighting seen = *sighting, before = member->held;

	if (!member->team)
		return false;
	member_leave(teams, member, time_ns);
	seen.activity = activity_settle(member, seen.activity);
	if (!seen.place) {
		seen.place = before.place;
		seen.site = before.site;
	}
	if (!member->team->has_stacks && (!seen.clue || activity_waits(seen.activity))) {
		seen.clue = before.clue;
		seen.clue_is_body = before.clue_is_body;
	}
	region_follow(member, sighting, lacks_work(member) && !activity_waits(seen.activity));
	member->held = seen;
	member->period_ns = weight_ns;
	member->run_samples += member->run_samples < 2;
	member_enter(teams, member, time_ns);
	if (!activity_waits(seen.activity) &&
	    (member->role == ROLE_WORKER ||
	     (member->role && primary_is_inside(member->team, member))))
		times_of(teams, member)[TIME_SAMPLED] += (double)weight_ns;
	parallel_regions_add_sample(teams->regions, &seen, &before, weight_ns,
				    member->team->has_stacks);
	return activity_waits(seen.activity);
}
