// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "record/live_timeline.h"
#include "record/perf_events/forwarder.h"

/* The longest that a side-band record is taken to be on its way to a ring. */
#define SETTLE_SLACK_NS (20 * NS_PER_MS)
#define GAP_AFTERMATH_NS (2 * NS_PER_S)
#define ROOMY_SIZE (64 * MIB)

static void file_mapped(void *context, const struct record_mapping *mapping, int fd)
{
	const struct live_timeline *live = context;

	process_set_add_file(live->processes, mapping, fd);
	plugins_call(live->plugins, file_mapped, mapping, fd);
}

static void record_added(void *context, const struct record *record)
{
	const struct live_timeline *live = context;

	process_set_add_record(live->processes, record);
	if (live->code)
		live_code_add_record(live->code, record);
	if (record->type == RECORD_PROCESS || record->type == RECORD_EXEC ||
	    (record->type == RECORD_FORK && record->task.pid != record->task.parent_pid))
		plugins_call(live->plugins, process_begun, record);
}

void live_timeline_init(struct live_timeline *live, const struct sampler *sampler,
			struct capture_output *output, const GArray *plugins)
{
	*live = (struct live_timeline){ sampler, output, plugins,
					process_set_new(sampler->request.settings->call_graph) };
	live->tracker = (struct task_tracker){ &output->sorter, file_mapped, record_added, live };
	task_tracker_init(&live->tracker);
}

static void processes_read(struct live_timeline *live)
{
	g_autoptr(GArray) pids = NULL;

	live->reread_ns = monotonic_ns();
	pids = target_list_processes(&live->sampler->target);
	array_for_each(const u32, pid, pids) {
		task_tracker_read_process(&live->tracker, *pid);
		/* On a large machine this loop takes long enough for the rings to fill. */
		sideband_drain(live->sampler->sideband);
	}
}

void live_timeline_mend(struct live_timeline *live)
{
	if (sideband_gap_end(live->sampler->sideband) > live->reread_ns && !live->sampler->end)
		processes_read(live);
}

/* After a gap, an orphan is no longer among the target's descendants: only its samples show it. */
static bool needs_reading(const struct live_timeline *live, u32 pid)
{
	const struct process *process =
		timeline_process(capture_writer_timeline(live->output->writer), pid, UINT64_MAX);
	u64 gap_end_ns = sideband_gap_end(live->sampler->sideband);

	if (!process || process->gap_ns != UINT64_MAX)
		return true;
	return gap_end_ns && process->since_ns < gap_end_ns + GAP_AFTERMATH_NS &&
	       monotonic_ns() < gap_end_ns + 2 * GAP_AFTERMATH_NS &&
	       process->until_ns == UINT64_MAX && !process->space.current;
}

void live_timeline_check(struct live_timeline *live, const GArray *pids)
{
	array_for_each(const u32, pid, pids)
		if (!live->sampler->end && needs_reading(live, *pid))
			task_tracker_read_process(&live->tracker, *pid);
}

static void record_write(void *context, const struct record *record)
{
	const struct live_timeline *live = context;

	plugins_call(live->plugins, observe, record);
	capture_write(live->output->writer, record);
}

void live_timeline_catch_up(struct live_timeline *live)
{
	/* The forwarder may have to wait for a CPU for longer than the slack. */
	if (live->sampler->target.forwarder)
		forwarder_await(live->sampler->target.forwarder, monotonic_ns());
	sideband_drain(live->sampler->sideband);
}

/* Writes the records up to @until_ns. */
static void records_write(struct live_timeline *live, u64 until_ns)
{
	live_timeline_catch_up(live);
	live_timeline_mend(live);
	live->settled_ns = until_ns;
	record_sorter_release(&live->output->sorter, live->settled_ns, record_write, live);
}

/*
 * No slack is needed yet: a record that is still on its way gets a later time, but one from before
 * the first sample. In a small capture, the facts must get their room first.
 */
void live_timeline_start(struct live_timeline *live)
{
	u64 size_limit = live->output->file.limit.size ?: UINT64_MAX;

	sideband_survey(live->sampler->sideband);
	if (live->sampler->target.scope == SCOPE_COMMAND)
		return;
	processes_read(live);
	if (size_limit >= ROOMY_SIZE)
		records_write(live, monotonic_ns());
}

u64 live_timeline_tend_runtimes(struct live_timeline *live, u64 now_ns)
{
	process_set_advance(live->processes, sideband_quiet_ns(live->sampler->sideband));
	return process_set_tend(live->processes, now_ns);
}

static void fact_write(void *output, const struct record *record)
{
	capture_output_add(output, record);
}

void live_timeline_write_runtimes(struct live_timeline *live)
{
	struct runtime_facts *facts = process_set_services(live->processes)->facts;
	struct capture_writer *writer = live->output->writer;

	runtime_facts_release(facts, capture_writer_timeline(writer), live->settled_ns, fact_write,
			      live->output);
	runtime_facts_note_freed_code(facts, capture_writer_take_freed_code(writer));
}

void live_timeline_settle(struct live_timeline *live, bool is_last)
{
	u64 now_ns = monotonic_ns();

	task_tracker_retry(&live->tracker);
	plugins_call(live->plugins, tick, now_ns);
	records_write(live, is_last ? UINT64_MAX : MAX(now_ns - SETTLE_SLACK_NS, live->settled_ns));
	live_timeline_write_runtimes(live);
	if (!is_last)
		process_set_settle(live->processes, capture_writer_timeline(live->output->writer),
				   live->settled_ns);
}
