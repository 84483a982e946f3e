// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <sched.h>
#include <unistd.h>

#include "linux/locked_memory.h"
#include "perf/stack.h"
#include "record/perf_events/cpu_event.h"
#include "record/perf_events/forwarder.h"
#include "record/perf_events/pid_filter.h"
#include "record/perf_events/ring_fit.h"
#include "record/sched/perf_wakes.h"
#include "record/sched/switch_perf.h"
#include "record/sched/switches.h"

#define RING_SIZE (4 * MIB)
/* These leave most of the memory that a user can lock to the samples. */
#define USER_RING_SIZE (256 * KIB)
#define USER_STACK_RING_SIZE MIB
#define LOCKED_DIVISOR 4
#define LEAST_RING_SIZE (16 * KIB)
#define CHAINS_SIZE 1024
#define WAKE_DIVISOR 8

/* Each has rings of its own, so that stacks cannot crowd out times. */
enum event_role {
	ROLE_SWITCHES,
	ROLE_STACKS,
	/* One for each enum wake_event, of the whole system, since anybody may wake a target. */
	ROLE_WAKES,
	ROLE_COUNT = ROLE_WAKES + WAKES_TIDS + 1,
};

struct ring_state {
	struct cpu_event *event;
	struct pid_filter_view view;

	/* Records that the ring dropped: by its LOST records, by the last pause, and passed on. */
	u64 announced;
	_Atomic u64 at_pause;
	u64 counted;
};

struct perf_reader {
	struct switch_reader reader;
	const struct target *target;
	GPtrArray *events[ROLE_COUNT]; /* each empty or by CPU; the rings are in this order */
	struct ring_state *rings;
	struct perf_stack *decoder;
	bool has_user_stacks;
	struct perf_wakes wakes;
	bool starts_at_exec;
	bool is_enabled;
};

static struct switch_record reader_fetch(struct switch_reader *reader, u32 ring, u64 position)
{
	struct perf_ring *buffer = &((struct perf_reader *)reader)->rings[ring].event->ring;
	const struct perf_event_header *header = perf_ring_at(buffer, position);

	return (struct switch_record){ header, header->size, perf_own_ids(header, 0)->time_ns };
}

static void stack_take(struct perf_reader *self, const struct perf_sample *record,
		       struct switch_event *event)
{
	static const u8 argument_numbers[] = {
		[REGISTERS_X86_64] = 5, [REGISTERS_I386] = 3, [REGISTERS_ARM] = 0
	};
	struct sample_stack *stack = &self->decoder->stack;

	event->type = SWITCH_STACK;
	event->sample.ip = record->ip;
	event->sample.mode = MODE_KERNEL;
	perf_stack_decode(self->decoder, record->rest, &event->sample);
	if (stack->register_count)
		event->argument = stack->registers[argument_numbers[stack->register_set]];
	if (!self->has_user_stacks)
		stack->register_count = stack->register_set = 0;
}

static bool task_decode(const struct perf_reader *self, const struct perf_event_header *header,
			struct switch_event *event)
{
	struct record record = perf_sideband_parse(perf_record_of(header), 0).record;

	event->type = record.type == RECORD_EXIT ? SWITCH_EXIT : SWITCH_EXEC;
	if (record.type != RECORD_FORK)
		return record.type == RECORD_EXIT || record.type == RECORD_EXEC;
	event->type = SWITCH_NEW;
	event->sample.pid = record.task.pid;
	event->sample.tid = record.task.tid;
	return self->target->follows_children || record.task.pid == record.task.parent_pid;
}

static bool event_decode(struct perf_reader *self, const struct cpu_event *cpu_event,
			 const struct perf_event_header *header, struct switch_event *event)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		if (cpu_event->attr.type == PERF_TYPE_TRACEPOINT)
			return perf_wakes_decode(&self->wakes, cpu_event->attr.config,
						 ((const struct perf_sample *)header)->rest, event);
		if (event->sample.tid)
			stack_take(self, (const void *)header, event);
		return event->sample.tid;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->sample.event = perf_switch_state(header->misc);
		event->type = event->sample.event == STATE_RUNNING ? SWITCH_IN : SWITCH_OUT;
		return true;
	default:
		return task_decode(self, header, event);
	}
}

static void losses_count(struct ring_state *ring, struct thread_states *states)
{
	u64 total = MAX(ring->announced, ring->at_pause);

	thread_states_count_lost(states, total - ring->counted);
	ring->counted = total;
}

static void reader_count_lost(struct switch_reader *reader, struct thread_states *states)
{
	for (u32 ring = 0; ring < reader->rings->len; ring++)
		losses_count(&((struct perf_reader *)reader)->rings[ring], states);
}

