// SPDX-License-Identifier: GPL-2.0-only
/* Finds what holds for all amounts of each capture: its runs, and the state of its machine. */
#include <math.h>

#include "analyze/diff/survey.h"

/* As seen on a busy virtual machine, for code that lives in the core's own caches. */
#define DRIFT_OF_ONE_RUN 0.03
#define DRIFT_OF_RUNS 0.015
/*
 * A machine's speed wanders, so runs that follow each other are alike, and captures differ by more
 * than their runs suggest: by this many times the spread between the parts of one.
 */
#define DRIFT_PER_SPREAD 2
#define MOST_PARTS 5
#define LEAST_CHANCE 0.25
/* Load changes how often threads find that they must wait, by up to this factor. */
#define WAITS_LATITUDE 2
#define FAULTS_LATITUDE 1.02
/* About what a switch of tasks costs at most, which is on a virtual machine. */
#define SWITCH_MOST_NS (20.0 * NS_PER_US)
/* And an interrupt. */
#define INTERRUPT_NS (2.0 * NS_PER_US)
#define VIRTUAL_INTERRUPT_NS (20.0 * NS_PER_US)
#define MOST_INTERRUPTED 0.9
/* Of the intrusions, what a sample without a stack leaves in functions that serve programs too. */
#define STRAY_SHARE 0.1
/* What the machine may take without a preemption; and with them, where they were not counted. */
#define QUIET_INTRUSION 0.02
#define MOST_INTRUSION 0.25
/* The interrupts that lead to a preemption can cost as much as it does. */
#define INTRUSION_PER_PREEMPTION 2

static struct survey survey_make(const struct diff *diff, int index)
{
	const struct diff_side *side = &diff->sides[index];
	const struct capture_summary *capture = diff_capture(diff, index);
	struct tally all = side->data->stats[side->event].all, read = diff_event(diff, index)->read;
	bool is_excerpt = filter_has_time(side->data->options.filter) || capture->state.wrapped;
	u64 missing = capture->lost + capture->capture_events.missing[LOSS_KERNEL_THROTTLE];
	u64 runs = CLAMP(is_excerpt ? 0 : capture->capture_events.runs,
			 MAX(side->profile->labels.run_count, 1), UINT32_MAX);
	double squares = 0;
	u64 switches = capture->usage.waits + capture->usage.preemptions;

	array_for_each(struct cell, cell, side->profile->cells)
		squares += cell->squares;
	return (struct survey){
		.runs = (u32)runs,
		.whole = share_of(all.weight, runs),
		.sample_weight = all.weight ? squares / (double)all.weight :
					      share_of(read.weight, read.samples),
		.missing = share_of(missing, capture->samples),
		/* A thread that runs for less than a period at a time is hit by luck. */
		.chance = MAX(switches ? 1 - share_of(read.samples, switches) : 0, LEAST_CHANCE),
	};
}

/* Whatever the filters. */
static u64 capture_weight(const struct diff *diff, int side)
{
	return diff_event(diff, side)->read.weight + diff_event(diff, side)->not_sampled.weight;
}

static double origin_share(const struct diff *diff, int side, enum sample_origin origin)
{
	const struct profile *profile = diff->sides[side].profile;
	u64 weight = 0;

	array_for_each(struct cell, cell, profile->cells)
		if (cell_label(profile, cell, LABEL_ORIGIN) == origin)
			weight += cell->tally.weight;
	return share_of(weight, capture_weight(diff, side));
}

/* What the kernel counted in a run. All are 0 unless both captures have that. */
struct run_usage {
	double cpu_ns;
	double waits;
	double preemptions;
	double faults;
};

static struct run_usage run_usage(const struct diff *diff, int side)
{
	const struct record_usage *usage = &diff_capture(diff, side)->usage;
	u64 runs = MAX(diff_capture(diff, side)->capture_events.runs, 1);

	if (!usage->cpu_ns || !diff_capture(diff, !side)->usage.cpu_ns)
		return (struct run_usage){};
	return (struct run_usage){ share_of(usage->cpu_ns, runs), share_of(usage->waits, runs),
				   share_of(usage->preemptions, runs),
				   share_of(usage->faults, runs) };
}

/* In a run, the waits that the other capture's program did without. */
static double added_waits(const struct diff *diff, int side)
{
	return MAX(run_usage(diff, side).waits - WAITS_LATITUDE * run_usage(diff, !side).waits, 0);
}

/* A thread that is woken often preempts its waker, which is then the program's doing too. */
static double foreign_preemptions(const struct diff *diff, int side)
{
	return MAX(run_usage(diff, side).preemptions - added_waits(diff, side), 0);
}

static double added_waits_part(const struct diff *diff, int side, enum sample_origin origin)
{
	struct run_usage usage = run_usage(diff, side);
	double added = added_waits(diff, side);
	double switches =
		usage.waits + (origin == ORIGIN_SWITCH ? foreign_preemptions(diff, side) : 0);
	double switching_ns = usage.cpu_ns * origin_share(diff, side, origin);

	if (added <= 0 || switching_ns <= 0)
		return 0;
	return MIN(added / switches, added * SWITCH_MOST_NS / switching_ns);
}

static double preemptions_share(const struct diff *diff, int side)
{
	double cpu_ns = run_usage(diff, side).cpu_ns;

	return cpu_ns ? MIN(foreign_preemptions(diff, side) * SWITCH_MOST_NS / cpu_ns, 1) : 0;
}

