// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/stack_codec.h"

#define SHAPE_STORED_SIZE (sizeof(struct stack_shape) - offsetof(struct stack_shape, register_set))
/* In the address columns: the difference from the expected leaf is in COLUMN_NEW_FRAMES. */
#define LEAF_IS_FAR 0xffff
/* In format 1, a stack's traits share a varint with its reason for a cut. */
#define TRAITS_SHIFT 4

/* So many bytes of a shape lie in a stack in the same order. */
#define SHAPE_COPIED_SIZE 5
#define COPIED_OFFSET(type, field) (offsetof(type, field) - offsetof(type, register_set))
#define IS_COPIED(field) \
	(COPIED_OFFSET(struct stack_shape, field) == COPIED_OFFSET(struct sample_stack, field))

G_STATIC_ASSERT(sizeof(struct stack_shape) == sizeof(u64));
G_STATIC_ASSERT(IS_COPIED(cut) && IS_COPIED(traits) && IS_COPIED(form) && IS_COPIED(chain_end));

static void model_deinit(struct stack_model *model)
{
	caller_table_deinit(&model->callers);
	last_chain_deinit(&model->long_chain);
	for (size_t i = 0; i < CHAIN_SLOTS; i++) {
		last_chain_deinit(&model->user_chains[i]);
		last_chain_deinit(&model->kernel_chains[i]);
	}
}

static void model_clear(struct stack_model *model)
{
	memset(model->shapes, 0, sizeof(model->shapes));
	caller_table_clear(&model->callers);
	model->long_chain.length = 0;
	for (size_t i = 0; i < CHAIN_SLOTS; i++)
		model->user_chains[i].length = model->kernel_chains[i].length = 0;
}

static inline struct last_chain *last_user_chain(struct stack_model *model, u32 parts, u32 tid)
{
	return parts & PART_LONG_CHAIN ? &model->long_chain :
					 &model->user_chains[tid % CHAIN_SLOTS];
}

/* The return address into the caller of the user program counter. */
static inline u64 user_caller(const struct sample_stack *stack)
{
	return stack->user_chain_length ? stack->user_chain[0] : ROOT_USER;
}

/* And of the sample's address. */
static inline u64 leaf_caller(const struct sample_stack *stack, bool mode_low)
{
	if (!mode_low)
		return user_caller(stack);
	return stack->kernel_chain_length ? stack->kernel_chain[0] : ROOT_KERNEL;
}

/*
 * Differences are taken from one address for as long as it is near, so that a hot instruction
 * keeps its code.
 */
static inline void leaf_learn(struct caller *caller, u64 difference, u64 addr)
{
	if (G_UNLIKELY(!caller->leaf || difference >= LEAF_IS_FAR))
		caller->leaf = addr;
}

void stack_packer_deinit(struct stack_packer *packer)
{
	model_deinit(&packer->model);
	snapshot_packer_deinit(&packer->snapshots);
}

void stack_packer_restart(struct stack_packer *packer)
{
	model_clear(&packer->model);
	snapshot_packer_restart(&packer->snapshots);
}

static inline struct stack_shape shape_of(const struct sample_stack *stack, u16 parts)
{
	struct stack_shape shape = { .parts = PART_STACK | parts };

	memcpy(&shape.register_set, &stack->register_set, SHAPE_COPIED_SIZE);
	return shape;
}

static inline u16 chain_parts(const struct sample_stack *stack)
{
	u16 parts = stack->kernel_chain_length ? PART_KERNEL_CHAIN : 0;

	if (stack->user_chain_length > CHAIN_SLOT_MAX_LENGTH)
		return parts | PART_LONG_CHAIN;
	return parts | (stack->user_chain_length ? PART_USER_CHAIN : 0);
}

static __attribute__((noinline)) void
new_shape_pack(struct stack_shape *last, struct stack_shape shape, struct buffer *columns)
{
	*last = shape;
	buffer_varint(&columns[COLUMN_PARTS], shape.parts);
	buffer_append(&columns[COLUMN_SHAPE], (u8 *)(last + 1) - SHAPE_STORED_SIZE,
		      SHAPE_STORED_SIZE);
}

static inline void shape_pack(struct stack_shape *last, struct stack_shape shape,
			      struct buffer *columns)
{
	if (G_LIKELY(!memcmp(last, &shape, sizeof(shape))))
		buffer_byte(&columns[COLUMN_PARTS], PARTS_AS_BEFORE);
	else
		new_shape_pack(last, shape, columns);
}

static inline u64 leaf_difference(struct stack_model *model, u64 caller_addr, u64 addr)
{
	struct caller *caller = caller_find(&model->callers, caller_addr);
	u64 difference = zigzag(addr - leaf_expected(caller, caller_addr));

	leaf_learn(caller, difference, addr);
	return difference;
}

static inline u16 leaf_pack(struct stack_model *model, u64 caller_addr, u64 addr,
			    struct buffer *columns)
{
	u64 difference = leaf_difference(model, caller_addr, addr);

