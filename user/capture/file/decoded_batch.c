// SPDX-License-Identifier: GPL-2.0-only
#include "capture/file/decoded_batch.h"

#define ALIGNED(size) (((size_t)(size) + 7) & ~(size_t)7)
#define PREFETCH_SIZE 1536
#define PREFETCH_LINES 4

/* Each entry starts with its form. */
enum entry_form {
	ENTRY_PLAIN,
	ENTRY_CHAINS,
	ENTRY_WHOLE,
};

/* A sample without a stack. */
struct plain_entry {
	u64 form;
	u8 sample[offsetof(struct sample, stack)];
};

/* One whose stack is only chains. The kernel's follows, then the new frames of the user chain. */
struct chains_entry {
	struct plain_entry plain;
	u64 user_pc;
	u32 user_chain_length;
	u32 added;
	u8 kernel_chain_length;
	u8 register_set;
	u8 cut;
	u8 traits;
	u8 form;
	u8 chain_end;
	bool is_from_snapshot;
	u64 frames[];
};

/* Anything else. What it points to follows: its fields, its stack, and the parts of that. */
struct whole_entry {
	u64 form;
	struct decoded decoded;
};

void batch_end_deinit(struct batch_end *end)
{
	if (end->chain_end)
		g_free(end->chain_end - end->capacity);
}

static __attribute__((noinline)) void chain_grow(struct batch_end *end, u32 length)
{
	u32 capacity = length + length / 2 + 64;
	u64 *chain_end = g_new(u64, capacity) + capacity;

	if (end->chain_length)
		memcpy(chain_end - end->chain_length, end->chain_end - end->chain_length,
		       end->chain_length * sizeof(u64));
	batch_end_deinit(end);
	end->chain_end = chain_end;
	end->capacity = capacity;
}

/* Returns the chain's first frame. Those that it had before stay at the root's end. */
static inline u64 *chain_resize(struct batch_end *end, u32 length)
{
	if (G_UNLIKELY(length >= end->capacity))
		chain_grow(end, length);
	end->chain_length = length;
	return end->chain_end - length;
}

static inline void chains_put(struct batch_end *end, struct buffer *batch,
			      const struct sample *sample)
{
	const struct sample_stack *stack = sample->stack;
	const u64 *frames = stack->user_chain;
	u32 length = stack->user_chain_length, added = length;
	u32 fewest = length - MIN(length, end->chain_length);
	u64 *chain = chain_resize(end, length), *to;
	struct chains_entry *entry;

	while (added > fewest && chain[added - 1] == frames[added - 1])
		added--;
	buffer_reserve(batch,
		       sizeof(*entry) + sizeof(u64) * ((size_t)stack->kernel_chain_length + added));
	entry = (void *)batch->at;
	*entry = (struct chains_entry){
		.plain.form = ENTRY_CHAINS,
		.user_pc = stack->user_pc,
		.user_chain_length = length,
		.added = added,
		.kernel_chain_length = (u8)stack->kernel_chain_length,
		.register_set = stack->register_set,
		.cut = stack->cut,
		.traits = stack->traits,
		.form = stack->form,
		.chain_end = stack->chain_end,
		.is_from_snapshot = stack->is_from_snapshot,
	};
	memcpy(entry->plain.sample, sample, sizeof(entry->plain.sample));
	to = entry->frames;
	for (u32 i = 0; i < stack->kernel_chain_length; i++)
		*to++ = stack->kernel_chain[i];
	for (u32 i = 0; i < added; i++)
		*to++ = chain[i] = frames[i];
	batch->at = (u8 *)to;
}

static inline u8 *chains_take(struct batch_end *end, struct chains_entry *entry)
{
	u64 *chain = chain_resize(end, entry->user_chain_length);
	u64 *from = entry->frames + entry->kernel_chain_length;

	for (u32 i = 0, added = entry->added; i < added; i++)
		chain[i] = *from++;
	end->stack = (struct sample_stack){
		.registers = entry->frames,
		.kernel_chain = entry->frames,
		.user_chain = chain,
		.user_pc = entry->user_pc,
		.kernel_chain_length = entry->kernel_chain_length,
		.user_chain_length = entry->user_chain_length,
		.register_set = entry->register_set,
		.cut = entry->cut,
		.traits = entry->traits,
		.form = entry->form,
		.chain_end = entry->chain_end,
		.is_from_snapshot = entry->is_from_snapshot,
	};
	end->decoded.sample.stack = &end->stack;
	return (u8 *)from;
}