/* The part of @origin, whose samples tell nothing, that is more than the machine can have taken. */
static double unexplained_part(const struct diff *diff, int side, enum sample_origin origin)
{
	const struct record_steal *steal = &diff_capture(diff, side)->steal;
	double share = origin_share(diff, side, origin);
	double explained = share_of(steal->stolen_ns, steal->all_ns);

	explained +=
		run_usage(diff, side).cpu_ns ?
			QUIET_INTRUSION + INTRUSION_PER_PREEMPTION * preemptions_share(diff, side) :
			MOST_INTRUSION;
	return share > explained ? 1 - explained / share : 0;
}

static bool faults_are_alike(const struct diff *diff)
{
	double before = run_usage(diff, DIFF_BEFORE).faults;
	double after = run_usage(diff, DIFF_AFTER).faults;

	return before > 0 && MAX(before, after) <= FAULTS_LATITUDE * MIN(before, after);
}

static void blames_assign(struct diff *diff, int side)
{
	struct blame *blames = diff->sides[side].blames;

	for (int origin = 0; origin < ORIGIN_COUNT; origin++)
		blames[origin] = (struct blame){ .own = 1, .in_kernel = origin != ORIGIN_USER };
	/* Without drift, the machine is taken to have been the same for both. */
	if (!diff->options.drift)
		return;
	blames[ORIGIN_SPIN].contended = 1;
	blames[ORIGIN_FRESH_PAGE].own = !faults_are_alike(diff);
	blames[ORIGIN_WAIT].contended = 1 - added_waits_part(diff, side, ORIGIN_WAIT);
	blames[ORIGIN_SWITCH].own = added_waits_part(diff, side, ORIGIN_SWITCH);
	blames[ORIGIN_INTRUSION].own = 0;
	blames[ORIGIN_UNNAMED].own = unexplained_part(diff, side, ORIGIN_UNNAMED);
	blames[ORIGIN_NOT_SAMPLED].own = unexplained_part(diff, side, ORIGIN_NOT_SAMPLED);
}

/* Those of the sampling timer count too, so a higher rate is a higher load. */
static double interrupts_share(const struct diff *diff, int side)
{
	const struct capture_summary *capture = diff_capture(diff, side);
	double cost_ns = capture->usage.is_virtual ? VIRTUAL_INTERRUPT_NS : INTERRUPT_NS;
	double share = (double)capture->usage.interrupt_hz * cost_ns / NS_PER_S;

	if (!capture->usage.interrupt_hz || !diff_capture(diff, !side)->usage.interrupt_hz)
		share = 0;
	return MIN(share + share_of(capture->steal.stolen_ns, capture->steal.all_ns),
		   MOST_INTERRUPTED);
}

static void load_measure(struct diff *diff, int index)
{
	const struct diff_side *side = &diff->sides[index];
	struct survey *survey = &diff->surveys[index];
	double sampled =
		origin_share(diff, index, ORIGIN_INTRUSION) +
		origin_share(diff, index, ORIGIN_SWITCH) * (1 - side->blames[ORIGIN_SWITCH].own);
	double all = share_of(capture_weight(diff, index), survey->runs);

	/* The kernel's samples may be missing or nameless. A typical switch costs half of the most.
	 */
	survey->load = MAX(sampled, preemptions_share(diff, index) / 2);
	survey->unseen_load = diff_sees_kernel(diff, index) ? survey->load - sampled : 0;
	survey->interrupted = interrupts_share(diff, index);
	survey->strays = side->has_stacks ? 0 : STRAY_SHARE * sampled * all;
}

/* Parts of several runs each, so that more runs narrow the intervals where they are independent. */
static void unrest_measure(struct diff *diff, int index)
{
	const struct diff_side *side = &diff->sides[index];
	struct survey *survey = &diff->surveys[index];
	u32 parts = MIN(survey->runs, MOST_PARTS), part_runs = survey->runs / parts;
	u32 skipped = survey->runs % parts;
	struct amount whole = {};
	double spread;

	if (parts == 1)
		return;
	array_for_each(struct cell, cell, side->profile->cells) {
		u32 run = cell_label(side->profile, cell, LABEL_RUN);

		if (run >= skipped)
			amount_add(&whole, (run - skipped) / part_runs, cell->tally, cell->squares,
				   &side->blames[cell_label(side->profile, cell, LABEL_ORIGIN)]);
	}
	spread = amount_variation(&whole, parts, survey->chance);
	/* A little of it is usual, and allowed for already. */
	if (spread > DRIFT_OF_RUNS)
		survey->unrest =
			DRIFT_PER_SPREAD * sqrt(spread * spread - DRIFT_OF_RUNS * DRIFT_OF_RUNS);
	survey->unrest_degrees = parts - 1;
}

void diff_survey(struct diff *diff)
{
	bool measures_drift = diff->options.drift < 0;

	for (int side = 0; side < DIFF_SIDES; side++)
		diff->surveys[side] = survey_make(diff, side);
	if (measures_drift)
		diff->options.drift = diff_has_runs(diff) ? DRIFT_OF_RUNS : DRIFT_OF_ONE_RUN;
	for (int side = 0; side < DIFF_SIDES; side++) {
		blames_assign(diff, side);
		if (diff->options.drift)
			load_measure(diff, side);
		if (measures_drift)
			unrest_measure(diff, side);
	}
}
