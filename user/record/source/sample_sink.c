// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/sample_sink.h"

void sample_sink_discard(struct sample_sink *sink, const struct sample *sample)
{
	if (!sink->first_discarded_ns)
		sink->first_discarded_ns = sink->last_discarded_ns = sample->time_ns;
	sink->first_discarded_ns = MIN(sink->first_discarded_ns, sample->time_ns);
	sink->last_discarded_ns = MAX(sink->last_discarded_ns, sample->time_ns);
	sink->discarded[sample->event]++;
}

void sample_sink_note_pid(struct sample_sink *sink, u32 pid)
{
	sink->last_pid = pid;
	if (pid)
		table_put(&sink->pids, pid, true);
}

void sample_sink_add_interval(struct sample_sink *sink, const struct record *record)
{
	if (record->interval.sample.ip)
		sample_sink_note(sink, &record->interval.sample);
	for (size_t i = 0; i < sched_interval_waker_depth(&record->interval); i++)
		sample_sink_note_kernel_addr(sink,
					     sched_interval_waker_addr(&record->interval, i) - 1);
	if (sink->unwinder)
		live_unwinder_add_interval(sink->unwinder, record);
	else
		capture_stream_write(sink->stream, record);
}

void sample_sink_add_loss(struct sample_sink *sink, enum record_type type,
			  const struct record_loss *loss)
{
	if (loss->cause == LOSS_HARDWARE)
		sink->dropped += loss->count;
	if (type == RECORD_LOSS)
		sink->lost += loss->count;
	else if (type == RECORD_SWITCH_LOSS)
		sink->lost_switches_ns += loss->until_ns - loss->time_ns;
	capture_stream_write(sink->stream, &(struct record){ .type = type, .loss = *loss });
}
