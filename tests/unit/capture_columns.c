// SPDX-License-Identifier: GPL-2.0-only
/* Columns that blip did not write, behind good checksums, give samples within the limits or none.
 */
#include "capture/codec/pack.h"
#include "capture/codec/unpack.h"
#include "support/sample_generator.h"
#include "support/unit.h"

#define SAMPLES 150
#define SEED 3

static const struct stack_load limits = { .snapshot_size = 64 * KIB, .frame_count = 30000 };

/* The columns of one block, each in an allocation of its own so that a read past it is seen. */
struct columns {
	GByteArray *bytes[COLUMN_COUNT];
	struct stack_load load;
};

static const struct sample *next_sample(struct generator *generator, u32 index)
{
	return index % 16 == 9 ? sample_generate(generator, 80) :
				 program_sample_generate(generator, index % 4 % 3, 3);
}

static int columns_make(void **state)
{
	g_autoptr(Generator) generator = generator_new(SEED);
	g_autofree struct packer *packer = g_new(struct packer, 1);
	struct columns *columns = *state = g_new(struct columns, 1);

	packer_init(packer);
	for (u32 i = 0; i < SAMPLES; i++)
		packer_add(packer, next_sample(generator, i));
	packer_finish(packer);
	for (enum column i = 0; i < COLUMN_COUNT; i++) {
		struct blob column = packer_column(packer, i);

		columns->bytes[i] =
			g_byte_array_new_take(g_memdup2(column.bytes, column.size), column.size);
	}
	columns->load = packer->stacks.load;
	packer_deinit(packer);
	return 0;
}

static int columns_free(void **state)
{
	struct columns *columns = *state;

	for (enum column i = 0; i < COLUMN_COUNT; i++)
		g_byte_array_unref(columns->bytes[i]);
	g_free(columns);
	return 0;
}

/* Returns the frames of its chains, after reading all that it points to. */
static u64 stack_check(const struct sample_stack *stack, struct stack_load most)
{
	u64 size = 0;

	assert_in_range(stack->form, STACK_AS_TAKEN, STACK_PRUNED);
	assert_in_range(stack->chain_end, 0, CHAIN_END_COUNT - 1);
	assert_in_range(stack->register_count, 0, SAMPLE_MAX_REGISTERS);
	assert_in_range(stack->kernel_chain_length, 0, SAMPLE_MAX_KERNEL_CHAIN);
	if (stack->form == STACK_UNWOUND)
		assert_int_equal(stack->register_count + stack->extent_count, 0);
	g_free(g_memdup2(stack->registers, stack->register_count * sizeof(u64)));
	g_free(g_memdup2(stack->kernel_chain, stack->kernel_chain_length * sizeof(u64)));
	g_free(g_memdup2(stack->user_chain, stack->user_chain_length * sizeof(u64)));
	for (u32 i = 0; i < stack->extent_count; i++) {
		g_free(g_memdup2(stack->extents[i].bytes, stack->extents[i].size));
		size += stack->extents[i].size;
	}
	assert_in_range(size, 0, most.snapshot_size);
	return stack->kernel_chain_length + stack->user_chain_length;
}

/* Returns how many samples come before the columns end or are refused. */
static u32 columns_unpack(const struct columns *columns, struct stack_load most)
{
	g_autofree struct unpacker *unpacker = g_new(struct unpacker, 1);
	struct sample sample;
	u64 frame_count = 0;
	u32 count = 0;

	unpacker_init(unpacker, 2);
	unpacker_limit(unpacker, most);
	for (enum column i = 0; i < COLUMN_COUNT; i++)
		unpacker->columns[i] = cursor_over(columns->bytes[i]->data, columns->bytes[i]->len);
	for (; unpacker_left(unpacker) && unpacker_next(unpacker, &sample); count++)
		frame_count += sample.stack ? stack_check(sample.stack, most) : 0;
	assert_in_range(frame_count, 0, most.frame_count);
	unpacker_deinit(unpacker);
	return count;
}

static void changed_bytes_keep_to_the_limits(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
	const struct columns *columns = *state;
	u32 refused = 0;

	for (u32 round = 0; round < 30 * COLUMN_COUNT; round++) {
		GByteArray *bytes = columns->bytes[round % COLUMN_COUNT];
		u8 *byte = bytes->data + g_rand_int_range(random, 0, (gint32)bytes->len);
		u8 change = (u8)g_rand_int_range(random, 1, 256);

		*byte ^= change;
		refused += columns_unpack(columns, limits) < SAMPLES;
		*byte ^= change;
	}
	assert_true(refused > 100);
}

static void a_column_that_lacks_its_last_byte_is_refused(void **state)
{
	const struct columns *columns = *state;

	assert_int_equal(columns_unpack(columns, limits), SAMPLES);
	for (enum column i = 0; i < COLUMN_COUNT; i++) {
		assert_int_not_equal(columns->bytes[i]->len--, 0);
		assert_in_range(columns_unpack(columns, limits), 0, SAMPLES - 1);
		columns->bytes[i]->len++;
	}
}

static void stacks_past_the_load_of_their_block_are_refused(void **state)
{
	const struct columns *columns = *state;
	struct stack_load fewer_frames = columns->load, less_size = columns->load;

	fewer_frames.frame_count--;
	less_size.snapshot_size--;
	assert_int_equal(columns_unpack(columns, columns->load), SAMPLES);
	assert_in_range(columns_unpack(columns, fewer_frames), 0, SAMPLES - 1);
	assert_in_range(columns_unpack(columns, less_size), 0, SAMPLES - 1);
}

static void a_column_of_a_later_blip_is_skipped(void **state)
{
	g_autoptr(Generator) generator = generator_new(SEED);
	g_autofree struct unpacker *unpacker = g_new(struct unpacker, 1);
	const struct columns *columns = *state;
	struct buffer fields = {};
	struct sample sample;

	buffer_append(&fields, "\177\003new", 5);
	for (enum column i = COLUMN_COUNT; i--;) {
		buffer_varint(&fields, i);
		buffer_varint(&fields, columns->bytes[i]->len);
		buffer_append(&fields, columns->bytes[i]->data, columns->bytes[i]->len);
	}
	unpacker_init(unpacker, 2);
	unpacker_limit(unpacker, limits);
	unpacker_load(unpacker, cursor_over(fields.bytes, buffer_size(&fields)));
	for (u32 i = 0; i < SAMPLES; i++) {
		assert_true(unpacker_next(unpacker, &sample));
		assert_same_sample(&sample, next_sample(generator, i));
	}
	unpacker_deinit(unpacker);
	buffer_deinit(&fields);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(changed_bytes_keep_to_the_limits),
		cmocka_unit_test(a_column_that_lacks_its_last_byte_is_refused),
		cmocka_unit_test(stacks_past_the_load_of_their_block_are_refused),
		cmocka_unit_test(a_column_of_a_later_blip_is_skipped),
	};

	return cmocka_run_group_tests(tests, columns_make, columns_free);
}
