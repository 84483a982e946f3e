// SPDX-License-Identifier: GPL-2.0-only
#include "capture/facts.h"

/* clang-format off */
#define SIZE_OF(member) sizeof(((struct record *)NULL)->member)
#define LAST(member) { offsetof(struct capture_facts, member), SIZE_OF(member) }
#define ALL(member, array) { offsetof(struct capture_facts, array), SIZE_OF(member), true }

/* Where each type is kept: the last record in a member, or all of them in an array. */
static const struct {
	size_t offset;
	size_t size;
	bool is_array;
} members[RECORD_PROCESS] = {
	[RECORD_MACHINE] = LAST(machine),
	[RECORD_SETUP] = LAST(setup),
	[RECORD_SWITCHES] = LAST(switches),
	[RECORD_ANALYSIS] = LAST(analysis),
	[RECORD_STEAL] = LAST(steal),
	[RECORD_USAGE] = LAST(usage),
	[RECORD_WRAPPING] = LAST(wrapping),
	[RECORD_END] = LAST(end),
	[RECORD_EVENT] = ALL(event, events),
	[RECORD_IMAGE] = ALL(image, images),
	[RECORD_KERNEL_SYMBOL] = ALL(kernel_symbol, kernel_symbols),
	[RECORD_JIT_SYMBOL] = ALL(jit_symbol, jit_symbols),
	[RECORD_JIT_CODE] = ALL(jit_code, jit_code),
	[RECORD_RUNTIME_FRAME] = ALL(runtime_frame, runtime_frames),
	[RECORD_RUNTIME_GAP] = ALL(runtime_gap, runtime_gaps),
	[RECORD_TOTALS] = ALL(totals, totals),
	[RECORD_NOTE] = ALL(note, notes),
	[RECORD_METRIC] = ALL(metric, metrics),
	[RECORD_CALLS] = ALL(calls, calls),
	[RECORD_ADVICE] = ALL(advice, advice),
};
/* clang-format on */

#define ARRAY_OF(facts, type) G_STRUCT_MEMBER(GArray *, facts, members[type].offset)

void facts_init(struct capture_facts *facts)
{
	*facts = (struct capture_facts){
		.machine = { .host_name = "",
			     .kernel_release = "",
			     .cpu_model = "",
			     .blip_version = "" },
		.setup = { .source = "", .command_line = "", .target = "" },
		.analysis = { .name = "", .view = "" },
		.storage = g_string_chunk_new(16 * KIB),
	};
	for (size_t type = 0; type < G_N_ELEMENTS(members); type++)
		if (members[type].is_array)
			ARRAY_OF(facts, type) = g_array_new(FALSE, TRUE, (guint)members[type].size);
}

void facts_deinit(struct capture_facts *facts)
{
	for (size_t type = 0; type < G_N_ELEMENTS(members); type++)
		if (members[type].is_array)
			g_array_unref(ARRAY_OF(facts, type));
	g_string_chunk_free(facts->storage);
	table_deinit(&facts->count_numbers);
}

static void event_add(GArray *events, const struct record_event *event)
{
	while (events->len <= event->index) {
		struct record_event unknown = { .index = events->len, .name = "" };

		g_array_append_val(events, unknown);
	}
	g_array_index(events, struct record_event, event->index) = *event;
}

/* A running count replaces the one before with the same type and @key. */
static void count_add(struct capture_facts *facts, enum record_type type, u64 key,
		      const void *fields)
{
	GArray *array = ARRAY_OF(facts, type);
	u64 number = table_get(&facts->count_numbers, key << 8 | type);

	if (!number) {
		number = g_array_set_size(array, array->len + 1)->len;
		table_put(&facts->count_numbers, key << 8 | type, number);
	}
	memcpy(array->data + (number - 1) * members[type].size, fields, members[type].size);
}

void facts_add(struct capture_facts *facts, const struct record *record)
{
	enum record_type type = record->type;
	struct record kept = *record;
	const void *fields = &kept.machine; /* where every member of the union starts */

	if (!record_is_fact(record) ||
	    (type == RECORD_METRIC && facts->metrics->len == CAPTURE_MAX_METRICS) ||
	    (type == RECORD_EVENT && kept.event.index >= SAMPLE_MAX_EVENTS) ||
	    (type == RECORD_TOTALS && kept.totals.event >= SAMPLE_MAX_EVENTS) ||
	    (type == RECORD_CALLS && kept.calls.index >= CAPTURE_MAX_COUNTED))
		return;
	record_keep(&kept, facts->storage);
	if (type == RECORD_EVENT)
		event_add(facts->events, &kept.event);
	else if (type == RECORD_TOTALS)
		count_add(facts, type, (u64)kept.totals.cpu << 8 | kept.totals.event, fields);
	else if (type == RECORD_CALLS)
		count_add(facts, type, kept.calls.index, fields);
	else if (members[type].is_array)
		g_array_append_vals(ARRAY_OF(facts, type), fields, 1);
	else
		memcpy(G_STRUCT_MEMBER_P(facts, members[type].offset), fields, members[type].size);
}
