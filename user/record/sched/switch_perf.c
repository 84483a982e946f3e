// SPDX-License-Identifier: GPL-2.0-only
/* Context switches without the module. Each part has its own rings: stacks cannot crowd out times.
 */
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "linux/locked_memory.h"
#include "perf/stack.h"
#include "record/perf_events/forwarder.h"
#include "record/sched/perf_wakes.h"
#include "record/sched/switches.h"
#include "record/source/ring_fit.h"

#define RING_SIZE (4 * MIB)
/* These leave most of the memory that a user can lock to the samples. */
#define USER_RING_SIZE (256 * KIB)
#define USER_STACK_RING_SIZE MIB
#define LOCKED_DIVISOR 4
#define LEAST_RING_SIZE (16 * KIB)
#define CHAINS_SIZE 1024
#define WAKE_DIVISOR 8

enum part {
	PART_SWITCHES,
	PART_STACKS,
	/* One for each enum wake_event, of the whole system, since anybody may wake a target. */
	PART_WAKES,
	PART_COUNT = PART_WAKES + WAKES_TIDS + 1,
};

/* Totals of the records that one ring dropped. */
struct ring_losses {
	u64 announced;
	_Atomic u64 at_pause;
	u64 counted;
};

struct perf_feed {
	struct switch_feed feed;
	const struct target *target;
	GPtrArray *cpu_events[PART_COUNT]; /* each empty or by CPU; the rings are in this order */
	struct perf_cpu_event **ring_events;
	struct ring_losses *losses;
	struct perf_stack *decoder;
	bool has_user_stacks;
	struct perf_wakes wakes;
	bool starts_at_exec;
	bool is_enabled;
};

struct perf_stack_sample {
	struct perf_event_header header;
	u64 ip;
	struct perf_ids ids;
	u64 fields[];
};

static struct switch_record feed_fetch(struct switch_feed *feed, u32 ring, u64 position)
{
	struct perf_ring *buffer = &((struct perf_feed *)feed)->ring_events[ring]->ring;
	const struct perf_event_header *header = perf_ring_at(buffer, position);

	return (struct switch_record){ header, header->size, perf_ids_of(header)->time_ns };
}

static void stack_take(struct perf_feed *self, const struct perf_stack_sample *record,
		       struct switch_event *event)
{
	static const u8 argument_numbers[] = {
		[REGISTERS_X86_64] = 5, [REGISTERS_I386] = 3, [REGISTERS_ARM] = 0
	};
	struct sample_stack *stack = &self->decoder->stack;

	event->type = SWITCH_STACK;
	event->sample.ip = record->ip;
	event->sample.mode = MODE_KERNEL;
	perf_stack_decode(self->decoder, record->fields, &event->sample);
	if (stack->register_count)
		event->argument = stack->registers[argument_numbers[stack->register_set]];
	if (!self->has_user_stacks)
		stack->register_count = stack->register_set = 0;
}

static bool birth_take(const struct perf_feed *self, const struct perf_task *record,
		       struct switch_event *event)
{
	event->type = SWITCH_NEW;
	event->sample.pid = record->pid;
	event->sample.tid = record->tid;
	return self->target->follows_children || record->pid == record->parent_pid;
}

static bool event_decode(struct perf_feed *self, const struct perf_cpu_event *cpu_event,
			 const struct perf_event_header *header, struct switch_event *event)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		if (cpu_event->attr.type == PERF_TYPE_TRACEPOINT)
			return perf_wakes_decode(&self->wakes, cpu_event->attr.config,
						 ((const struct perf_stack_sample *)header)->fields,
						 event);
		if (event->sample.tid)
			stack_take(self, (const void *)header, event);
		return event->sample.tid;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->type = header->misc & PERF_RECORD_MISC_SWITCH_OUT ? SWITCH_OUT : SWITCH_IN;
		event->sample.event = header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ?
					      STATE_READY :
					      STATE_BLOCKED;
		return true;
	case PERF_RECORD_FORK:
		return birth_take(self, (const void *)header, event);
	case PERF_RECORD_EXIT:
		event->type = SWITCH_EXIT;
		return true;
	case PERF_RECORD_COMM:
		event->type = SWITCH_EXEC;
		return header->misc & PERF_RECORD_MISC_COMM_EXEC;
	default:
		return false;
	}
}

