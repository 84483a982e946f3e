// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "base/shortage.h"
#include "record/metric_probe.h"
#include "record/perf_events/attach_mode.h"
#include "record/sampler.h"

static void request_set_interval(struct source_request *request, u64 interval_ns)
{
	request->interval_ns = interval_ns;
	request->frequency_hz = MAX((NS_PER_S + interval_ns / 2) / interval_ns, 1);
}

void sampler_init(struct sampler *sampler, const struct record_settings *settings,
		  const struct notices *notices)
{
	struct source_request *request = &sampler->request;

	*request = (struct source_request){ settings, &sampler->target, settings->events,
					    .notices = notices };
	request_set_interval(request, settings->interval_ns ?: NS_PER_S / RECORD_DEFAULT_FREQUENCY);
	if (!request->events.count)
		request->events.events[request->events.count++] = event_default(true);
	sampler->cpu_watch.fd = -1;
}

bool sampler_open(struct sampler *sampler, struct task_tracker *tracker, struct loop *loop,
		  GArray *metrics, GError **error)
{
	if (!attach_mode_choose(&sampler->target, &sampler->request, error))
		return false;
	cpu_watch_init(&sampler->cpu_watch, &sampler->target.online);
	/* First, because the source's rings may use up the memory that a user can lock. */
	sampler->sideband = sideband_open(&sampler->request, tracker, loop, error);
	if (sampler->sideband)
		sampler->source = metric_probe_open(&sampler->request, metrics, error);
	if (sampler->source && sampler->source->interval_ns)
		request_set_interval(&sampler->request, sampler->source->interval_ns);
	return sampler->source;
}

void sampler_close(struct sampler *sampler, struct loop *loop)
{
	sampler->is_running = false;
	if (sampler->cpu_watch.fd >= 0)
		loop_unwatch(loop, sampler->cpu_watch.fd);
	cpu_watch_deinit(&sampler->cpu_watch);
	g_clear_pointer(&sampler->sideband, sideband_close);
	g_clear_pointer(&sampler->source, source_close);
	attach_mode_close(&sampler->target);
}

bool sampler_start(struct sampler *sampler, struct capture_output *output, u64 start_ns,
		   GError **error)
{
	sampler->is_running = !sampler->request.settings->start_paused;
	if (sampler->is_running)
		return source_resume(sampler->source, error);
	capture_output_add(output,
			   &(struct record){ RECORD_PAUSE, .pause = { start_ns, 0, true } });
	return true;
}

void sampler_set_paused(struct sampler *sampler, bool paused)
{
	GError *error = NULL;

	if (sampler->is_running == !paused || (!paused && sampler->end))
		return;
	sampler->is_running = !paused;
	sampler->pausing(sampler->context, paused);
	if (!(paused ? source_pause : source_resume)(sampler->source, &error))
		sampler_fail(sampler, error);
}

void sampler_set_overrun(struct sampler *sampler, bool overruns, u64 time_ns)
{
	struct overrun *overrun = &sampler->source->overrun;

	time_ns = MAX(time_ns, overrun->since_ns);
	*overrun = (struct overrun){ overrun_until(*overrun, time_ns), overruns ? time_ns : 0 };
}

bool sampler_follow_cpus(struct sampler *sampler, struct capture_output *output, bool was_woken)
{
	struct cpu_arrivals arrivals;
	GError *error = NULL;

	if (!cpu_watch_check(&sampler->cpu_watch, was_woken, &arrivals) || sampler->end)
		return false;
	if (!sideband_rejoin(sampler->sideband, &arrivals.cpus, arrivals.since_ns, &error) ||
	    !source_rejoin(sampler->source, &arrivals.cpus, &error)) {
		sampler_fail(sampler, error);
		return false;
	}
	for (u32 cpu = 0; cpu < CPU_LIMIT && !sampler->request.settings->cpus; cpu++)
		if (cpu_list_has(&arrivals.cpus, cpu) && !cpu_list_has(&sampler->target.cpus, cpu))
			capture_output_warn(
				output,
				"warning: CPU %u was added to the machine during the recording, "
				"and is not sampled; record again",
				cpu);
	return true;
}

struct record_totals totals_sum(const GArray *all)
{
	struct record_totals sum = {};

	array_for_each(const struct record_totals, totals, all) {
		sum.fired += totals->fired;
		sum.enabled_ns += totals->event ? 0 : totals->enabled_ns;
	}
	return sum;
}

void sampler_stop(struct sampler *sampler, enum end_reason reason)
{
	if (sampler->end)
		return;
	sampler->end = reason;
	sampler_set_paused(sampler, true);
	sampler->end_ns = monotonic_ns();
}

void sampler_fail(struct sampler *sampler, GError *error)
{
	shortage_check(&error);
	if (sampler->failure)
		g_error_free(error);
	else
		sampler->failure = error;
	sampler_stop(sampler, END_FAILURE);
}
