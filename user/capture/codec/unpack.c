// SPDX-License-Identifier: GPL-2.0-only
#include "capture/codec/unpack.h"

void unpacker_init(struct unpacker *unpacker, u16 version)
{
	*unpacker = (struct unpacker){ .version = version,
				       .ips = g_array_new(FALSE, TRUE, sizeof(u64)) };
	unpacker_restart(unpacker);
}

void unpacker_deinit(struct unpacker *unpacker)
{
	predictors_deinit(&unpacker->predictors);
	g_array_unref(unpacker->ips);
	stack_unpacker_deinit(&unpacker->stacks);
}

void unpacker_restart(struct unpacker *unpacker)
{
	memset(unpacker->columns, 0, sizeof(unpacker->columns));
	predictors_deinit(&unpacker->predictors);
	unpacker->predictor = predictors_get(&unpacker->predictors, 0);
	g_array_set_size(unpacker->ips, 1);
	memset(unpacker->new_ip, 0, sizeof(unpacker->new_ip));
	stack_unpacker_restart(&unpacker->stacks);
}

void unpacker_limit(struct unpacker *unpacker, struct stack_load most)
{
	unpacker->stacks.snapshots.max_size = most.snapshot_size;
	unpacker->stacks.frames_left = most.frame_count;
}

void unpacker_load(struct unpacker *unpacker, struct cursor fields)
{
	memset(unpacker->columns, 0, sizeof(unpacker->columns));
	for (u64 i = 0; cursor_left(&fields); i++) {
		u64 number = unpacker->version == 1 ? i : cursor_varint(&fields);
		struct cursor column = cursor_split(&fields, cursor_varint(&fields));

		if (number < COLUMN_COUNT)
			unpacker->columns[number] = column;
	}
	unpacker->stacks.snapshots.words.distance_bits_used = 0;
	unpacker->stacks.snapshots.words.literal_bits_used = 0;
}

static void context_unpack(struct unpacker *unpacker)
{
	struct cursor *in = &unpacker->columns[COLUMN_CONTEXT];
	u16 cpu = (u16)cursor_varint(in);
	u8 event = (u8)cursor_varint(in);
	struct predictor *predictor = predictors_get(&unpacker->predictors, (u32)cpu << 8 | event);

	predictor->traits = (u32)cursor_varint(in);
	predictor->pid += (u32)unzigzag(cursor_varint(in));
	predictor->tid = predictor->pid + (u32)unzigzag(cursor_varint(in));
	unpacker->predictor = predictor;
}

static inline u16 halves_unpack(struct unpacker *unpacker, enum column low)
{
	struct cursor *in = &unpacker->columns[low];

	if (G_UNLIKELY(!cursor_left(in) || !cursor_left(in + 1))) {
		cursor_fail(in);
		return 0;
	}
	return (u16)(*in[0].at++ | *in[1].at++ << 8);
}

static void time_unpack(struct unpacker *unpacker, u8 head)
{
	struct cursor *wide = &unpacker->columns[COLUMN_WIDE];
	u16 time = halves_unpack(unpacker, COLUMN_TIME_LOW);
	struct predictor *predictor = unpacker->predictor;
	struct period *period = &predictor->periods[head & HEAD_SLOT];
	bool is_wide = time == TIME_IS_WIDE;
	u64 error_ns;

	if (head & HEAD_NEW_WEIGHT)
		predictor_set_weight(predictor, head & HEAD_SLOT,
				     predictor->periods[predictor->slot].weight +
					     unzigzag(cursor_varint(wide)));
	error_ns = unzigzag(is_wide ? cursor_varint(wide) : time);
	predictor->time_ns += period->expected_ns + error_ns;
	period->expected_ns =
		is_wide ? interval_after_wide(period->expected_ns, error_ns, predictor->was_wide) :
			  interval_adapt(period->expected_ns, error_ns);
	predictor->was_wide = is_wide;
}

static u64 ip_unpack(struct unpacker *unpacker, bool mode_low)
{
	u16 number = halves_unpack(unpacker, COLUMN_IP_LOW);
	u64 *last = &unpacker->new_ip[mode_low];

	if (number >= unpacker->ips->len) {
		cursor_fail(&unpacker->columns[COLUMN_IP_LOW]);
		return 0;
	}
	if (number)
		return g_array_index(unpacker->ips, u64, number);
	*last += unzigzag(cursor_varint(&unpacker->columns[COLUMN_NEW_IP]));
	if (unpacker->ips->len <= IP_MAX_NUMBER)
		g_array_append_vals(unpacker->ips, last, 1);
	return *last;
}

/* Sets the sample's address, and its stack if it has one. */
static bool parts_unpack(struct unpacker *unpacker, struct sample *sample, bool mode_low)
{
	const struct stack_shape *shape;

	if (unpacker->version == 1) {
		sample->ip = ip_unpack(unpacker, mode_low);
		return stack_unpack_format_1(&unpacker->stacks, unpacker->columns, sample);
	}
	shape = shape_unpack(&unpacker->stacks, unpacker->columns, mode_low);
	if (!shape)
		return false;
	sample->ip = shape->form == STACK_UNWOUND ? halves_unpack(unpacker, COLUMN_IP_LOW) :
						    ip_unpack(unpacker, mode_low);
	return !(shape->parts & PART_STACK) ||
	       stack_unpack(&unpacker->stacks, unpacker->columns, shape, sample);
}

bool unpacker_next(struct unpacker *unpacker, struct sample *sample)
{
	u8 head = cursor_u8(&unpacker->columns[COLUMN_HEAD]);
	bool mode_low = head & HEAD_MODE_LOW;
	const struct predictor *predictor;
	bool failed = false;

	if (head & HEAD_NEW_CONTEXT)
		context_unpack(unpacker);
	time_unpack(unpacker, head);
	predictor = unpacker->predictor;
	*sample = (struct sample){
		.time_ns = predictor->time_ns,
		.weight = predictor->periods[head & HEAD_SLOT].weight,
		.pid = predictor->pid,
		.tid = predictor->tid,
		.cpu = (u16)(predictor->key >> 8),
		.event = (u8)predictor->key,
		.mode = (u8)((predictor->traits & ~1U) | mode_low),
		.exact = predictor->traits & 1,
	};
	if (!(head & HEAD_PARTS))
		sample->ip = ip_unpack(unpacker, mode_low);
	else if (!parts_unpack(unpacker, sample, mode_low))
		return false;
#pragma GCC unroll 32
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		failed |= unpacker->columns[i].failed;
	return !failed;
}
