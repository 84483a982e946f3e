// SPDX-License-Identifier: GPL-2.0-only
#include "record/sched/switch_module.h"
#include "record/sched/switches.h"
#include "record/source/module/ring.h"

struct module_reader {
	struct switch_reader reader;
	GArray *mapped; /* of struct module_ring, like the reader's rings */
};

static const struct {
	enum switch_type type;
	enum thread_state state;
} kinds[] = {
	[BLIP_SWITCH_PREEMPTED] = { SWITCH_OUT, STATE_READY },
	[BLIP_SWITCH_BLOCKED] = { SWITCH_OUT, STATE_BLOCKED },
	[BLIP_SWITCH_IO_WAIT] = { SWITCH_OUT, STATE_IO_WAIT },
	[BLIP_SWITCH_WAKE] = { SWITCH_WAKE },
	[BLIP_SWITCH_IN] = { SWITCH_IN },
	[BLIP_SWITCH_NEW] = { SWITCH_NEW },
	[BLIP_SWITCH_EXEC] = { SWITCH_EXEC },
	[BLIP_SWITCH_EXIT] = { SWITCH_EXIT },
};

static const u8 pc_numbers[] = {
	[REGISTERS_X86_64] = 16, [REGISTERS_ARM64] = 32, [REGISTERS_I386] = 8, [REGISTERS_ARM] = 15
};

static struct module_ring *mapped_ring(struct switch_reader *reader, u32 ring)
{
	return &g_array_index(((struct module_reader *)reader)->mapped, struct module_ring, ring);
}

static struct switch_record reader_fetch(struct switch_reader *reader, u32 ring, u64 position)
{
	const struct module_ring *mapped = mapped_ring(reader, ring);
	const struct blip_record *record =
		(const void *)(mapped->data + (position & (mapped->size - 1)));

	return (struct switch_record){ record, record->size, record->time_ns };
}

static void stack_take(struct module_ring *mapped, const struct blip_switch *record,
		       struct switch_event event, struct thread_states *states)
{
	const u64 *chain = (const u64 *)(record + 1);
	struct sample_stack stack = {};

	if (record->header.flags & BLIP_SWITCH_STACK)
		module_ring_stack(mapped, (const void *)(chain + record->chain_length),
				  record->header.flags & BLIP_SWITCH_WALK, &event.sample, &stack);
	event.type = SWITCH_STACK;
	event.argument = record->argument;
	event.sample.stack = &stack;
	if (record->chain_length) {
		event.sample.mode = MODE_KERNEL;
		event.sample.ip = *chain;
		stack.kernel_chain = chain + 1;
		stack.kernel_chain_length = record->chain_length - 1;
	} else if (stack.register_count) {
		event.sample.ip = stack.registers[pc_numbers[stack.register_set]];
	}
	thread_states_take(states, &event);
}

static void reader_take(struct switch_reader *reader, u32 ring, const void *bytes,
			struct thread_states *states)
{
	const struct blip_switch *record = bytes;
	struct switch_event event;

	if (record->header.type == BLIP_RECORD_LOST)
		thread_states_count_lost(states, ((const struct blip_lost *)bytes)->count);
	if (record->header.type != BLIP_RECORD_SWITCH ||
	    record->header.event >= G_N_ELEMENTS(kinds))
		return;
	event = (struct switch_event){
		.type = kinds[record->header.event].type,
		.sample = { .time_ns = record->header.time_ns,
			    .pid = record->pid,
			    .tid = record->tid,
			    .cpu = (u16)mapped_ring(reader, ring)->cpu,
			    .event = kinds[record->header.event].state },
		.waker_pid = record->waker_pid,
		.waker_tid = record->waker_tid,
		.waker_chain = { record + 1, record->chain_length * sizeof(u64) },
		.by_interrupt = record->header.flags & BLIP_SWITCH_BY_INTERRUPT,
	};
	if (record->header.flags & BLIP_SWITCH_PLACE)
		stack_take(mapped_ring(reader, ring), record, event, states);
	thread_states_take(states, &event);
}

static void reader_close(struct switch_reader *reader)
{
	struct module_reader *self = (struct module_reader *)reader;

	g_array_unref(self->mapped);
	g_array_unref(reader->rings);
	g_free(self);
}

static const struct switch_reader_ops reader_ops = {
	.fetch = reader_fetch,
	.take = reader_take,
	.close = reader_close,
};

struct source *module_switches_open(int device, u64 ring_size, const struct source_request *request,
				    GError **error)
{
	GArray *all = module_rings_open(device, &request->target->present, BLIP_RING_SWITCHES,
					ring_size, error);
	struct module_reader *self;

	if (!all)
		return NULL;
	self = g_new(struct module_reader, 1);
	*self = (struct module_reader){
		{ &reader_ops, g_array_new(FALSE, FALSE, sizeof(struct switch_ring)) }, all
	};
	array_for_each(const struct module_ring, mapped, all) {
		struct switch_ring ring = { mapped->fd,
					    mapped->cpu,
					    &mapped->header->head,
					    &mapped->header->tail,
					    ring_size,
					    .has_switches = true };

		g_array_append_val(self->reader.rings, ring);
	}
	return switches_open(&self->reader, request);
}
