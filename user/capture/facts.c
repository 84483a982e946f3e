// SPDX-License-Identifier: GPL-2.0-only
#include "capture/facts.h"
#include "capture/record_layout.h"

#define array_of(type) g_array_new(FALSE, TRUE, sizeof(type))

void facts_init(struct capture_facts *facts)
{
	*facts = (struct capture_facts){
		.machine = { .host_name = "",
			     .kernel_release = "",
			     .cpu_model = "",
			     .blip_version = "" },
		.setup = { .source = "", .command_line = "", .target = "" },
		.analysis = { .name = "", .view = "" },
		.events = array_of(struct record_event),
		.images = array_of(struct record_image),
		.kernel_symbols = array_of(struct record_kernel_symbol),
		.jit_symbols = array_of(struct record_jit_symbol),
		.totals = array_of(struct record_totals),
		.notes = array_of(struct record_note),
		.metrics = array_of(struct record_metric),
		.calls = array_of(struct record_calls),
		.advice = array_of(struct record_advice),
		.storage = g_string_chunk_new(16 * KIB),
		.totals_index = g_hash_table_new(NULL, NULL),
	};
}

void facts_deinit(struct capture_facts *facts)
{
	g_array_unref(facts->events);
	g_array_unref(facts->images);
	g_array_unref(facts->kernel_symbols);
	g_array_unref(facts->jit_symbols);
	g_array_unref(facts->totals);
	g_array_unref(facts->notes);
	g_array_unref(facts->metrics);
	g_array_unref(facts->calls);
	g_array_unref(facts->advice);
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
	guint place = GPOINTER_TO_UINT(g_hash_table_lookup(facts->totals_index, key));

	if (totals->event >= SAMPLE_MAX_EVENTS)
		return;
	if (!place) {
		place = g_array_set_size(facts->totals, facts->totals->len + 1)->len;
		g_hash_table_insert(facts->totals_index, key, GUINT_TO_POINTER(place));
	}
	g_array_index(facts->totals, struct record_totals, place - 1) = *totals;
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
	struct record kept = *record;

	record_keep(&kept, facts->storage);
	switch (kept.type) {
	case RECORD_MACHINE:
		facts->machine = kept.machine;
		break;
	case RECORD_SETUP:
		facts->setup = kept.setup;
		break;
	case RECORD_ANALYSIS:
		facts->analysis = kept.analysis;
		break;
	case RECORD_SWITCHES:
		facts->switches = kept.switches;
		break;
	case RECORD_METRIC:
		if (facts->metrics->len < CAPTURE_MAX_METRICS)
			g_array_append_val(facts->metrics, kept.metric);
		break;
	case RECORD_CALLS:
		calls_add(facts->calls, &kept.calls);
		break;
	case RECORD_STEAL:
		facts->steal = kept.steal;
		break;
	case RECORD_USAGE:
		facts->usage = kept.usage;
		break;
	case RECORD_ADVICE:
		g_array_append_val(facts->advice, kept.advice);
		break;
	case RECORD_END:
		facts->end = kept.end;
		break;
	case RECORD_EVENT:
		event_add(facts->events, &kept.event);
		break;
	case RECORD_TOTALS:
		totals_add(facts, &kept.totals);
		break;
	case RECORD_IMAGE:
		g_array_append_val(facts->images, kept.image);
		break;
	case RECORD_KERNEL_SYMBOL:
		g_array_append_val(facts->kernel_symbols, kept.kernel_symbol);
		break;
	case RECORD_JIT_SYMBOL:
		g_array_append_val(facts->jit_symbols, kept.jit_symbol);
		break;
	case RECORD_NOTE:
		g_array_append_val(facts->notes, kept.note);
		break;
	default:
		break;
	}
}
