// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "base/shortage.h"
#include "record/plugins/call_counts.h"
#include "record/plugins/jit.h"
#include "record/plugins/rate_limit.h"
#include "record/plugins/regions/regions.h"
#include "record/plugins/steal_time.h"
#include "record/plugins/store/store.h"
#include "record/plugins/take_pmu.h"
#include "record/plugins/usage.h"
#include "record/state.h"

static const struct recorder_plugin *const all_parts[] = {
	&take_pmu_plugin,    &rate_limit_plugin, &jit_plugin,	&store_plugin, &regions_plugin,
	&call_counts_plugin, &steal_time_plugin, &usage_plugin, NULL,
};

bool plugins_open(struct recording *recording, GError **error)
{
	for (const struct recorder_plugin *const *ops = all_parts; *ops; ops++) {
		struct part part = { .ops = *ops };

		if (!part.ops->open(recording, &part.state, error))
			return false;
		if (part.state)
			g_array_append_val(recording->parts, part);
	}
	return true;
}

bool plugins_start(struct recording *recording, GError **error)
{
	array_for_each(const struct part, part, recording->parts)
		if (part->ops->start && !part->ops->start(part->state, error))
			return false;
	return true;
}

const struct record_settings *recording_settings(const struct recording *recording)
{
	return recording->settings;
}

const struct notices *recording_notices(const struct recording *recording)
{
	return &recording->notices;
}

const struct account *recording_owner(const struct recording *recording)
{
	return &recording->owner;
}

const struct account *recording_command_user(const struct recording *recording)
{
	return &recording->command_user;
}

void recording_watch(struct recording *recording, int fd, void (*ready)(void *context),
		     void *context)
{
	loop_watch(recording->loop, fd, ready, context);
}

void recording_unwatch(struct recording *recording, int fd)
{
	loop_unwatch(recording->loop, fd);
}

const char *recording_source_name(const struct recording *recording)
{
	return recording->source->ops->name;
}

int recording_output_fd(const struct recording *recording)
{
	return recording->file.fd;
}

const struct timeline *recording_timeline(const struct recording *recording)
{
	return capture_writer_timeline(recording->writer);
}

void recording_catch_up(struct recording *recording)
{
	sideband_drain(recording->sideband);
}

void recording_submit(struct recording *recording, const struct record *record)
{
	if (record_is_fact(record))
		capture_write(recording->writer, record);
	else
		record_sorter_add(&recording->sorter, record);
}

void recording_warn(struct recording *recording, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	notice(&recording->notices, "%s", text);
	recording_submit(recording, &(struct record){ .type = RECORD_NOTE, .note = { text } });
}

void recording_set_paused(struct recording *recording, bool paused)
{
	GError *error = NULL;

	if (recording->is_sampling == !paused || (!paused && recording->result.end))
		return;
	recording->is_sampling = !paused;
	plugins_call(recording, paused, paused);
	if (!(paused ? source_pause : source_resume)(recording->source, &error))
		recording_fail(recording, error);
}

void recording_set_overrun(struct recording *recording, bool overruns, u64 time_ns)
{
	struct overrun *overrun = &recording->source->overrun;

	time_ns = MAX(time_ns, overrun->since_ns);
	*overrun = (struct overrun){ overrun_until(*overrun, time_ns), overruns ? time_ns : 0 };
}

void recording_stop(struct recording *recording, enum end_reason reason)
{
	if (recording->result.end)
		return;
	recording->result.end = reason;
	recording_set_paused(recording, true);
	recording->end_ns = monotonic_ns();
}

void recording_close_when_done(struct recording *recording, int fd)
{
	g_array_append_val(recording->waiting_fds, fd);
}

void recording_fail(struct recording *recording, GError *error)
{
	shortage_check(&error);
	if (recording->failure)
		g_error_free(error);
	else
		recording->failure = error;
	recording_stop(recording, END_FAILURE);
}

void recording_heed_shortage(struct recording *recording)
{
	GError *error = NULL;

	if (shortage_check(&error))
		return;
	recording_fail(recording, error);
	recording->result.end = END_FAILURE;
}