static void part_put(struct buffer *batch, const void *bytes, size_t size)
{
	buffer_reserve(batch, ALIGNED(size));
	if (size)
		memcpy(batch->at, bytes, size);
	batch->at += ALIGNED(size);
}

static void *part_take(u8 **at, size_t size)
{
	void *part = *at;

	*at += ALIGNED(size);
	return part;
}

static void whole_put(struct buffer *batch, const struct decoded *decoded)
{
	const struct sample_stack *stack =
		decoded->kind == DECODED_SAMPLE ? decoded->sample.stack : NULL;

	part_put(batch, &(struct whole_entry){ ENTRY_WHOLE, *decoded }, sizeof(struct whole_entry));
	part_put(batch, decoded->fields.at, cursor_left(&decoded->fields));
	if (!stack)
		return;
	part_put(batch, stack, sizeof(*stack));
	part_put(batch, stack->registers, stack->register_count * sizeof(u64));
	part_put(batch, stack->kernel_chain, stack->kernel_chain_length * sizeof(u64));
	part_put(batch, stack->user_chain, stack->user_chain_length * sizeof(u64));
	part_put(batch, stack->extents, stack->extent_count * sizeof(*stack->extents));
	for (u32 i = 0; i < stack->extent_count; i++)
		part_put(batch, stack->extents[i].bytes, stack->extents[i].size);
}

static __attribute__((noinline)) struct decoded *whole_take(u8 **at)
{
	struct whole_entry *entry = part_take(at, sizeof(*entry));
	struct decoded *decoded = &entry->decoded;
	size_t fields_size = cursor_left(&decoded->fields);
	struct stack_extent *extents;
	struct sample_stack *stack;

	decoded->fields.at = part_take(at, fields_size);
	decoded->fields.end = decoded->fields.at + fields_size;
	if (decoded->kind != DECODED_SAMPLE || !decoded->sample.stack)
		return decoded;
	decoded->sample.stack = stack = part_take(at, sizeof(*stack));
	stack->registers = part_take(at, stack->register_count * sizeof(u64));
	stack->kernel_chain = part_take(at, stack->kernel_chain_length * sizeof(u64));
	stack->user_chain = part_take(at, stack->user_chain_length * sizeof(u64));
	stack->extents = extents = part_take(at, stack->extent_count * sizeof(*extents));
	for (u32 i = 0; i < stack->extent_count; i++)
		extents[i].bytes = part_take(at, extents[i].size);
	return decoded;
}

/* Only the sample of an interval has fields, unless they are missing. */
static inline bool is_bare_sample(const struct decoded *decoded)
{
	return decoded->kind == DECODED_SAMPLE && !decoded->fields.at;
}

void batch_put(struct batch_end *end, struct buffer *batch, const struct decoded *decoded)
{
	const struct sample_stack *stack = decoded->sample.stack;
	struct plain_entry *entry;

	if (!is_bare_sample(decoded) || (stack && (stack->register_count || stack->extent_count))) {
		whole_put(batch, decoded);
	} else if (stack) {
		chains_put(end, batch, &decoded->sample);
	} else {
		buffer_reserve(batch, sizeof(*entry));
		entry = (void *)batch->at;
		entry->form = ENTRY_PLAIN;
		memcpy(entry->sample, &decoded->sample, sizeof(entry->sample));
		batch->at += sizeof(*entry);
	}
}

struct decoded *batch_take(struct batch_end *end, u8 **at)
{
	struct plain_entry *entry = (void *)*at;

	if (G_UNLIKELY(entry->form == ENTRY_WHOLE))
		return whole_take(at);
	/* The entries are in another CPU's cache. */
	for (size_t line = 0; line < PREFETCH_LINES; line++)
		__builtin_prefetch((void *)((uintptr_t)entry + PREFETCH_SIZE + 64 * line));
	end->decoded.kind = DECODED_SAMPLE;
	end->decoded.fields.failed = true;
	memcpy(&end->decoded.sample, entry->sample, sizeof(entry->sample));
	end->decoded.sample.stack = NULL;
	*at = entry->form == ENTRY_CHAINS ? chains_take(end, (void *)entry) : (u8 *)(entry + 1);
	return &end->decoded;
}