	if (G_LIKELY(difference < LEAF_IS_FAR))
		return (u16)difference;
	buffer_varint(&columns[COLUMN_NEW_FRAMES], difference);
	return LEAF_IS_FAR;
}

static inline void chains_pack(struct stack_packer *packer, const struct sample *sample, u16 parts,
			       struct buffer *columns)
{
	const struct sample_stack *stack = sample->stack;
	struct stack_model *model = &packer->model;

	if (parts & (PART_USER_CHAIN | PART_LONG_CHAIN)) {
		u32 length = stack->user_chain_length;

		length = parts & PART_LONG_CHAIN ? MIN(length, SAMPLE_MAX_USER_CHAIN) : length;
		packer->load.frame_count += length;
		caller_table_use(&model->callers);
		chain_pack(&model->callers, last_user_chain(model, parts, sample->tid), ROOT_USER,
			   stack->user_chain, length, columns);
	}
	if (parts & PART_KERNEL_CHAIN) {
		u32 length = MIN(stack->kernel_chain_length, SAMPLE_MAX_KERNEL_CHAIN);

		packer->load.frame_count += length;
		caller_table_use(&model->callers);
		chain_pack(&model->callers, &model->kernel_chains[sample->tid % CHAIN_SLOTS],
			   ROOT_KERNEL, stack->kernel_chain, length, columns);
	}
}

void stack_pack(struct stack_packer *packer, const struct sample *sample, struct buffer *columns)
{
	const struct sample_stack *stack = sample->stack;
	bool has_snapshot = stack->register_count || stack->extent_count;
	struct stack_shape shape =
		shape_of(stack, chain_parts(stack) | has_snapshot * PART_SNAPSHOT);
	u64 size;

	shape.register_count = (u8)MIN(stack->register_count, SAMPLE_MAX_REGISTERS);
	shape_pack(&packer->model.shapes[sample->mode & 1], shape, columns);
	chains_pack(packer, sample, shape.parts, columns);
	if (!has_snapshot)
		return;
	size = snapshot_pack(&packer->snapshots, sample, shape.register_count, columns);
	packer->load.snapshot_size = MAX(packer->load.snapshot_size, size);
}

static __attribute__((noinline)) u16
any_unwound_pack(struct stack_packer *packer, const struct sample *sample, struct buffer *columns)
{
	const struct sample_stack *stack = sample->stack;
	u16 parts = chain_parts(stack) | (stack->user_pc == sample->ip ? PART_PC_IS_LEAF : 0), leaf;
	struct stack_model *model = &packer->model;
	bool mode_low = sample->mode & 1;

	shape_pack(&model->shapes[mode_low], shape_of(stack, parts), columns);
	chains_pack(packer, sample, parts, columns);
	caller_table_use(&model->callers);
	leaf = leaf_pack(model, leaf_caller(stack, mode_low), sample->ip, columns);
	if (stack->register_set && !(parts & PART_PC_IS_LEAF))
		buffer_varint(&columns[COLUMN_USER_PC],
			      mode_low ?
				      leaf_difference(model, user_caller(stack), stack->user_pc) :
				      zigzag(stack->user_pc - sample->ip));
	return leaf;
}

/* An ordinary sample in user mode has a copy of its own, without the tests of the others. */
u16 unwound_stack_pack(struct stack_packer *packer, const struct sample *sample,
		       struct buffer *columns)
{
	const struct sample_stack *stack = sample->stack;

	if (sample->mode & 1 || stack->kernel_chain_length || stack->user_pc != sample->ip ||
	    stack->user_chain_length - 1 >= CHAIN_SLOT_MAX_LENGTH)
		return any_unwound_pack(packer, sample, columns);
	shape_pack(packer->model.shapes, shape_of(stack, PART_USER_CHAIN | PART_PC_IS_LEAF),
		   columns);
	chains_pack(packer, sample, PART_USER_CHAIN, columns);
	return leaf_pack(&packer->model, stack->user_chain[0], sample->ip, columns);
}

void stack_unpacker_deinit(struct stack_unpacker *unpacker)
{
	model_deinit(&unpacker->model);
	snapshot_unpacker_deinit(&unpacker->snapshots);
}

void stack_unpacker_restart(struct stack_unpacker *unpacker)
{
	model_clear(&unpacker->model);
	snapshot_unpacker_restart(&unpacker->snapshots);
}

const struct stack_shape *any_shape_unpack(struct stack_shape *shape, struct cursor *columns)
{
	u64 parts = cursor_varint(&columns[COLUMN_PARTS]);
	const u8 *stored;

	if (G_LIKELY(parts == PARTS_AS_BEFORE))
		return shape;
	/* A part that a later blip adds has columns of its own, and can be left unread. */
	*shape = (struct stack_shape){ .parts = (u16)parts };
	if (!(parts & PART_STACK))
		return shape;
	stored = cursor_take(&columns[COLUMN_SHAPE], SHAPE_STORED_SIZE);
	if (!stored)
		return NULL;
	memcpy((u8 *)(shape + 1) - SHAPE_STORED_SIZE, stored, SHAPE_STORED_SIZE);
	if (shape->form > STACK_PRUNED || shape->chain_end >= CHAIN_END_COUNT ||
	    shape->register_count > (parts & PART_SNAPSHOT ? SAMPLE_MAX_REGISTERS : 0) ||
	    (shape->form == STACK_UNWOUND && parts & PART_SNAPSHOT))
		return NULL;
	return shape;
}

