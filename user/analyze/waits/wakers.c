// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/function_match.h"
#include "analyze/waits/wakers.h"

/* What a function in an interrupt's stack says: an enum waker_id, or one of these. */
enum sign {
	SIGN_NONE = WAKER_FIRST_THREAD,
	SIGN_LOOPBACK,	/* delivers a packet that was queued on this machine */
	SIGN_BY_THREAD, /* the present thread runs the soft interrupts that it has raised */
	SIGN_ENTRY,	/* the interrupt's entry: its callers were merely interrupted */
};

static const struct name_rule signs[] = {
	{ WAKER_TIMER, "*hrtimer_* call_timer_fn* *run_timer* process_timeout" },
	{ WAKER_DISK, "blk_* bio_endio *_end_io folio_end_* nvme_* scsi_* virtblk_*" },
	{ SIGN_LOOPBACK, "process_backlog" },
	{ WAKER_NETWORK, "net_[rt]x_action sock_def_* tcp_* udp_*" },
	{ SIGN_BY_THREAD, "__local_bh_enable_ip" },
	{ SIGN_ENTRY, "*irq_exit* *handle_irq_event* *sysvec_* *common_interrupt el[01]_interrupt "
		      "run_ksoftirqd" },
	{ SIGN_NONE },
};

/* The span of a wait's pieces before the last, with the waker that the last piece names. */
struct long_wait {
	u64 from_ns;
	u64 until_ns;
	u32 tid;
	u32 waker;
};

void waker_finder_deinit(struct waker_finder *finder)
{
	table_deinit(&finder->signs);
	g_clear_pointer(&finder->long_waits, g_array_unref);
}

static u32 sign_of(struct waker_finder *finder, u64 return_addr)
{
	struct resolver *resolver = finder->data->resolver;
	struct sample call = { .ip = return_addr - 1, .mode = MODE_KERNEL };
	u32 location = resolver_leaf(resolver, &call, NULL);
	u32 sign = (u32)table_get(&finder->signs, location);

	if (!sign) {
		sign = name_rules_apply(
			signs, resolver_location(resolver, location, DETAIL_FUNCTION)->function);
		table_put(&finder->signs, location, sign);
	}
	return sign;
}

/*
 * Which interrupt ended a wait: the innermost function that tells decides. A loopback packet is
 * delivered in a soft interrupt but by its sender, so then this returns WAKER_FIRST_THREAD.
 */
static u32 interrupt_identify(struct waker_finder *finder,
			      const struct record_sched_interval *interval)
{
	u32 id = WAKER_UNKNOWN;
	bool is_loopback = false;

	for (size_t i = 0; i < sched_interval_waker_depth(interval); i++) {
		u32 sign = sign_of(finder, sched_interval_waker_addr(interval, i));

		if (sign == SIGN_BY_THREAD && is_loopback && interval->waker_tid)
			return WAKER_FIRST_THREAD;
		if (sign == SIGN_BY_THREAD || sign == SIGN_ENTRY)
			break;
		is_loopback |= sign == SIGN_LOOPBACK;
		if (!id && sign < SIGN_NONE)
			id = sign;
	}
	return id ?: WAKER_INTERRUPT;
}

/* The waker that this one piece of a wait names, or WAKER_UNKNOWN. */
static u32 waker_read(struct waker_finder *finder, const struct capture_reader *reader,
		      const struct record_sched_interval *interval)
{
	const char *name = interval->waker_name;
	struct sample_context context;

	if (interval->flags & INTERVAL_WOKEN_BY_INTERRUPT) {
		u32 id = interrupt_identify(finder, interval);

		if (id < WAKER_FIRST_THREAD)
			return id;
	}
	if (!interval->waker_tid)
		return WAKER_UNKNOWN;
	timeline_context(capture_timeline(reader), interval->waker_pid, interval->waker_tid,
			 sched_interval_end_ns(interval), &context);
	if (context.thread_name || !*name)
		name = context_thread_name(&context);
	return thread_table_waker(&finder->data->threads, name, interval->waker_pid,
				  interval->waker_tid);
}

static bool awaits_waker(const struct record_sched_interval *interval)
{
	return sched_interval_state(interval) >= STATE_BLOCKED &&
	       interval->flags & INTERVAL_CONTINUES && !interval->waker_tid &&
	       !(interval->flags & INTERVAL_WOKEN_BY_INTERRUPT);
}

/* Notes a long wait at its end. @starts has, by TID, 2 + the open wait's start, or else 0 or 1. */
static void piece_note(struct waker_finder *finder, const struct capture_reader *reader,
		       const struct record_sched_interval *interval, struct table *starts)
{
	const struct sample *sample = &interval->sample;
	u64 start = table_get(starts, sample->tid);

	if (start > 1 && !awaits_waker(interval)) {
		struct long_wait wait = { start - 2, sample->time_ns, sample->tid,
					  waker_read(finder, reader, interval) };

		g_array_append_val(finder->long_waits, wait);
		table_put(starts, sample->tid, 1);
	} else if (start <= 1 && awaits_waker(interval)) {
		table_put(starts, sample->tid, MIN(sample->time_ns, UINT64_MAX - 2) + 2);
	}
}

/* Spans that overlap compare equal, so that a search for a moment finds the span around it. */
static int long_wait_compare(const void *a_data, const void *b_data)
{
	const struct long_wait *a = a_data, *b = b_data;

	return COMPARE(a->tid, b->tid) ?: (a->from_ns >= b->until_ns) - (b->from_ns >= a->until_ns);
}

/* Fills long_waits by reading a capture's scheduling intervals again, without unwinding. */
static void look_ahead(struct waker_finder *finder, u32 capture)
{
	g_autoptr(CaptureReader) reader = dataset_read(finder->data, capture, finder->error);
	g_auto(Table) starts = {};
	struct sample_context context;

	if (!reader)
		return;
	capture_select_content(reader, CONTENT_SCHED_INTERVALS);
	for (const struct record *record; (record = capture_next(reader, &context));)
		if (record->type == RECORD_SCHED_INTERVAL)
			piece_note(finder, reader, &record->interval, &starts);
	g_array_sort(finder->long_waits, long_wait_compare);
}

u32 waker_find(struct waker_finder *finder, const struct resolved_sample *resolved)
{
	const struct capture_summary *capture =
		summary_capture(&finder->data->summary, resolved->capture);
	struct long_wait moment = { resolved->sample->time_ns, resolved->sample->time_ns + 1,
				    resolved->sample->tid };
	guint index;

	if (!awaits_waker(resolved->interval))
		return waker_read(finder, resolved->reader, resolved->interval);
	if (finder->long_waits_capture != resolved->capture + 1) {
		finder->long_waits_capture = resolved->capture + 1;
		g_clear_pointer(&finder->long_waits, g_array_unref);
		finder->long_waits = g_array_new(FALSE, FALSE, sizeof(struct long_wait));
		if (!wake_blindness_text(capture->switches.blind_spots))
			look_ahead(finder, resolved->capture);
	}
	if (!g_array_binary_search(finder->long_waits, &moment, long_wait_compare, &index))
		return WAKER_UNKNOWN;
	return g_array_index(finder->long_waits, struct long_wait, index).waker;
}

u32 waker_infer(u32 id, enum wait_kind kind)
{
	if (id != WAKER_INTERRUPT)
		return id;
	if (kind == WAIT_IO)
		return WAKER_DISK;
	return kind == WAIT_SLEEP || kind == WAIT_LOCK ? WAKER_TIMER : id;
}