static void losses_count(struct ring_losses *losses, struct thread_states *states)
{
	u64 total = MAX(losses->announced, losses->at_pause);

	thread_states_count_lost(states, total - losses->counted);
	losses->counted = total;
}

static void feed_count_lost(struct switch_feed *feed, struct thread_states *states)
{
	for (u32 ring = 0; ring < feed->rings->len; ring++)
		losses_count(&((struct perf_feed *)feed)->losses[ring], states);
}

static void feed_take(struct switch_feed *feed, u32 ring, const void *record,
		      struct thread_states *states)
{
	struct perf_feed *self = (struct perf_feed *)feed;
	struct perf_cpu_event *cpu_event = self->ring_events[ring];
	const struct perf_event_header *header = record;
	const struct perf_ids *ids = perf_ids_of(header);
	struct switch_event event = {
		.sample = { .time_ns = ids->time_ns, .cpu = (u16)cpu_event->cpu },
	};

	/* A task at the very end of its exit has no IDs any more. */
	if (ids->tid != UINT32_MAX) {
		event.sample.pid = ids->pid;
		event.sample.tid = ids->tid;
	}
	/* A lost stack shows in its wait. */
	if (header->type == PERF_RECORD_LOST && !cpu_event->attr.sample_regs_user) {
		self->losses[ring].announced += ((const struct perf_lost *)header)->count;
		losses_count(&self->losses[ring], states);
		/* The merge cannot see that a thread's own ring was full. */
		if (cpu_event->channel)
			thread_states_lose(states, 0, ids->time_ns, LOSS_RING_FULL);
	} else if (!perf_cpu_event_strays(cpu_event, ids->pid, ids->time_ns) &&
		   !perf_cpu_event_repeats(cpu_event, ids->tid, ids->id, ids->time_ns) &&
		   event_decode(self, cpu_event, header, &event)) {
		thread_states_take(states, &event);
	}
}

static void feed_await(struct switch_feed *feed, u64 time_ns)
{
	struct perf_feed *self = (struct perf_feed *)feed;

	if (!self->target->forwarder)
		return;
	forwarder_await(self->target->forwarder, time_ns);
	for (u32 ring = 0; ring < feed->rings->len; ring++)
		perf_cpu_event_refresh(self->ring_events[ring]);
}

static void feed_close(struct switch_feed *feed)
{
	struct perf_feed *self = (struct perf_feed *)feed;

	for (enum part part = 0; part < PART_COUNT; part++)
		g_ptr_array_unref(self->cpu_events[part]);
	g_array_unref(feed->rings);
	g_free(self->ring_events);
	g_free(self->losses);
	g_free(self->decoder);
	perf_wakes_deinit(&self->wakes);
	g_free(self);
}

static bool feed_enable(struct switch_feed *feed, bool enable, GError **error)
{
	struct perf_feed *self = (struct perf_feed *)feed;
	enum part first = self->starts_at_exec ? PART_WAKES : 0;

	self->is_enabled = enable;
	self->starts_at_exec = false;
	for (enum part part = PART_COUNT; part-- > first;)
		if (!perf_cpu_events_enable(self->cpu_events[part], enable, error))
			return false;
	for (u32 ring = 0; !enable && ring < feed->rings->len; ring++)
		if (!self->ring_events[ring]->attr.sample_regs_user)
			self->losses[ring].at_pause =
				perf_cpu_event_count(self->ring_events[ring]).lost;
	return true;
}

