// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/capture_events.h"

#define FIRST_JOIN_NS (10 * NS_PER_MS)
#define MAX_LOSS_SPANS 1024

static const struct loss_text loss_texts[LOSS_CAUSE_COUNT] = {
	[LOSS_RING_FULL] = {
		"ring_full",
		"the ring was full: the collector did not keep up",
	},
	[LOSS_DISK_SLOW] = {
		"disk_slow",
		"the output did not keep up",
	},
	[LOSS_KERNEL_THROTTLE] = {
		"kernel_throttle",
		"the kernel stopped the counter or skipped periods, so that time is missing",
	},
	[LOSS_BACKED_OFF] = {
		"backed_off",
		"the module lengthened the period to limit its cost; the weights make up for it",
	},
	[LOSS_HARDWARE] = {
		"hardware",
		"the hardware dropped them, as it does when two precise events fire together",
	},
};

const struct loss_text *loss_text(enum loss_cause cause)
{
	return &loss_texts[cause];
}

void chronicle_init(struct chronicle *chronicle, u64 start_ns)
{
	*chronicle = (struct chronicle){
		.start_ns = start_ns,
		.marks = g_array_new(FALSE, FALSE, sizeof(struct mark)),
		.pauses = g_array_new(FALSE, FALSE, sizeof(struct pause_span)),
		.losses = g_array_new(FALSE, FALSE, sizeof(struct loss_span)),
		.join_ns = FIRST_JOIN_NS,
		.open_pauses = g_hash_table_new(NULL, NULL),
		.storage = g_string_chunk_new(256),
	};
}

void chronicle_deinit(struct chronicle *chronicle)
{
	g_array_unref(chronicle->marks);
	g_array_unref(chronicle->pauses);
	g_array_unref(chronicle->losses);
	g_hash_table_unref(chronicle->open_pauses);
	g_string_chunk_free(chronicle->storage);
}

static u64 elapsed_ns(const struct chronicle *chronicle, u64 time_ns)
{
	return time_ns - MIN(time_ns, chronicle->start_ns);
}

static void mark_add(struct chronicle *chronicle, const struct record_task *record)
{
	struct mark mark = { .time_ns = elapsed_ns(chronicle, record->time_ns) };

	if (chronicle->mark_count++ >= CHRONICLE_MAX_ENTRIES)
		return;
	mark.name = g_string_chunk_insert_const(chronicle->storage, record->name);
	g_array_append_val(chronicle->marks, mark);
}

static void pause_begin(struct chronicle *chronicle, u32 pid, u64 time_ns)
{
	struct pause_span pause = { elapsed_ns(chronicle, time_ns), UINT64_MAX, pid };

	if (g_hash_table_contains(chronicle->open_pauses, GUINT_TO_POINTER(pid)))
		return;
	if (chronicle->pause_count++ < CHRONICLE_MAX_ENTRIES)
		g_array_append_val(chronicle->pauses, pause);
	g_hash_table_insert(chronicle->open_pauses, GUINT_TO_POINTER(pid),
			    GSIZE_TO_POINTER(chronicle->pause_count));
}

static void pause_end(struct chronicle *chronicle, u32 pid, u64 time_ns)
{
	void *key = GUINT_TO_POINTER(pid);
	size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(chronicle->open_pauses, key));

	if (number && number <= chronicle->pauses->len)
		g_array_index(chronicle->pauses, struct pause_span, number - 1).until_ns =
			elapsed_ns(chronicle, time_ns);
	g_hash_table_remove(chronicle->open_pauses, key);
}

static void pause_apply(struct chronicle *chronicle, const struct record_pause *record)
{
	if (record->paused) {
		pause_begin(chronicle, record->pid, record->time_ns);
		return;
	}
	pause_end(chronicle, record->pid, record->time_ns);
	if (!record->pid) {
		/* Resuming the recording overrides the processes' own pauses. */
		g_autoptr(GList) pids = g_hash_table_get_keys(chronicle->open_pauses);

		for (GList *pid = pids; pid; pid = pid->next)
			pause_end(chronicle, GPOINTER_TO_UINT(pid->data), record->time_ns);
	}
}

