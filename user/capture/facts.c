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
	[RECORD_END] = LAST(end),
	[RECORD_EVENT] = ALL(event, events),
	[RECORD_IMAGE] = ALL(image, images),
	[RECORD_KERNEL_SYMBOL] = ALL(kernel_symbol, kernel_symbols),
	[RECORD_JIT_SYMBOL] = ALL(jit_symbol, jit_symbols),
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
		.totals_index = g_hash_table_new(NULL, NULL),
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
	g_hash_table_unref(facts->totals_index);
}

static void event_add(GArray *events, const struct record_event *event)
{
	if (event->index >= SAMPLE_MAX_EVENTS)
		return;
	while (events->len <= event->index) {
		struct record_event unknown = { .index = events->len, .name = "" };

		g_array_append_val(events, unknown);
	}
	g_array_index(events, struct record_event, event->index) = *event;
}

static void totals_add(struct capture_facts *facts, const struct record_totals *totals)
{
	void *key = GSIZE_TO_POINTER((size_t)totals->cpu << 32 | totals->event);
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(facts->totals_index, key));

	if (totals->event >= SAMPLE_MAX_EVENTS)
		return;
	if (!number) {
		number = g_array_set_size(facts->totals, facts->totals->len + 1)->len;
		g_hash_table_insert(facts->totals_index, key, GUINT_TO_POINTER(number));
	}
	g_array_index(facts->totals, struct record_totals, number - 1) = *totals;
}

static void calls_add(GArray *all, const struct record_calls *calls)
{
	array_for_each(struct record_calls, known, all) {
		if (known->index == calls->index) {
			*known = *calls;
			return;
		}
	}
	if (calls->index < CAPTURE_MAX_COUNTED)
		g_array_append_vals(all, calls, 1);
}

void facts_add(struct capture_facts *facts, const struct record *record)
{
	enum record_type type = record->type;
	struct record kept = *record;
	const void *fields = &kept.machine; /* where every member of the union starts */

	if (!record_is_fact(record) ||
	    (type == RECORD_METRIC && facts->metrics->len == CAPTURE_MAX_METRICS))
		return;
	record_keep(&kept, facts->storage);
	if (type == RECORD_EVENT)
		event_add(facts->events, &kept.event);
	else if (type == RECORD_TOTALS)
		totals_add(facts, &kept.totals);
	else if (type == RECORD_CALLS)
		calls_add(facts->calls, &kept.calls);
	else if (members[type].is_array)
		g_array_append_vals(ARRAY_OF(facts, type), fields, 1);
	else
		memcpy(G_STRUCT_MEMBER_P(facts, members[type].offset), fields, members[type].size);
}
