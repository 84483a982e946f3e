// SPDX-License-Identifier: GPL-2.0-only
#include "linux/stack/stack_top.h"
#include "perf/sample.h"
#include "perf/stack.h"

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
/* Newer than some of the kernel headers that blip is built with. */
#define BRANCH_HAS_INDEX (1U << 17)
#define BRANCH_HAS_COUNTERS (1U << 19)
#define BRANCH_WORDS 3

/* What a sample says of user space: in its call chain, in its registers, or both. */
struct user_state {
	bool has_chain;
	bool has_calls; /* from the LBR, in place of that chain */
	struct perf_interrupt interrupt;
	const struct register_order *order; /* NULL without registers */
};

static u64 words_of(u64 fields)
{
	return (u64)__builtin_popcountll(fields);
}

static struct cursor words_take(struct cursor *bytes, u64 count)
{
	return cursor_split(bytes, MIN(count, PERF_MAX_WORDS) * sizeof(u64));
}

static u64 field_take(struct cursor *bytes, u64 is_present)
{
	return is_present ? cursor_u64(bytes) : 0;
}

/* All events agree on where the ID is, or perf could not tell them apart either. */
static u64 record_id(const struct perf_event_attr *attr, struct perf_record record)
{
	const u64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	u64 type = attr->sample_type;

	if (!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return 0;
	if (record.type != PERF_RECORD_SAMPLE)
		return perf_trailer_parse(attr, record).id;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		words_take(&record.body, words_of(type & before));
	return cursor_u64(&record.body);
}

struct recorded_event *perf_record_event(const struct perf_info *info, struct perf_record record)
{
	const struct recorded_event *first = perf_info_event(info, 0);

	return first ? perf_info_event(info, record_id(&first->attr, record)) : NULL;
}

static struct cursor counts_take(struct cursor *bytes, u64 format)
{
	u64 each = 1 + words_of(format & (PERF_FORMAT_ID | PERF_READ_LOST)), count;

	if (!(format & PERF_FORMAT_GROUP))
		return words_take(bytes, each + words_of(format & FORMAT_TIMES));
	count = cursor_u64(bytes);
	words_take(bytes, words_of(format & FORMAT_TIMES));
	return words_take(bytes, MIN(count, PERF_MAX_WORDS) * each);
}

u64 perf_count_take(struct cursor *counts, u64 read_format, u64 *id)
{
	u64 total = cursor_u64(counts);

	if (!(read_format & PERF_FORMAT_GROUP))
		words_take(counts, words_of(read_format & FORMAT_TIMES));
	*id = field_take(counts, read_format & PERF_FORMAT_ID);
	field_take(counts, read_format & PERF_READ_LOST);
	return total;
}

/* A chain has, for the kernel and then user space: a marker, the PC, and return addresses. */
static void chain_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			 struct cursor chain, struct user_state *user)
{
	struct sample_stack *stack = &decoder->stack;
	u64 context = decoder->sample.mode == MODE_USER ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
	u32 depth = 0, length = 0;

	while (cursor_left(&chain)) {
		u64 addr = cursor_u64(&chain);

		if (addr >= PERF_CONTEXT_MAX) {
			context = addr;
			depth = 0;
			continue;
		}
		if (context == PERF_CONTEXT_USER && !depth) {
			user->has_chain = true;
			user->interrupt.user_pc = addr;
		} else if (context == PERF_CONTEXT_USER) {
			decoder->user_chain[stack->user_chain_length++] = addr;
		} else if (context == PERF_CONTEXT_KERNEL && !user->interrupt.kernel_depth++) {
			user->interrupt.kernel_pc = addr;
		} else if (context == PERF_CONTEXT_KERNEL && depth &&
			   stack->kernel_chain_length < SAMPLE_MAX_KERNEL_CHAIN) {
			decoder->kernel_chain[stack->kernel_chain_length++] = addr;
		}
		depth++;
		length++;
	}
	if (length >= (u32)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH))
		stack->cut = STACK_CUT_SOURCE;
}

/* With --call-graph lbr the branches are the calls that have not returned, innermost first. */
static void branches_decode(struct sample_decoder *decoder, u64 type, struct cursor *bytes,
			    struct user_state *user)
{
	u64 count = cursor_u64(bytes);
	struct cursor branches;

	field_take(bytes, type & BRANCH_HAS_INDEX);
	branches = words_take(bytes, MIN(count, PERF_MAX_WORDS) * BRANCH_WORDS);
	if (type & BRANCH_HAS_COUNTERS)
		words_take(bytes, count);
	if (!(type & PERF_SAMPLE_BRANCH_CALL_STACK) || !count)
		return;
	decoder->stack.user_chain_length = 0;
	user->has_calls = true;
	while (cursor_left(&branches)) {
		struct cursor branch = words_take(&branches, BRANCH_WORDS);

		/* A reader looks up the byte before a return address. */
		decoder->user_chain[decoder->stack.user_chain_length++] = cursor_u64(&branch) + 1;
	}
}

static const struct register_order *registers_decode(struct sample_decoder *decoder, u64 mask,
						     struct cursor *bytes)
{
	u64 abi = cursor_u64(bytes), values[64] = {};
	const struct register_order *order = register_order_find(decoder->elf_machine, abi);

	for (u64 left = abi ? mask : 0; left; left &= left - 1)
		values[__builtin_ctzll(left)] = cursor_u64(bytes);
	for (u32 i = 0; order && i < order->count; i++)
		decoder->registers[i] = values[order->numbers[i]] &
					(abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : UINT64_MAX);
	return order;
}

