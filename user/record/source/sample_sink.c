// SPDX-License-Identifier: GPL-2.0-only
#include "record/source/sample_sink.h"

void intake_discard(struct intake *intake, const struct sample *sample)
{
	if (!intake->first_discarded_ns)
		intake->first_discarded_ns = sample->time_ns;
	intake->last_discarded_ns = sample->time_ns;
	intake->discarded[sample->event]++;
}

void intake_note_pid(struct intake *intake, u32 pid)
{
	intake->last_pid = pid;
	if (pid)
		table_put(&intake->pids, pid, true);
}

void intake_stint(struct intake *intake, const struct record *record)
{
	if (record->stint.sample.ip)
		intake_note(intake, &record->stint.sample);
	for (size_t i = 0; i < stint_waker_depth(&record->stint); i++)
		intake_note_kernel_addr(intake, stint_waker_addr(&record->stint, i) - 1);
	capture_stream_write(intake->stream, record);
}

void intake_loss(struct intake *intake, enum record_type type, const struct record_loss *loss)
{
	if (loss->cause == LOSS_HARDWARE)
		intake->dropped += loss->count;
	if (type == RECORD_LOSS)
		intake->lost += loss->count;
	else if (type == RECORD_SWITCH_LOSS)
		intake->lost_switches_ns += loss->until_ns - loss->time_ns;
	capture_stream_write(intake->stream, &(struct record){ .type = type, .loss = *loss });
}