static bool feed_add_command(struct switch_feed *feed, u32 pid, GError **error)
{
	struct perf_feed *self = (struct perf_feed *)feed;

	return perf_cpu_events_move(self->cpu_events[PART_SWITCHES], pid, self->is_enabled,
				    error) &&
	       perf_cpu_events_move(self->cpu_events[PART_STACKS], pid, self->is_enabled, error);
}

static bool feed_rejoin(struct switch_feed *feed, const struct cpu_list *cpus, GError **error)
{
	const struct target everybody = { .scope = SCOPE_SYSTEM };
	struct perf_feed *self = (struct perf_feed *)feed;

	for (enum part part = 0; part < PART_COUNT; part++)
		if (!perf_cpu_events_rejoin(self->cpu_events[part],
					    part >= PART_WAKES ? &everybody : self->target, cpus,
					    error))
			return false;
	return true;
}

static const struct switch_feed_ops feed_ops = {
	.fetch = feed_fetch,
	.take = feed_take,
	.close = feed_close,
	.await = feed_await,
	.count_lost = feed_count_lost,
	.enable = feed_enable,
	.add_command = feed_add_command,
	.rejoin = feed_rejoin,
};

static struct perf_event_attr attr_make(const struct target *target, u32 type, u64 config)
{
	struct perf_event_attr attr = perf_attr_for(target);

	attr.type = type;
	attr.config = config;
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
	attr.sample_id_all = 1;
	return attr;
}

/* On every CPU, whichever are sampled. */
static bool part_open(struct perf_feed *self, enum part part, struct perf_event_attr attr,
		      const char *filter, const struct target *target, u64 size, GError **error)
{
	u64 least_size = MAX((u64)1 << g_bit_storage(2 * attr.sample_stack_user), LEAST_RING_SIZE);
	GPtrArray *cpu_events = self->cpu_events[part];

	perf_attr_count_lost(&attr, target, (u32)sched_getcpu());
	attr.enable_on_exec = self->starts_at_exec && part < PART_WAKES;
	if (!perf_cpu_events_add_everywhere(cpu_events, &attr, error))
		return false;
	pointers_for_each(struct perf_cpu_event, cpu_event, cpu_events)
		cpu_event->filter = filter;
	if (!perf_cpu_events_map(cpu_events, target, &size, least_size, WAKE_DIVISOR, error) ||
	    !perf_cpu_events_attach(cpu_events, target, error))
		return false;
	self->feed.ring_size = MAX(self->feed.ring_size, size);
	pointers_for_each(struct perf_cpu_event, cpu_event, cpu_events) {
		struct switch_ring ring = {
			.fd = cpu_event->ring_fd,
			.cpu = cpu_event->cpu,
			.head = &cpu_event->ring.control->data_head,
			.tail = &cpu_event->ring.control->data_tail,
			.size = size,
			.has_switches = part == PART_SWITCHES,
		};
		guint count = g_array_append_val(self->feed.rings, ring)->len;

		self->ring_events = g_renew(struct perf_cpu_event *, self->ring_events, count);
		self->ring_events[count - 1] = cpu_event;
	}
	return true;
}

static bool is_permitted(const struct perf_event_attr *attr, const struct target *target)
{
	int errnum = perf_attr_try(attr, target, (u32)sched_getcpu());

	return errnum != EACCES && errnum != EPERM;
}

static u64 small_ring_size(const struct source_request *request)
{
	struct perf_event_attr in_kernel = perf_attr_dummy(request->target);
	u64 share;

	if (request->settings->buffer_size)
		return source_ring_size(request, 0);
	if (request->target->forwarder)
		return RING_SIZE;
	in_kernel.exclude_kernel = 0;
	/* The stacks have a share of their own, if there are any. */
	share = locked_ring_share(LOCKED_DIVISOR *
				  (is_permitted(&in_kernel, request->target) ? 2 : 1));
	return MIN(geteuid() ? USER_RING_SIZE : RING_SIZE, share);
}