static void reader_take(struct switch_reader *reader, u32 ring, const void *record,
			struct thread_states *states)
{
	struct perf_reader *self = (struct perf_reader *)reader;
	struct cpu_event *cpu_event = self->rings[ring].event;
	const struct perf_event_header *header = record;
	const struct perf_ids *ids = perf_own_ids(header, 0);
	struct switch_event event = {
		.sample = { .time_ns = ids->time_ns, .cpu = (u16)cpu_event->cpu },
	};

	/* A task at the very end of its exit has no IDs any more. */
	if (ids->tid != UINT32_MAX) {
		event.sample.pid = ids->pid;
		event.sample.tid = ids->tid;
	}
	/* Lost stacks are not counted here: each shows as a flag on its wait. */
	if (header->type == PERF_RECORD_LOST && !cpu_event->attr.sample_regs_user) {
		self->rings[ring].announced +=
			perf_sideband_parse(perf_record_of(header), 0).record.loss.count;
		losses_count(&self->rings[ring], states);
		/* The merge cannot see that a thread's own ring was full. */
		if (cpu_event->forwarded.event)
			thread_states_lose(states, 0, ids->time_ns, LOSS_RING_FULL);
	} else if (!pid_filter_rejects(&self->rings[ring].view, ids->pid, ids->time_ns) &&
		   !cpu_event_repeats(cpu_event, ids->tid, ids->id, ids->time_ns) &&
		   event_decode(self, cpu_event, header, &event)) {
		thread_states_take(states, &event);
	}
}

static void reader_await(struct switch_reader *reader, u64 time_ns)
{
	struct perf_reader *self = (struct perf_reader *)reader;

	if (!self->target->forwarder)
		return;
	forwarder_await(self->target->forwarder, time_ns);
	for (u32 ring = 0; ring < reader->rings->len; ring++)
		cpu_event_refresh(self->rings[ring].event);
}

static void reader_close(struct switch_reader *reader)
{
	struct perf_reader *self = (struct perf_reader *)reader;

	for (enum event_role role = 0; role < ROLE_COUNT; role++)
		g_ptr_array_unref(self->events[role]);
	g_array_unref(reader->rings);
	g_free(self->rings);
	g_free(self->decoder);
	perf_wakes_deinit(&self->wakes);
	g_free(self);
}

static bool reader_enable(struct switch_reader *reader, bool enable, GError **error)
{
	struct perf_reader *self = (struct perf_reader *)reader;
	enum event_role first = self->starts_at_exec ? ROLE_WAKES : 0;

	self->is_enabled = enable;
	self->starts_at_exec = false;
	for (enum event_role role = ROLE_COUNT; role-- > first;)
		if (!cpu_events_enable(self->events[role], enable, error))
			return false;
	for (u32 ring = 0; !enable && ring < reader->rings->len; ring++)
		if (!self->rings[ring].event->attr.sample_regs_user)
			self->rings[ring].at_pause = cpu_event_count(self->rings[ring].event).lost;
	return true;
}

static bool reader_add_command(struct switch_reader *reader, u32 pid, GError **error)
{
	struct perf_reader *self = (struct perf_reader *)reader;

	return cpu_events_move(self->events[ROLE_SWITCHES], pid, self->is_enabled, error) &&
	       cpu_events_move(self->events[ROLE_STACKS], pid, self->is_enabled, error);
}

static bool reader_rejoin(struct switch_reader *reader, const struct cpu_list *cpus, GError **error)
{
	struct perf_reader *self = (struct perf_reader *)reader;

	for (enum event_role role = 0; role < ROLE_COUNT; role++)
		if (!cpu_events_rejoin(self->events[role],
				       role >= ROLE_WAKES ? &everybody : self->target, cpus, error))
			return false;
	return true;
}

static const struct switch_reader_ops reader_ops = {
	.fetch = reader_fetch,
	.take = reader_take,
	.close = reader_close,
	.await = reader_await,
	.count_lost = reader_count_lost,
	.enable = reader_enable,
	.add_command = reader_add_command,
	.rejoin = reader_rejoin,
};

static struct perf_event_attr attr_make(const struct target *target, u32 type, u64 config)
{
	struct perf_event_attr attr = perf_attr_for(target);

	attr.type = type;
	attr.config = config;
	attr.sample_period = 1;
	attr.sample_type = PERF_OWN_FIELDS;
	attr.sample_id_all = 1;
	return attr;
}

