// SPDX-License-Identifier: GPL-2.0-only
#include "import/sample.h"
#include "perf/stack.h"

#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
/* Newer than some of the kernel headers that blip is built with. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HAS_INDEX (1U << 17)
#define BRANCH_HAS_COUNTERS (1U << 19)
#define BRANCH_WORDS 3

/* For each DWARF number, perf's number of that register. */
struct register_order {
	u32 elf_machine;
	u64 abi;
	enum register_set set;
	u8 count;
	u8 sp;
	u8 pc;
	u8 numbers[SAMPLE_MAX_REGISTERS];
};

#define FIRST_SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

/* clang-format off */
static const struct register_order orders[] = {
	{ EM_X86_64, PERF_SAMPLE_REGS_ABI_64, REGISTERS_X86_64, 17, 7, 16,
	  { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 } },
	{ EM_X86_64, PERF_SAMPLE_REGS_ABI_32, REGISTERS_I386, 9, 4, 8,
	  { 0, 2, 3, 1, 7, 6, 4, 5, 8 } },
	{ EM_AARCH64, PERF_SAMPLE_REGS_ABI_64, REGISTERS_ARM64, 33, 31, 32,
	  { FIRST_SIXTEEN, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 } },
	{ EM_AARCH64, PERF_SAMPLE_REGS_ABI_32, REGISTERS_ARM, 16, 13, 15, { FIRST_SIXTEEN } },
};
/* clang-format on */