static bool switches_attach(struct perf_feed *self, const struct source_request *request,
			    GError **error)
{
	struct perf_event_attr attr =
		attr_make(self->target, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.context_switch = attr.task = attr.comm = attr.comm_exec = 1;
	return part_open(self, PART_SWITCHES, attr, NULL, self->target, small_ring_size(request),
			 error);
}

static bool stacks_attach(struct perf_feed *self, const struct source_request *request,
			  GError **error)
{
	const struct record_settings *settings = request->settings;
	struct perf_event_attr attr =
		attr_make(self->target, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	/* Without call stacks, the kernel's chain and the registers still tell the kind of wait. */
	enum call_graph call_graph = settings->call_graph ?: CALL_GRAPH_FP;
	u32 stack_size = settings->stack_size;
	u64 size, room;

	perf_stack_request(&attr, call_graph, stack_size);
	attr.exclude_callchain_user |= !settings->call_graph;
	if (!is_permitted(&attr, self->target)) {
		self->feed.blind_spots |= SWITCHES_NO_PERMISSION;
		return true;
	}
	size = source_ring_size(request, attr.sample_stack_user + CHAINS_SIZE);
	if (geteuid() && !settings->buffer_size)
		size = MIN(size, USER_STACK_RING_SIZE);
	room = self->target->forwarder ? forwarder_ring_size(self->target->forwarder) / 2 :
					 locked_ring_share(LOCKED_DIVISOR);
	if (room < size && (self->target->forwarder || !settings->buffer_size)) {
		stack_size = ring_fit_stack(settings, room);
		size = self->target->forwarder ? size : room;
		perf_stack_request(&attr, call_graph, stack_size);
	}
	if (stack_size != settings->stack_size) {
		g_autofree char *advice = locked_memory_advice(0);

		notice(request->notices,
		       "for want of locked memory, the stacks of waits stop at %u KiB; %s",
		       stack_size / (u32)KIB, advice);
	}
	self->has_user_stacks = settings->call_graph;
	self->decoder = perf_stack_new(call_graph, stack_size);
	return part_open(self, PART_STACKS, attr, NULL, self->target, size, error);
}

static bool wakes_attach(struct perf_feed *self, const struct source_request *request,
			 GError **error)
{
	const struct target everybody = { .scope = SCOPE_SYSTEM };
	u32 *blind_spots = &self->feed.blind_spots;
	u64 size = small_ring_size(request);
	enum wake_event last;

	*blind_spots = *blind_spots ?: perf_wakes_init(&self->wakes);
	last = self->wakes.local_tids ? WAKES_TIDS : WAKES_BY_INTERRUPTS;
	for (enum wake_event event = 0; event <= last && !*blind_spots; event++) {
		struct perf_event_attr attr = attr_make(&everybody, PERF_TYPE_TRACEPOINT, 0);
		const char *filter = perf_wakes_request(&self->wakes, event, &attr);

		if (!event && !is_permitted(&attr, &everybody))
			*blind_spots = SWITCHES_NO_TRACE_PERMISSION;
		else if (!part_open(self, PART_WAKES + event, attr, filter, &everybody, size,
				    error))
			return false;
	}
	return true;
}

struct switch_feed *perf_switch_feed_open(const struct source_request *request, GError **error)
{
	struct perf_feed *self = g_new0(struct perf_feed, 1);

	self->feed.ops = &feed_ops;
	self->feed.rings = g_array_new(FALSE, FALSE, sizeof(struct switch_ring));
	self->target = request->target;
	self->starts_at_exec =
		self->target->scope == SCOPE_COMMAND && !request->settings->start_paused;
	for (enum part part = 0; part < PART_COUNT; part++)
		self->cpu_events[part] = perf_cpu_events_new();
	if (switches_attach(self, request, error) && stacks_attach(self, request, error) &&
	    wakes_attach(self, request, error)) {
		self->losses = g_new0(struct ring_losses, self->feed.rings->len);
		return &self->feed;
	}
	feed_close(&self->feed);
	return NULL;
}