/* Opens the events of @role on every CPU, even those that are not sampled. */
static bool role_open(struct perf_reader *self, enum event_role role, struct perf_event_attr attr,
		      const char *filter, const struct target *target, u64 size, GError **error)
{
	u64 least_size = MAX((u64)1 << g_bit_storage(2 * attr.sample_stack_user), LEAST_RING_SIZE);
	GPtrArray *cpu_events = self->events[role];

	perf_attr_count_lost(&attr, target, (u32)sched_getcpu());
	attr.enable_on_exec = self->starts_at_exec && role < ROLE_WAKES;
	cpu_events_add_everywhere(cpu_events, &attr, self->target);
	pointers_for_each(struct cpu_event, cpu_event, cpu_events)
		cpu_event->filter = filter;
	if (!cpu_events_map(cpu_events, target, &size, least_size, WAKE_DIVISOR, error) ||
	    !cpu_events_attach(cpu_events, target, error))
		return false;
	self->reader.ring_size = MAX(self->reader.ring_size, size);
	pointers_for_each(struct cpu_event, cpu_event, cpu_events) {
		struct switch_ring ring = {
			.fd = cpu_event->ring_fd,
			.cpu = cpu_event->cpu,
			.head = &cpu_event->ring.control->data_head,
			.tail = &cpu_event->ring.control->data_tail,
			.size = size,
			.has_switches = role == ROLE_SWITCHES,
		};
		guint count = g_array_append_val(self->reader.rings, ring)->len;

		self->rings = g_renew(struct ring_state, self->rings, count);
		self->rings[count - 1] = (struct ring_state){ cpu_event, { target->pid_filter } };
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
	u32 divisor;

	if (request->settings->buffer_size)
		return source_ring_size(request, 0);
	if (request->target->forwarder)
		return RING_SIZE;
	in_kernel.exclude_kernel = 0;
	/* The stacks have a share of their own, if there are any. */
	divisor = LOCKED_DIVISOR * (is_permitted(&in_kernel, request->target) ? 2 : 1);
	return MIN(geteuid() ? USER_RING_SIZE : RING_SIZE,
		   locked_ring_share(request->target->present_count, divisor));
}

static bool switches_attach(struct perf_reader *self, const struct source_request *request,
			    GError **error)
{
	struct perf_event_attr attr =
		attr_make(self->target, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.exclude_kernel = attr.exclude_hv = 1;
	attr.context_switch = attr.task = attr.comm = attr.comm_exec = 1;
	return role_open(self, ROLE_SWITCHES, attr, NULL, self->target, small_ring_size(request),
			 error);
}

static bool stacks_attach(struct perf_reader *self, const struct source_request *request,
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
		self->reader.blind_spots |= SWITCHES_NO_PERMISSION;
		return true;
	}
	size = source_ring_size(request, attr.sample_stack_user + CHAINS_SIZE);
	if (geteuid() && !settings->buffer_size)
		size = MIN(size, USER_STACK_RING_SIZE);
	room = self->target->forwarder ?
		       forwarder_ring_size(self->target->forwarder) / 2 :
		       locked_ring_share(self->target->present_count, LOCKED_DIVISOR);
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
	return role_open(self, ROLE_STACKS, attr, NULL, self->target, size, error);
}

static bool wakes_attach(struct perf_reader *self, const struct source_request *request,
			 GError **error)
{
	u32 *blind_spots = &self->reader.blind_spots;
	u64 size = small_ring_size(request);
	enum wake_event last;

	*blind_spots = *blind_spots ?: perf_wakes_init(&self->wakes);
	last = self->wakes.local_tids ? WAKES_TIDS : WAKES_BY_INTERRUPTS;
	for (enum wake_event event = 0; event <= last && !*blind_spots; event++) {
		struct perf_event_attr attr = attr_make(&everybody, PERF_TYPE_TRACEPOINT, 0);
		const char *filter = perf_wakes_request(&self->wakes, event, &attr);

		if (!event && !is_permitted(&attr, &everybody))
			*blind_spots = SWITCHES_NO_TRACE_PERMISSION;
		else if (!role_open(self, ROLE_WAKES + event, attr, filter, &everybody, size,
				    error))
			return false;
	}
	return true;
}

struct source *perf_switches_open(const struct source_request *request, GError **error)
{
	struct perf_reader *self = g_new0(struct perf_reader, 1);

	self->reader.ops = &reader_ops;
	self->reader.rings = g_array_new(FALSE, FALSE, sizeof(struct switch_ring));
	self->target = request->target;
	self->starts_at_exec = source_starts_at_exec(request);
	for (enum event_role role = 0; role < ROLE_COUNT; role++)
		self->events[role] = cpu_events_new();
	if (switches_attach(self, request, error) && stacks_attach(self, request, error) &&
	    wakes_attach(self, request, error))
		return switches_open(&self->reader, request);
	reader_close(&self->reader);
	return NULL;
}