/* perf writes the size of the copy, that many bytes, and how many of them the kernel could read. */
static void snapshot_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			    const struct register_order *order, struct cursor *bytes)
{
	u64 room = cursor_u64(bytes);
	const u8 *copy = cursor_take(bytes, room);
	u64 valid = field_take(bytes, room);

	if (!order || bytes->failed)
		return;
	decoder->extent =
		(struct stack_extent){ decoder->registers[order->sp], copy, (u32)MIN(valid, room) };
	decoder->stack.extent_count =
		decoder->extent.size && decoder->extent.addr < UINT64_MAX - decoder->extent.size;
	if (room && valid >= room)
		decoder->stack.cut = attr->sample_stack_user < PERF_MAX_STACK_SIZE ?
					     STACK_CUT_REQUEST :
					     STACK_CUT_SOURCE;
}

/* Supplies the PC, as a chain of frame pointers has no registers, or only arm64's link register. */
static void registers_complete(struct sample_decoder *decoder, struct user_state user)
{
	const struct register_order *order = user.order;

	if (!order && !user.has_chain && decoder->sample.mode != MODE_USER)
		return;
	if (!order) {
		order = register_order_find(decoder->elf_machine, PERF_SAMPLE_REGS_ABI_64);
		memset(decoder->registers, 0, order->count * sizeof(u64));
	}
	if (!decoder->registers[order->pc])
		decoder->registers[order->pc] =
			user.has_chain ? user.interrupt.user_pc : decoder->sample.ip;
	decoder->stack.register_set = order->set;
	decoder->stack.register_count = order->count;
}

static void precise_stack_untangle(struct sample_decoder *decoder,
				   const struct perf_event_attr *attr, struct user_state user)
{
	struct perf_precision precision = {
		.has_snapshot = attr->sample_type & PERF_SAMPLE_STACK_USER && user.order,
		.is_ibs = decoder->is_amd,
		.may_have_record_registers = !decoder->is_amd,
	};
	struct sample_stack *stack = &decoder->stack;
	u64 first_pc =
		user.interrupt.kernel_depth ? user.interrupt.kernel_pc : user.interrupt.user_pc;

	/* A chain that starts at the sample's own address is a tool's, which has unwound it. */
	if (!precision.has_snapshot && (user.has_calls || first_pc == decoder->sample.ip))
		stack->traits = STACK_CHAIN_OF_CALLS;
	/* Without the kernel's part, a chain does not say in which mode the interrupt came. */
	if (decoder->sample.mode == MODE_USER ||
	    (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel))
		perf_stack_untangle(&decoder->sample, stack, decoder->registers,
				    decoder->kernel_chain, user.interrupt, precision);
}

static void stack_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			 struct cursor *bytes)
{
	struct user_state user = {};
	u64 type = attr->sample_type;

	decoder->stack = (struct sample_stack){
		.registers = decoder->registers,
		.kernel_chain = decoder->kernel_chain,
		.user_chain = decoder->user_chain,
		.extents = &decoder->extent,
		.cut = STACK_CUT_FAULT,
	};
	decoder->sample.stack = &decoder->stack;
	if (type & PERF_SAMPLE_CALLCHAIN)
		chain_decode(decoder, attr, words_take(bytes, cursor_u64(bytes)), &user);
	if (type & PERF_SAMPLE_RAW)
		cursor_take(bytes, cursor_u32(bytes));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		branches_decode(decoder, attr->branch_sample_type, bytes, &user);
	if (type & PERF_SAMPLE_REGS_USER)
		user.order = registers_decode(decoder, attr->sample_regs_user, bytes);
	if (type & PERF_SAMPLE_STACK_USER)
		snapshot_decode(decoder, attr, user.order, bytes);
	registers_complete(decoder, user);
	stack_top_trim(&decoder->sample, &decoder->stack, &decoder->extent, false);
	if (decoder->elf_machine == EM_X86_64 && (decoder->sample.exact || attr->precise_ip))
		precise_stack_untangle(decoder, attr, user);
}

bool perf_sample_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			struct perf_record record)
{
	struct sample *sample = &decoder->sample;
	struct cursor *bytes = &record.body;
	u64 type = attr->sample_type, task;

	*sample = (struct sample){
		.mode = perf_sample_mode(record.misc),
		.exact = record.misc & PERF_RECORD_MISC_EXACT_IP,
		.weight = attr->freq ? 1 : attr->sample_period,
	};
	field_take(bytes, type & PERF_SAMPLE_IDENTIFIER);
	sample->ip = field_take(bytes, type & PERF_SAMPLE_IP);
	task = field_take(bytes, type & PERF_SAMPLE_TID);
	/* A task at the very end of its exit has no IDs any more. */
	sample->pid = (u32)task == UINT32_MAX ? 0 : (u32)task;
	sample->tid = task >> 32 == UINT32_MAX ? sample->pid : (u32)(task >> 32);
	sample->time_ns = field_take(bytes, type & PERF_SAMPLE_TIME);
	words_take(bytes,
		   words_of(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	sample->cpu = (u16)field_take(bytes, type & PERF_SAMPLE_CPU);
	if (type & PERF_SAMPLE_PERIOD)
		sample->weight = cursor_u64(bytes);
	if (type & PERF_SAMPLE_READ)
		decoder->counts = counts_take(bytes, attr->read_format);
	if (type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER))
		stack_decode(decoder, attr, bytes);
	return !bytes->failed;
}