/* Returns the chain and sets @length; NULL past the limits. */
static inline const u64 *chain_take(struct stack_unpacker *unpacker, struct cursor *columns,
				    struct last_chain *last, enum chain_root root, u32 max_length,
				    u32 *length)
{
	if (!chain_unpack(&unpacker->model.callers, last, root,
			  (u32)MIN(max_length, unpacker->frames_left), columns))
		return NULL;
	unpacker->frames_left -= last->length;
	*length = last->length;
	return last->end - last->length;
}

static inline bool chains_unpack(struct stack_unpacker *unpacker, struct cursor *columns, u32 parts,
				 u32 tid)
{
	struct stack_model *model = &unpacker->model;
	struct sample_stack *stack = &unpacker->stack;

	if (parts & (PART_USER_CHAIN | PART_LONG_CHAIN)) {
		stack->user_chain = chain_take(
			unpacker, columns, last_user_chain(model, parts, tid), ROOT_USER,
			parts & PART_LONG_CHAIN ? SAMPLE_MAX_USER_CHAIN : CHAIN_SLOT_MAX_LENGTH,
			&stack->user_chain_length);
		if (!stack->user_chain)
			return false;
	}
	if (!(parts & PART_KERNEL_CHAIN))
		return true;
	stack->kernel_chain =
		chain_take(unpacker, columns, &model->kernel_chains[tid % CHAIN_SLOTS], ROOT_KERNEL,
			   SAMPLE_MAX_KERNEL_CHAIN, &stack->kernel_chain_length);
	return stack->kernel_chain;
}

static inline u64 leaf_unpack(struct stack_model *model, u64 caller_addr, u64 difference)
{
	struct caller *caller = caller_find(&model->callers, caller_addr);
	u64 addr = leaf_expected(caller, caller_addr) + unzigzag(difference);

	leaf_learn(caller, difference, addr);
	return addr;
}

static inline void leaves_unpack(struct stack_unpacker *unpacker, struct cursor *columns, u32 parts,
				 struct sample *sample)
{
	struct stack_model *model = &unpacker->model;
	struct sample_stack *stack = &unpacker->stack;
	bool mode_low = sample->mode & 1;
	u64 difference = sample->ip;

	if (G_UNLIKELY(difference == LEAF_IS_FAR))
		difference = cursor_varint(&columns[COLUMN_NEW_FRAMES]);
	sample->ip = leaf_unpack(model, leaf_caller(stack, mode_low), difference);
	if (!stack->register_set)
		return;
	if (G_LIKELY(parts & PART_PC_IS_LEAF)) {
		stack->user_pc = sample->ip;
		return;
	}
	difference = cursor_varint(&columns[COLUMN_USER_PC]);
	stack->user_pc = mode_low ? leaf_unpack(model, user_caller(stack), difference) :
				    sample->ip + unzigzag(difference);
}

bool stack_unpack(struct stack_unpacker *unpacker, struct cursor *columns,
		  const struct stack_shape *shape, struct sample *sample)
{
	static const u64 nothing[1];
	struct sample_stack *stack = &unpacker->stack;

	*stack = (struct sample_stack){
		.registers = nothing,
		.kernel_chain = nothing,
		.user_chain = nothing,
		.register_count = shape->register_count,
	};
	memcpy(&stack->register_set, &shape->register_set, SHAPE_COPIED_SIZE);
	sample->stack = stack;
	caller_table_use(&unpacker->model.callers);
	if (!chains_unpack(unpacker, columns, shape->parts, sample->tid))
		return false;
	if (shape->form == STACK_UNWOUND)
		leaves_unpack(unpacker, columns, shape->parts, sample);
	return !(shape->parts & PART_SNAPSHOT) ||
	       snapshot_unpack(&unpacker->snapshots, columns, sample, stack, false);
}

bool stack_unpack_format_1(struct stack_unpacker *unpacker, struct cursor *columns,
			   struct sample *sample)
{
	struct cursor *shape = &columns[COLUMN_SHAPE];
	struct sample_stack *stack = &unpacker->stack;
	u32 cut_and_traits;

	stack->register_set = (u8)cursor_count(shape, UINT8_MAX);
	cut_and_traits = cursor_count(shape, UINT16_MAX);
	stack->cut = cut_and_traits % (1 << TRAITS_SHIFT);
	stack->traits = (u8)(cut_and_traits >> TRAITS_SHIFT);
	stack->register_count = cursor_count(shape, SAMPLE_MAX_REGISTERS);
	stack->kernel_chain_length = cursor_count(shape, SAMPLE_MAX_KERNEL_CHAIN);
	stack->user_chain_length = cursor_count(shape, SAMPLE_MAX_USER_CHAIN);
	sample->stack = stack;
	return snapshot_unpack(&unpacker->snapshots, columns, sample, stack, true);
}