static const u8 modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
	[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
	[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
	[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
};

/* Where the user part of a sample is, by each of the ways to tell. */
struct user_place {
	bool has_chain;
	u64 chain_pc;
	const struct register_order *order; /* NULL without registers */
};

static u64 words_of(u64 fields)
{
	return (u64)__builtin_popcountll(fields);
}

static struct cursor words_take(struct cursor *bytes, u64 count)
{
	return cursor_part(bytes, MIN(count, PERF_MAX_WORDS) * sizeof(u64));
}

static u64 field_take(struct cursor *bytes, u64 is_present)
{
	return is_present ? cursor_u64(bytes) : 0;
}

/* The word that has @after others between it and the end. */
static u64 word_from_end(struct cursor bytes, u64 after)
{
	cursor_take(&bytes, cursor_left(&bytes) - (after + 1) * sizeof(u64));
	return cursor_u64(&bytes);
}

/* All events agree on where the ID is, or perf could not tell them apart either. */
static u64 record_id(const struct perf_event_attr *attr, struct perf_record record)
{
	const u64 before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const u64 after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	u64 type = attr->sample_type;
	u64 others = type & PERF_SAMPLE_IDENTIFIER ? 0 : type;

	if (!(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return 0;
	if (record.type != PERF_RECORD_SAMPLE)
		return attr->sample_id_all ? word_from_end(record.body, words_of(others & after)) :
					     0;
	words_take(&record.body, words_of(others & before));
	return cursor_u64(&record.body);
}

struct perf_event *record_event_find(const struct perf_header *header, struct perf_record record)
{
	const struct perf_event *first = header_event(header, 0);

	return first ? header_event(header, record_id(&first->attr, record)) : NULL;
}

u64 record_time_ns(const struct perf_event_attr *attr, struct perf_record record)
{
	const u64 after =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_from_end(record.body, words_of(attr->sample_type & after));
}

bool trailer_is_made_up(const struct perf_event_attr *attr, struct cursor trailer)
{
	u64 task = field_take(&trailer, attr->sample_type & PERF_SAMPLE_TID);

	return attr->sample_id_all && !task &&
	       !field_take(&trailer, attr->sample_type & PERF_SAMPLE_TIME);
}

static struct cursor counts_take(struct cursor *bytes, u64 format)
{
	u64 each = 1 + words_of(format & (PERF_FORMAT_ID | FORMAT_LOST)), count;

	if (!(format & PERF_FORMAT_GROUP))
		return words_take(bytes, each + words_of(format & FORMAT_TIMES));
	count = cursor_u64(bytes);
	words_take(bytes, words_of(format & FORMAT_TIMES));
	return words_take(bytes, MIN(count, PERF_MAX_WORDS) * each);
}

u64 count_take(struct cursor *counts, u64 read_format, u64 *id)
{
	u64 total = cursor_u64(counts);

	if (!(read_format & PERF_FORMAT_GROUP))
		words_take(counts, words_of(read_format & FORMAT_TIMES));
	*id = field_take(counts, read_format & PERF_FORMAT_ID);
	field_take(counts, read_format & FORMAT_LOST);
	return total;
}

/* Each part is a context marker, the program counter and then the return addresses. */
static void chain_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			 struct cursor chain, struct user_place *user)
{
	struct sample_stack *stack = &decoder->stack;
	u64 context = decoder->sample.mode == MODE_USER ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
	u32 place = 0, length = 0;

	while (cursor_left(&chain)) {
		u64 addr = cursor_u64(&chain);

		if (addr >= PERF_CONTEXT_MAX) {
			context = addr;
			place = 0;
			continue;
		}
		if (context == PERF_CONTEXT_USER && !place) {
			user->has_chain = true;
			user->chain_pc = addr;
		} else if (context == PERF_CONTEXT_USER) {
			decoder->user_chain[stack->user_chain_length++] = addr;
		} else if (context == PERF_CONTEXT_KERNEL && place &&
			   stack->kernel_chain_length < SAMPLE_MAX_KERNEL_CHAIN) {
			decoder->kernel_chain[stack->kernel_chain_length++] = addr;
		}
		place++;
		length++;
	}
	if (length >= (u32)(attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH))
		stack->cut = STACK_CUT_SOURCE;
}

/* With --call-graph lbr the branches are the calls that have not returned, innermost first. */
static void branches_decode(struct sample_decoder *decoder, u64 type, struct cursor *bytes)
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
	while (cursor_left(&branches)) {
		struct cursor branch = words_take(&branches, BRANCH_WORDS);

		/* A return address is placed by the byte before it. */
		decoder->user_chain[decoder->stack.user_chain_length++] = cursor_u64(&branch) + 1;
	}
}

static const struct register_order *order_find(u32 elf_machine, u64 abi)
{
	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
		if (orders[i].elf_machine == elf_machine && orders[i].abi == abi)
			return &orders[i];
	return NULL;
}

static const struct register_order *registers_decode(struct sample_decoder *decoder, u64 mask,
						     struct cursor *bytes)
{
	u64 abi = cursor_u64(bytes), values[64] = {};
	const struct register_order *order = order_find(decoder->elf_machine, abi);

	for (u64 left = abi ? mask : 0; left; left &= left - 1)
		values[__builtin_ctzll(left)] = cursor_u64(bytes);
	for (u32 i = 0; order && i < order->count; i++)
		decoder->registers[i] = values[order->numbers[i]] &
					(abi == PERF_SAMPLE_REGS_ABI_32 ? UINT32_MAX : UINT64_MAX);
	return order;
}

/* The room, that many bytes, and how many of them the kernel could read. */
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

/* A chain of frame pointers comes with no registers, or with arm64's link register alone. */
static void registers_complete(struct sample_decoder *decoder, struct user_place user)
{
	const struct register_order *order = user.order;

	if (!order && !user.has_chain && decoder->sample.mode != MODE_USER)
		return;
	if (!order) {
		order = order_find(decoder->elf_machine, PERF_SAMPLE_REGS_ABI_64) ?: orders;
		memset(decoder->registers, 0, order->count * sizeof(u64));
	}
	if (!decoder->registers[order->pc])
		decoder->registers[order->pc] = user.has_chain ? user.chain_pc : decoder->sample.ip;
	decoder->stack.register_set = order->set;
	decoder->stack.register_count = order->count;
}

static void stack_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
			 struct cursor *bytes)
{
	struct user_place user = {};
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
		branches_decode(decoder, attr->branch_sample_type, bytes);
	if (type & PERF_SAMPLE_REGS_USER)
		user.order = registers_decode(decoder, attr->sample_regs_user, bytes);
	if (type & PERF_SAMPLE_STACK_USER)
		snapshot_decode(decoder, attr, user.order, bytes);
	registers_complete(decoder, user);
	stack_top_trim(&decoder->tops, &decoder->sample, &decoder->stack, &decoder->extent);
}

bool sample_decode(struct sample_decoder *decoder, const struct perf_event_attr *attr,
		   struct perf_record record)
{
	struct sample *sample = &decoder->sample;
	struct cursor *bytes = &record.body;
	u64 type = attr->sample_type, task;

	*sample = (struct sample){
		.mode = modes[perf_record_mode(record)],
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
