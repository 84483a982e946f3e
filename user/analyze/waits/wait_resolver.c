// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/function_match.h"
#include "analyze/waits/wait_resolver.h"

/* How many functions above the system call may tell what a futex is used for. */
#define FUTEX_USE_DEPTH 4

/* What a location says about a wait: an enum wait_kind in the low bits, and these flags. */
enum clue {
	CLUE_KIND = 0xf,
	CLUE_KNOWN = 1 << 4,
	CLUE_KERNEL = 1 << 5,
	CLUE_SCHEDULER = 1 << 6,
	CLUE_FUTEX = 1 << 7,	/* the system call's first argument is a futex's address */
	CLUE_POLL = 1 << 8,	/* a poll, which is a sleep if its first argument is 0 */
	CLUE_IO_URING = 1 << 9, /* the kernel counts it as I/O, whatever was submitted */
	CLUE_MUTEX = 1 << 10,	/* the thread has work, and needs the lock for it */
	CLUE_PARKED = 1 << 11,	/* the thread may be waiting for a lock, or for work */
};

static const struct name_rule kernel_rules[] = {
	{ CLUE_SCHEDULER, "schedule __schedule" },
	{ CLUE_PARKED, "futex_*multiple*" },
	{ CLUE_FUTEX, "futex_wait*" },
	{ CLUE_FUTEX | CLUE_MUTEX, "futex_lock_pi" },
	{ CLUE_PARKED, "*futex* *semtimedop" },
	{ CLUE_POLL, "do_select do_sys_poll" },
	{ CLUE_IO_URING, "io_cqring_wait* *_sys_io_uring_enter" },
	{},
};

static const struct name_rule user_rules[] = {
	/* Python builds its queues and events on its lock, so that counts as parked. */
	{ CLUE_PARKED, "*[Cc]ond[_Vvi]* *sem_* PyThread_acquire_lock*" },
	{ CLUE_MUTEX, "*[Mm]utex* *Lock* *[!BbCc]lock* lock*" }, /* neither block nor clock */
	{ CLUE_PARKED, "*[Pp]ark* *join* *barrier*" },
	{},
};

static const char *const kind_frame_names[] = {
	[WAIT_NONE] = "[running]",
	[WAIT_LOCK] = "[waiting for a lock]",
	[WAIT_IO] = "[waiting for I/O]",
	[WAIT_SLEEP] = "[sleeping]",
	[WAIT_CPU] = "[waiting for a CPU]",
	[WAIT_OTHER] = "[waiting]",
	[WAIT_EVENT] = "[waiting for an event]",
};

static const char short_frame_name[] = "[short waits]";

void wait_resolver_deinit(struct wait_resolver *resolver)
{
	waker_finder_deinit(&resolver->wakers);
	table_deinit(&resolver->clues);
}

static u32 clue_learn(const struct location *location)
{
	const char *function = location->function;

	if (location->kind == LOCATION_KERNEL)
		return CLUE_KERNEL | wait_kind_of_function(function) |
		       name_rules_apply(kernel_rules, function);
	return wait_kind_of_wrapper(function) | name_rules_apply(user_rules, function);
}

static u32 clue_at(struct wait_resolver *resolver, const struct resolved_sample *resolved,
		   u32 depth)
{
	u32 location = resolved->stack.locations[depth];
	u32 clue = (u32)table_get(&resolver->clues, location);

	if (!clue) {
		clue = CLUE_KNOWN | clue_learn(resolver_location(resolver->data->resolver, location,
								 DETAIL_FUNCTION));
		table_put(&resolver->clues, location, clue);
	}
	return clue;
}

/* The kernel's locations at the leaf of a stack. */
struct kernel_stack {
	enum wait_kind kind;
	u32 clues; /* of all its functions */
	u32 depth;
	u32 scheduler_depth;
};

/* The innermost function that names a kind decides, so a lock inside a read counts as a lock. */
static struct kernel_stack kernel_stack_read(struct wait_resolver *resolver,
					     const struct resolved_sample *resolved)
{
	struct kernel_stack kernel = {};

	for (; kernel.depth < resolved->stack.depth; kernel.depth++) {
		u32 clue = clue_at(resolver, resolved, kernel.depth);

		if (!(clue & CLUE_KERNEL))
			break;
		if (clue & CLUE_SCHEDULER)
			kernel.scheduler_depth = kernel.depth + 1;
		kernel.kind = kernel.kind ?: clue & CLUE_KIND;
		kernel.clues |= clue;
	}
	return kernel;
}

