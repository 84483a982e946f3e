// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/diff/noise.h"

/* The default drifts, as seen on a busy virtual machine for code that fits the core's caches. */
#define DRIFT_OF_ONE_RUN 0.03
#define DRIFT_OF_RUNS 0.015
/*
 * A machine's speed wanders, so consecutive runs are alike, and captures differ by more than their
 * runs suggest. The drift is this many times the spread between groups of runs in a capture.
 */
#define DRIFT_PER_SPREAD 2
#define MOST_RUN_GROUPS 5
#define LEAST_COUNT_VARIANCE 0.25
/* Load changes how often threads find that they must wait, by up to this factor. */
#define WAITS_LATITUDE 2
#define FAULTS_LATITUDE 1.02
/* About the most that a switch of tasks costs, as on a virtual machine. */
#define SWITCH_MOST_NS (20.0 * NS_PER_US)
/* What an interrupt costs, on real hardware and on a virtual machine. */
#define INTERRUPT_NS (2.0 * NS_PER_US)
#define VIRTUAL_INTERRUPT_NS (20.0 * NS_PER_US)
#define MOST_INTERRUPTED 0.9
/* Without stacks, this share of interrupts' time is in functions that serve programs too. */
#define STRAY_SHARE 0.1
/* The share that the machine may take besides preemptions, and in all if those were not counted. */
#define QUIET_INTRUSION 0.02
#define MOST_INTRUSION 0.25
/* The interrupts that lead to a preemption can cost as much as it does. */
#define INTRUSION_PER_PREEMPTION 2

static struct capture_noise noise_start(const struct diff_side *side)
{
	const struct capture_summary *capture = side_capture(side);
	struct tally all = side->data->stats[side->event].all, read = side_event(side)->read;
	bool is_excerpt = filter_has_time(side->data->options.filter) || capture->state.wrapped;
	u64 missing = capture->lost + capture->capture_events.missing[LOSS_KERNEL_THROTTLE];
	u64 runs = CLAMP(is_excerpt ? 0 : capture->capture_events.runs,
			 MAX(side->profile->labels.run_count, 1), UINT32_MAX);
	double squares = 0;
	u64 switches = capture->usage.waits + capture->usage.preemptions;

	array_for_each(struct cell, cell, side->profile->cells)
		squares += cell->squares;
	return (struct capture_noise){
		.runs = (u32)runs,
		.whole = share_of(all.weight, runs),
		.sample_weight = all.weight ? squares / (double)all.weight :
					      share_of(read.weight, read.samples),
		.missing = share_of(missing, capture->samples),
		/* A thread that runs for less than a period at a time is sampled by chance. */
		.count_variance = MAX(switches ? 1 - share_of(read.samples, switches) : 0,
				      LEAST_COUNT_VARIANCE),
	};
}

/* The weight of all samples, before the filters. */
static u64 capture_weight(const struct diff_side *side)
{
	return side_event(side)->read.weight + side_event(side)->not_sampled.weight;
}

static double origin_share(const struct diff_side *side, enum sample_origin origin)
{
	u64 weight = 0;

	array_for_each(struct cell, cell, side->profile->cells)
		if (cell_label(side->profile, cell, LABEL_ORIGIN) == origin)
			weight += cell->tally.weight;
	return share_of(weight, capture_weight(side));
}

/* The kernel's counts, per run. All are 0 unless both captures have such counts. */
struct run_usage {
	double cpu_ns;
	double waits;
	double preemptions;
	double faults;
};

static struct run_usage run_usage(const struct diff_side *side)
{
	const struct record_usage *usage = &side_capture(side)->usage;
	u64 runs = MAX(side_capture(side)->capture_events.runs, 1);

	if (!usage->cpu_ns || !side_capture(side->other)->usage.cpu_ns)
		return (struct run_usage){};
	return (struct run_usage){ share_of(usage->cpu_ns, runs), share_of(usage->waits, runs),
				   share_of(usage->preemptions, runs),
				   share_of(usage->faults, runs) };
}

/* The waits per run beyond what load could have made of the other capture's. */
static double added_waits(const struct diff_side *side)
{
	return MAX(run_usage(side).waits - WAITS_LATITUDE * run_usage(side->other).waits, 0);
}

/* The preemptions due to load. Each added wait excuses one, as a woken thread often preempts. */
static double foreign_preemptions(const struct diff_side *side)
{
	return MAX(run_usage(side).preemptions - added_waits(side), 0);
}

static double added_waits_fraction(const struct diff_side *side, enum sample_origin origin)
{
	struct run_usage usage = run_usage(side);
	double added = added_waits(side);
	double switches = usage.waits + (origin == ORIGIN_SWITCH ? foreign_preemptions(side) : 0);
	double switching_ns = usage.cpu_ns * origin_share(side, origin);

	if (added <= 0 || switching_ns <= 0)
		return 0;
	return MIN(added / switches, added * SWITCH_MOST_NS / switching_ns);
}

static double preemptions_share(const struct diff_side *side)
{
	double cpu_ns = run_usage(side).cpu_ns;

	return cpu_ns ? MIN(foreign_preemptions(side) * SWITCH_MOST_NS / cpu_ns, 1) : 0;
}

