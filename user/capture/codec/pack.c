// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/pack.h"

void packer_init(struct packer *packer)
{
	*packer = (struct packer){ .fixed = g_malloc(FIXED_COLUMN_COUNT * PACKER_MAX_SAMPLES),
				   .ip_numbers = g_new0(struct ip_numbers, 1) };
	packer_restart(packer);
}

void packer_deinit(struct packer *packer)
{
	g_free(packer->fixed);
	g_free(packer->ip_numbers);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buffer_deinit(&packer->columns[i]);
	predictors_deinit(&packer->predictors);
	stack_packer_deinit(&packer->stacks);
}

void packer_restart(struct packer *packer)
{
	predictors_deinit(&packer->predictors);
	packer->predictor = predictors_get(&packer->predictors, 0);
	ip_numbers_clear(packer->ip_numbers);
	memset(packer->new_ip, 0, sizeof(packer->new_ip));
	stack_packer_restart(&packer->stacks);
}

void packer_clear(struct packer *packer)
{
	packer->count = 0;
	packer->stacks.load = (struct stack_load){};
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buffer_clear(&packer->columns[i]);
}

void packer_finish(struct packer *packer)
{
	word_packer_finish(&packer->stacks.snapshots.words, packer->columns);
}

struct blob packer_column(const struct packer *packer, enum column column)
{
	if (column < FIXED_COLUMN_COUNT)
		return (struct blob){ packer->fixed + column * PACKER_MAX_SAMPLES, packer->count };
	return (struct blob){ packer->columns[column].bytes,
			      buffer_size(&packer->columns[column]) };
}

size_t packer_size(const struct packer *packer)
{
	size_t size = packer->stacks.snapshots.words.pending_count * sizeof(u32);

	for (enum column column = 0; column < COLUMN_COUNT; column++)
		size += packer_column(packer, column).size;
	return size;
}

static __attribute__((noinline)) void context_pack(struct packer *packer,
						   const struct sample *sample)
{
	struct buffer *out = &packer->columns[COLUMN_CONTEXT];
	struct predictor *predictor = packer->predictor;
	u8 *at;

	if (predictor->key != predictor_key(sample))
		predictor = predictors_get(&packer->predictors, predictor_key(sample));
	buffer_reserve(out, 5 * VARINT_MAX_SIZE);
	at = put_varint(out->at, sample->cpu);
	at = put_varint(at, sample->event);
	at = put_varint(at, sample_traits(sample));
	at = put_varint(at, zigzag((u64)sample->pid - predictor->pid));
	out->at = put_varint(at, zigzag((u64)sample->tid - sample->pid));
	predictor->traits = sample_traits(sample);
	predictor->pid = sample->pid;
	predictor->tid = sample->tid;
	packer->predictor = predictor;
}

static u8 period_slot(u64 weight)
{
	return (u8)(hash_u64(weight) >> 60);
}

/*
 * Returns the head bits for a weight that is not in its own slot. Two weights that want the same
 * slot get neighbouring ones, so that the few weights of a dithered period all stay known.
 */
static __attribute__((noinline)) u8 weight_pack(struct packer *packer, u64 weight)
{
	struct predictor *predictor = packer->predictor;
	u8 slot = period_slot(weight);

	for (u8 step = 0; step < PERIOD_SLOTS / 2; step++) {
		u8 other = (slot + step) % PERIOD_SLOTS;

		if (predictor->periods[other].weight == weight)
			return other;
		if (!predictor->periods[other].weight) {
			slot = other;
			break;
		}
	}
	buffer_varint(&packer->columns[COLUMN_WIDE],
		      zigzag(weight - predictor->periods[predictor->slot].weight));
	predictor_set_weight(predictor, slot, weight);
	return slot | HEAD_NEW_WEIGHT;
}

static inline u8 head_prepare(struct packer *packer, const struct sample *sample)
{
	const struct predictor *predictor = packer->predictor;
	u8 head = period_slot(sample->weight);

	if (predictor->tid != sample->tid || predictor->pid != sample->pid ||
	    predictor->key != predictor_key(sample) || predictor->traits != sample_traits(sample)) {
		context_pack(packer, sample);
		head |= HEAD_NEW_CONTEXT;
	}
	if (packer->predictor->periods[head & HEAD_SLOT].weight != sample->weight)
		head = (head & ~HEAD_SLOT) | weight_pack(packer, sample->weight);
	return head;
}

u8 packer_prepare(struct packer *packer, const struct sample *first, size_t room)
{
	u8 head = head_prepare(packer, first);

	buffer_reserve(&packer->columns[COLUMN_WIDE], room * VARINT_MAX_SIZE);
	buffer_reserve(&packer->columns[COLUMN_NEW_IP], room * VARINT_MAX_SIZE);
	return head;
}

/* As in a run, but straight from the predictor. Returns what the two columns get. */
static inline u64 time_pack(struct packer *packer, u8 slot, u64 time_ns)
{
	struct predictor *predictor = packer->predictor;
	u64 *expected_ns = &predictor->periods[slot].expected_ns;
	u64 error_ns = time_ns - predictor->time_ns - *expected_ns, time = zigzag(error_ns);

	predictor->time_ns = time_ns;
	if (G_LIKELY(time < TIME_IS_WIDE)) {
		*expected_ns = interval_adapt(*expected_ns, error_ns);
		predictor->was_wide = false;
		return time;
	}
	*expected_ns = interval_after_wide(*expected_ns, error_ns, predictor->was_wide);
	predictor->was_wide = true;
	buffer_varint(&packer->columns[COLUMN_WIDE], time);
	return TIME_IS_WIDE;
}

void packer_add(struct packer *packer, const struct sample *sample)
{
	const struct sample_stack *stack = sample->stack;
	u8 head = head_prepare(packer, sample), *row = packer->fixed + packer->count++;

	row[COLUMN_HEAD * PACKER_MAX_SAMPLES] =
		head | (sample->mode & 1) * HEAD_MODE_LOW | (stack ? HEAD_PARTS : 0);
	row_put_halves(row, COLUMN_TIME_LOW, time_pack(packer, head & HEAD_SLOT, sample->time_ns));
	if (stack && stack->form == STACK_UNWOUND) {
		row_put_halves(row, COLUMN_IP_LOW,
			       unwound_stack_pack(&packer->stacks, sample, packer->columns));
		return;
	}
	buffer_reserve(&packer->columns[COLUMN_NEW_IP], VARINT_MAX_SIZE);
	ip_pack(packer, row, sample->ip, sample->mode & 1);
	if (stack)
		stack_pack(&packer->stacks, sample, packer->columns);
}