/* What the thread blocked for, also if it has been woken since. */
static enum wait_kind kind_find(struct wait_resolver *resolver,
				const struct resolved_sample *resolved,
				const struct kernel_stack *kernel)
{
	const struct record_sched_interval *interval = resolved->interval;
	enum wait_kind kind =
		interval->kind && interval->kind < WAIT_KIND_COUNT ? interval->kind : kernel->kind;
	enum wait_kind called = kernel->depth < resolved->stack.depth ?
					clue_at(resolver, resolved, kernel->depth) & CLUE_KIND :
					0;

	if (sched_interval_state(interval) == STATE_IO_WAIT && !(kernel->clues & CLUE_IO_URING))
		return WAIT_IO;
	if (kind == WAIT_EVENT && resolved->wait.waker == WAKER_DISK)
		return WAIT_IO;
	if (kind == WAIT_EVENT && kernel->clues & CLUE_POLL && !interval->argument)
		return WAIT_SLEEP;
	/* The first release recorded a wait for an event as I/O, if it read it from /proc. */
	if (interval->kind == WAIT_IO && called == WAIT_EVENT)
		return WAIT_EVENT;
	return kind ?: called ?: WAIT_OTHER;
}

/* Whether a wait is for a real lock. For a futex or a semaphore, only the callers can tell. */
static bool lock_is_contended(struct wait_resolver *resolver,
			      const struct resolved_sample *resolved,
			      const struct kernel_stack *kernel)
{
	if (kernel->clues & CLUE_MUTEX ||
	    (kernel->kind == WAIT_LOCK && !(kernel->clues & (CLUE_FUTEX | CLUE_PARKED))))
		return true;
	for (u32 i = kernel->depth; i < MIN(resolved->stack.depth, kernel->depth + FUTEX_USE_DEPTH);
	     i++) {
		u32 clue = clue_at(resolver, resolved, i);

		if (clue & (CLUE_MUTEX | CLUE_PARKED))
			return clue & CLUE_MUTEX;
	}
	return false;
}

static void wait_classify(struct wait_resolver *resolver, struct resolved_sample *resolved)
{
	const struct record_sched_interval *interval = resolved->interval;
	struct kernel_stack kernel = kernel_stack_read(resolver, resolved);
	struct wait_details *wait = &resolved->wait;

	wait->waker = waker_find(&resolver->wakers, resolved);
	wait->kind = kind_find(resolver, resolved, &kernel);
	wait->waker = waker_infer(wait->waker, wait->kind);
	wait->hidden_count = kernel.scheduler_depth;
	if (sched_interval_state(interval) == STATE_READY) {
		wait->kind = WAIT_CPU;
		if (kernel.depth < resolved->stack.depth)
			wait->hidden_count = kernel.depth;
		return;
	}
	wait->is_held_up =
		wait->kind == WAIT_IO ||
		(wait->kind == WAIT_LOCK && lock_is_contended(resolver, resolved, &kernel));
	if ((interval->kind == WAIT_LOCK || kernel.clues & CLUE_FUTEX) &&
	    interval->argument != INTERVAL_ARGUMENT_WITHHELD)
		wait->lock_addr = interval->argument;
}

/* Resolves a stack that was read from /proc, which gives few of the registers. */
static struct call_stack proc_stack_resolve(struct resolver *resolver,
					    const struct resolved_sample *resolved)
{
	struct sample sample = *resolved->sample;
	struct sample_stack from_proc;
	struct call_stack stack;

	if (sample.stack) {
		from_proc = *sample.stack;
		from_proc.is_from_proc = true;
		sample.stack = &from_proc;
	}
	stack = resolver_stack(resolver, &sample, &resolved->context);
	/* /proc gives no frame pointer, so a stack of one frame counts as cut. */
	if (stack.depth == 1 && !stack_end_is_early(stack.end))
		stack.end = STACK_END_FROM_PROC;
	return stack;
}

struct call_stack wait_stack_resolve(struct dataset *data, const struct resolved_sample *resolved)
{
	struct call_stack stack = { .end = STACK_END_NOT_RECORDED };

	if (!resolved->sample->ip)
		return stack;
	if (resolved->interval->flags & INTERVAL_FROM_PROC)
		stack = proc_stack_resolve(data->resolver, resolved);
	else
		stack = resolver_stack(data->resolver, resolved->sample, &resolved->context);
	if (summary_capture(&data->summary, resolved->capture)->setup.call_graph == CALL_GRAPH_NONE)
		stack.end = STACK_END_NOT_RECORDED;
	return stack;
}

void wait_resolve(struct wait_resolver *resolver, struct resolved_sample *resolved,
		  u32 *pseudo_frames)
{
	bool is_short = resolved->interval->flags & INTERVAL_SHORT;
	struct wait_details *wait = &resolved->wait;
	struct dataset *data = resolver->data;

	*wait = (struct wait_details){ WAIT_NONE, .waker = WAKER_UNKNOWN };
	resolved->stack = wait_stack_resolve(data, resolved);
	if (sched_interval_state(resolved->interval) != STATE_RUNNING)
		wait_classify(resolver, resolved);
	pseudo_frames[wait->pseudo_count++] = frames_add_pseudo(
		&data->frames, is_short ? short_frame_name : kind_frame_names[wait->kind]);
	if (wait->waker)
		pseudo_frames[wait->pseudo_count++] = frames_add_pseudo(
			&data->frames, waker_get(&data->threads, wait->waker)->frame_name);
}