/* For an @origin that may be anyone's work: the fraction of it that load cannot explain. */
static double unexplained_fraction(const struct diff_side *side, enum sample_origin origin)
{
	const struct record_steal *steal = &side_capture(side)->steal;
	double share = origin_share(side, origin);
	double explained = share_of(steal->stolen_ns, steal->all_ns);

	explained += run_usage(side).cpu_ns ?
			     QUIET_INTRUSION + INTRUSION_PER_PREEMPTION * preemptions_share(side) :
			     MOST_INTRUSION;
	return share > explained ? 1 - explained / share : 0;
}

static bool faults_are_alike(const struct diff_side *side)
{
	double own = run_usage(side).faults, other = run_usage(side->other).faults;

	return own > 0 && MAX(own, other) <= FAULTS_LATITUDE * MIN(own, other);
}

static void attributions_set(struct attribution *attributions, const struct diff_side *side,
			     double drift)
{
	for (int origin = 0; origin < ORIGIN_COUNT; origin++)
		attributions[origin] =
			(struct attribution){ .own = 1, .in_kernel = origin != ORIGIN_USER };
	/* With --drift 0, the machine is taken to have been the same for both captures. */
	if (!drift)
		return;
	attributions[ORIGIN_SPIN].contended = 1;
	attributions[ORIGIN_FRESH_PAGE].own = !faults_are_alike(side);
	attributions[ORIGIN_WAIT].contended = 1 - added_waits_fraction(side, ORIGIN_WAIT);
	attributions[ORIGIN_SWITCH].own = added_waits_fraction(side, ORIGIN_SWITCH);
	attributions[ORIGIN_INTRUSION].own = 0;
	attributions[ORIGIN_UNNAMED].own = unexplained_fraction(side, ORIGIN_UNNAMED);
	attributions[ORIGIN_NOT_SAMPLED].own = unexplained_fraction(side, ORIGIN_NOT_SAMPLED);
}

/* The share of interrupts and stolen time. The sampling timer counts: a higher rate adds load. */
static double interrupts_share(const struct diff_side *side)
{
	const struct capture_summary *capture = side_capture(side);
	double cost_ns = capture->usage.is_virtual ? VIRTUAL_INTERRUPT_NS : INTERRUPT_NS;
	double share = (double)capture->usage.interrupt_hz * cost_ns / NS_PER_S;

	if (!capture->usage.interrupt_hz || !side_capture(side->other)->usage.interrupt_hz)
		share = 0;
	return MIN(share + share_of(capture->steal.stolen_ns, capture->steal.all_ns),
		   MOST_INTERRUPTED);
}

static void load_measure(struct capture_noise *noise, const struct diff_side *side)
{
	double sampled =
		origin_share(side, ORIGIN_INTRUSION) +
		origin_share(side, ORIGIN_SWITCH) * (1 - noise->attributions[ORIGIN_SWITCH].own);
	double all = share_of(capture_weight(side), noise->runs);

	/* Kernel samples may be missing, so preemptions, at half their top cost, set a floor. */
	noise->load = MAX(sampled, preemptions_share(side) / 2);
	noise->unseen_load = side_modes(side) & EVENT_IN_KERNEL ? noise->load - sampled : 0;
	noise->interrupted = interrupts_share(side);
	noise->stray_weight = side->has_stacks ? 0 : STRAY_SHARE * sampled * all;
}

/* Estimates drift from groups of runs, so that more runs, if independent, narrow the intervals. */
static void run_drift_measure(struct capture_noise *noise, const struct diff_side *side)
{
	u32 groups = MIN(noise->runs, MOST_RUN_GROUPS), group_runs = noise->runs / groups;
	u32 skipped = noise->runs % groups;
	struct amount whole = {};
	double spread;

	if (groups == 1)
		return;
	array_for_each(struct cell, cell, side->profile->cells) {
		u32 run = cell_label(side->profile, cell, LABEL_RUN);

		if (run >= skipped)
			amount_add(&whole, (run - skipped) / group_runs, cell->tally, cell->squares,
				   &noise->attributions[cell_label(side->profile, cell,
								   LABEL_ORIGIN)]);
	}
	spread = amount_variation(&whole, groups, noise->count_variance);
	/* A spread up to DRIFT_OF_RUNS is usual, and allowed for already. */
	if (spread > DRIFT_OF_RUNS)
		noise->run_drift =
			DRIFT_PER_SPREAD * sqrt(spread * spread - DRIFT_OF_RUNS * DRIFT_OF_RUNS);
	noise->run_drift_degrees = groups - 1;
}

double noises_measure(struct capture_noise noises[DIFF_SIDES],
		      const struct diff_side sides[DIFF_SIDES], double drift)
{
	bool measures_drift = drift < 0;

	for (int i = 0; i < DIFF_SIDES; i++)
		noises[i] = noise_start(&sides[i]);
	if (measures_drift)
		drift = noises[0].runs > 1 || noises[1].runs > 1 ? DRIFT_OF_RUNS : DRIFT_OF_ONE_RUN;
	for (int i = 0; i < DIFF_SIDES; i++) {
		attributions_set(noises[i].attributions, &sides[i], drift);
		if (drift)
			load_measure(&noises[i], &sides[i]);
		if (measures_drift)
			run_drift_measure(&noises[i], &sides[i]);
	}
	return drift;
}
