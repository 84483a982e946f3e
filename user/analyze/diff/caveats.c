// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/diff/caveats.h"

#define NOTABLE_SHARE 0.01
#define ADVISED_RUNS 5

#define caveat_add(diff, ...) g_ptr_array_add((diff)->caveats, g_strdup_printf(__VA_ARGS__))

static void side_caveats_add(struct diff *diff, int side)
{
	const struct capture_summary *capture = diff_capture(diff, side);
	const struct trust *trust = &diff->sides[side].trust;
	const struct flaw *unresolved = &trust->flaws[FLAW_UNRESOLVED];
	const struct flaw *cut = &trust->flaws[FLAW_CUT];
	double missing = diff->surveys[side].missing;

	array_for_each(struct caveat, caveat, trust->caveats)
		if (caveat->kind != CAVEAT_BLIND_SPOT && caveat->kind != CAVEAT_GUEST)
			caveat_add(diff, "%s: %s", capture->path, caveat->text);
	if (missing > 0)
		caveat_add(
			diff,
			"%s lacks %.2f%% of its samples; the intervals allow for that share in each row",
			capture->path, 100 * missing / (1 + missing));
	if (unresolved->share >= NOTABLE_SHARE)
		caveat_add(
			diff,
			"%.0f%% of %s has no name because %s; that is compared by module, as [no symbol]",
			100 * unresolved->share, capture->path, unresolved->why.cause);
	if (diff->has_totals && cut->share >= NOTABLE_SHARE)
		caveat_add(diff, "%.0f%% of the stacks of %s are cut, so its totals are too low",
			   100 * cut->share, capture->path);
	if (capture->end.reason == END_DURATION || capture->end.reason == END_INTERRUPTED ||
	    capture->end.reason == END_CONTROL)
		caveat_add(
			diff,
			"%s ended before its target did; amounts compare only if both captures hold the same work",
			capture->path);
	if (!diff->whole.amounts[side].tally.samples)
		caveat_add(diff, "no samples of %s pass the filters", capture->path);
}

static u32 seen_modes(const struct diff *diff, int side)
{
	u32 modes = diff_event(diff, side)->record.flags & (EVENT_IN_USER | EVENT_IN_KERNEL);

	return diff_capture(diff, side)->setup.blind_spots & BLIND_KERNEL ?
		       modes & ~EVENT_IN_KERNEL :
		       modes;
}

static void differences_add(struct diff *diff)
{
	const struct capture_summary *before = diff_capture(diff, DIFF_BEFORE);
	const struct capture_summary *after = diff_capture(diff, DIFF_AFTER);
	const char *event = diff_event(diff, DIFF_BEFORE)->record.name;

	if (*before->machine.cpu_model && *after->machine.cpu_model &&
	    strcmp(before->machine.cpu_model, after->machine.cpu_model) != 0)
		caveat_add(diff, "the processors differ: %s and %s", before->machine.cpu_model,
			   after->machine.cpu_model);
	if (seen_modes(diff, DIFF_BEFORE) != seen_modes(diff, DIFF_AFTER))
		caveat_add(
			diff,
			"only one capture saw both user and kernel mode; record both with -e %.*s:u",
			(int)strcspn(event, ":"), event);
	if (diff->sides[DIFF_BEFORE].has_stacks != diff->sides[DIFF_AFTER].has_stacks)
		caveat_add(diff, "only one capture has stacks, so there are no totals");
	if (before->setup.start_ns == after->setup.start_ns &&
	    before->setup.start_unix_ns == after->setup.start_unix_ns &&
	    before->state.file_size == after->state.file_size && before->samples == after->samples)
		caveat_add(diff, "both captures seem to be the same recording");
}

static void runs_caveat_add(struct diff *diff)
{
	u32 most = MAX(diff->surveys[DIFF_BEFORE].runs, diff->surveys[DIFF_AFTER].runs);

	if (most > 1 && most < ADVISED_RUNS)
		caveat_add(
			diff,
			"so few runs say little about their spread, which can make the intervals wide; use --repeat %d or more",
			ADVISED_RUNS);
}

void diff_caveats_find(struct diff *diff)
{
	differences_add(diff);
	side_caveats_add(diff, DIFF_BEFORE);
	side_caveats_add(diff, DIFF_AFTER);
	runs_caveat_add(diff);
}
