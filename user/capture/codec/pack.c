// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/pack.h"

void packer_init(struct packer *packer)
{
	*packer = (struct packer){ .fixed = g_malloc(FIXED_COLUMN_COUNT * PACKER_MAX_SAMPLES) };
	packer_restart(packer);
}

void packer_deinit(struct packer *packer)
{
	g_free(packer->fixed);
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buffer_deinit(&packer->columns[i]);
	predictors_deinit(&packer->predictors);
	table_deinit(&packer->ip_numbers);
	stack_model_deinit(&packer->stacks.model);
	dictionary_deinit(&packer->stacks.words.dictionary);
}

void packer_restart(struct packer *packer)
{
	predictors_deinit(&packer->predictors);
	packer->predictor = predictors_get(&packer->predictors, 0);
	table_clear(&packer->ip_numbers);
	memset(packer->new_ip, 0, sizeof(packer->new_ip));
	stack_model_clear(&packer->stacks.model);
	dictionary_clear(&packer->stacks.words.dictionary);
}

void packer_clear(struct packer *packer)
{
	packer->count = 0;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		buffer_clear(&packer->columns[i]);
}

void packer_finish(struct packer *packer)
{
	word_packer_finish(&packer->stacks.words, packer->columns);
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
	size_t size = packer->stacks.words.pending_count * sizeof(u32);

	for (enum column column = 0; column < COLUMN_COUNT; column++)
		size += packer_column(packer, column).size;
	return size;
}

void packer_add_context(struct packer *packer, const struct sample *sample)
{
	struct buffer *out = &packer->columns[COLUMN_CONTEXT];
	struct predictor *predictor =
		predictors_get(&packer->predictors, (u32)sample->cpu << 8 | sample->event);

	buffer_reserve(out, 5 * VARINT_MAX_SIZE);
	out->at = put_varint(out->at, sample->cpu);
	out->at = put_varint(out->at, sample->event);
	out->at = put_varint(out->at, sample_traits(sample));
	out->at = put_varint(out->at, zigzag((u64)sample->pid - predictor->pid));
	out->at = put_varint(out->at, zigzag((u64)sample->tid - sample->pid));
	predictor->traits = sample_traits(sample);
	predictor->pid = sample->pid;
	predictor->tid = sample->tid;
	packer->predictor = predictor;
}

/*
 * Returns the head bits for a weight that is not in its own slot. Two weights that want the same
 * slot get neighbouring ones, so that the few weights of a dithered period all stay known.
 */
u8 packer_add_weight(struct packer *packer, u64 weight)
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

void packer_add_ip(struct packer *packer, const struct sample *sample)
{
	u64 *last = &packer->new_ip[sample->mode & 1];

	buffer_varint(&packer->columns[COLUMN_NEW_IP], zigzag(sample->ip - *last));
	*last = sample->ip;
	if (packer->ip_numbers.count < IP_MAX_NUMBER)
		table_put(&packer->ip_numbers, sample->ip, packer->ip_numbers.count + 1);
}

/* Without stacks, this loop is most of what a sample costs the collector. */
size_t packer_repeat(struct packer *packer, struct point_run run)
{
	u8 *rows = packer->fixed + packer->count;
	u8 head = rows[-1] & (HEAD_SLOT | HEAD_MODE_LOW);
	struct predictor *predictor = packer->predictor;
	u64 expected_ns = predictor->periods[head & HEAD_SLOT].expected_ns,
	    time_ns = predictor->time_ns;
	const struct table numbers = packer->ip_numbers;
	size_t done = 0;

	for (size_t count = run.count; done < count; done++) {
		struct sample_point point = point_run_take(&run);
		u64 error_ns = point.time_ns - time_ns - expected_ns;
		u64 number = table_probe(&numbers, point.ip)->value;

		if (G_UNLIKELY(!number || zigzag(error_ns) >= TIME_IS_WIDE ||
			       point.time_ns < time_ns))
			break;
		row_fill(rows + done, zigzag(error_ns), number);
		expected_ns = interval_adapt(expected_ns, error_ns);
		time_ns = point.time_ns;
	}
	memset(rows + COLUMN_HEAD * PACKER_MAX_SAMPLES, head, done);
	packer->count += (u32)done;
	predictor->periods[head & HEAD_SLOT].expected_ns = expected_ns;
	predictor->time_ns = time_ns;
	predictor->was_wide &= !done;
	return done;
}