static int loss_compare(const void *a, const void *b)
{
	const struct loss_span *left = a, *right = b;

	return COMPARE(left->from_ns, right->from_ns) ?: COMPARE(left->cause, right->cause);
}

static void losses_join(struct chronicle *chronicle)
{
	struct loss_span *open[LOSS_CAUSE_COUNT] = {};
	u32 count = 0;

	g_array_sort(chronicle->losses, loss_compare);
	array_for_each(struct loss_span, loss, chronicle->losses) {
		struct loss_span *last = open[loss->cause];

		if (last &&
		    loss->from_ns - MIN(loss->from_ns, last->until_ns) <= chronicle->join_ns) {
			last->until_ns = MAX(last->until_ns, loss->until_ns);
			last->samples += loss->samples;
		} else {
			last = &g_array_index(chronicle->losses, struct loss_span, count++);
			*last = *loss;
			open[last->cause] = last;
		}
	}
	g_array_set_size(chronicle->losses, count);
}

static void losses_shrink(struct chronicle *chronicle)
{
	for (losses_join(chronicle); chronicle->losses->len > MAX_LOSS_SPANS;
	     losses_join(chronicle))
		chronicle->join_ns *= 2;
}

static void loss_add(struct chronicle *chronicle, const struct record *record)
{
	bool is_throttle = record->type == RECORD_THROTTLE;
	struct loss_span loss = {
		.from_ns = elapsed_ns(chronicle, record->loss.time_ns),
		.until_ns = elapsed_ns(chronicle, MAX(record->loss.time_ns, record->loss.until_ns)),
		.samples = record->loss.count,
		.cause = record->loss.cause,
	};

	if (record->loss.cause >= LOSS_CAUSE_COUNT || loss_is_throttle(loss.cause) != is_throttle)
		loss.cause = is_throttle ? LOSS_KERNEL_THROTTLE : LOSS_RING_FULL;
	chronicle->missing[loss.cause] += loss.samples;
	if (g_array_append_val(chronicle->losses, loss)->len >= 2 * MAX_LOSS_SPANS)
		losses_shrink(chronicle);
}

void chronicle_add(struct chronicle *chronicle, const struct record *record)
{
	switch (record->type) {
	case RECORD_MARK:
		mark_add(chronicle, &record->task);
		break;
	case RECORD_PAUSE:
		pause_apply(chronicle, &record->pause);
		break;
	case RECORD_EXIT:
		chronicle->exits++;
		if (record->task.pid && record->task.pid == record->task.tid)
			pause_end(chronicle, record->task.pid, record->time_ns);
		break;
	case RECORD_LOSS:
	case RECORD_THROTTLE:
		loss_add(chronicle, record);
		break;
	case RECORD_SWITCH_LOSS:
		chronicle->lost_switches += record->loss.count;
		chronicle->output_lost_switches |= record->loss.cause == LOSS_DISK_SLOW;
		chronicle->lost_switches_ns +=
			MAX(record->loss.until_ns, record->time_ns) - record->time_ns;
		break;
	case RECORD_GAP:
		chronicle->gap_ns += MAX(record->gap.until_ns, record->time_ns) - record->time_ns;
		break;
	case RECORD_RUN:
		chronicle->runs = MAX(chronicle->runs, record->step.number);
		break;
	default:
		break;
	}
}

void chronicle_finish(struct chronicle *chronicle, u64 end_ns)
{
	losses_shrink(chronicle);
	array_for_each(struct pause_span, pause, chronicle->pauses)
		if (pause->until_ns == UINT64_MAX)
			pause->until_ns = MAX(pause->from_ns, elapsed_ns(chronicle, end_ns));
}
