// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <math.h>
#include <sys/mman.h>

#include "doctor/known_loops.h"
#include "doctor/selftest.h"
#include "doctor/trial.h"

#define RATIO_NS (750 * NS_PER_MS)
#define GAPS_NS (150 * NS_PER_MS)
#define SLED_NS (300 * NS_PER_MS)
#define MIN_SAMPLES 100
/*
 * About 3,000 samples a second, at one branch in 4,096 cycles. The source shared needs sa >= 256.
 */
#define SKID_EVENT "branches:u:sa=257"

/* Four standard deviations of chance, and this much for unequal work in the two loops. */
#define TOLERATED_DEVIATIONS 4
#define TOLERATED_BIAS 0.02

struct loop_counts {
	struct gaps *gaps; /* shared with the child */
	u64 samples[LOOP_OTHER + 1];
	double weights[LOOP_OTHER + 1];
	u64 exact;
	u64 during_gaps;
};

static void accuracy_work(void *context)
{
	const struct loop_counts *counts = context;

	loops_run_ratio(RATIO_NS);
	loops_run_gaps(GAPS_NS, counts->gaps);
}

static void accuracy_sampled(void *context, const struct sample *sample)
{
	struct loop_counts *counts = context;
	enum known_loop loop = known_loop_at(sample->ip);

	counts->samples[loop]++;
	counts->weights[loop] += (double)sample->weight;
	counts->exact += sample->exact && loop != LOOP_OTHER;
	counts->during_gaps += sample->time_ns >= counts->gaps->from_ns &&
			       sample->time_ns < counts->gaps->until_ns;
}

static void accuracy_judge(struct selftest *selftest, const struct loop_counts *counts)
{
	const double right = LOOPS_HEAVY_SHARE;
	double count = (double)selftest->samples;

	if (selftest->samples < MIN_SAMPLES) {
		selftest->failure = g_strdup_printf("only %" PRIu64 " samples hit the workload",
						    selftest->samples);
		return;
	}
	selftest->heavy_share = counts->weights[LOOP_HEAVY] /
				(counts->weights[LOOP_LIGHT] + counts->weights[LOOP_HEAVY]);
	selftest->tolerance =
		TOLERATED_BIAS + TOLERATED_DEVIATIONS * sqrt(right * (1 - right) / count);
	selftest->exact_share = (double)counts->exact / count;
	selftest->cost_ns = gaps_cost_ns(counts->gaps, counts->during_gaps);
	if (fabs(selftest->heavy_share - right) > selftest->tolerance)
		selftest->failure = g_strdup("the share is further off than chance explains");
}

static void accuracy_measure(struct selftest *selftest)
{
	struct loop_counts counts = {
		.gaps = mmap(NULL, sizeof(struct gaps), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
	};
	struct trial trial = { selftest->source, NULL, accuracy_work, accuracy_sampled, &counts };
	g_autoptr(GError) error = NULL;

	if (counts.gaps == MAP_FAILED) {
		selftest->failure = g_strdup(g_strerror(errno));
		return;
	}
	if (trial_run(&trial, &error)) {
		selftest->samples = counts.samples[LOOP_LIGHT] + counts.samples[LOOP_HEAVY];
		selftest->lost = trial.lost;
		accuracy_judge(selftest, &counts);
	} else {
		selftest->failure = g_strdup(error->message);
	}
	munmap(counts.gaps, sizeof(struct gaps));
}

static void skid_work(void *distances)
{
	loops_run_sled(SLED_NS);
}

static void skid_sampled(void *distances, const struct sample *sample)
{
	u32 distance = sled_skid(sample->ip);

	if (known_loop_at(sample->ip) == LOOP_SLED)
		g_array_append_val(distances, distance);
}

static int distance_compare(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

void skid_summarize(struct skid *skid, GArray *distances)
{
	if (distances->len < MIN_SAMPLES) {
		skid->absence =
			g_strdup_printf("only %u samples hit the branch's loop", distances->len);
		return;
	}
	g_array_sort(distances, distance_compare);
	skid->median = g_array_index(distances, u32, distances->len / 2);
	skid->percentile_90 = g_array_index(distances, u32, distances->len * 9 / 10);
}

static void skid_measure(struct skid *skid, const struct selftest *selftest, const char *event)
{
	g_autoptr(GArray) distances = g_array_new(FALSE, FALSE, sizeof(u32));
	struct event_list list = {};
	struct trial trial = { selftest->source, list.events, skid_work, skid_sampled, distances };
	g_autoptr(GError) error = NULL;

	if (selftest->event.is_time)
		skid->absence = g_strdup("no instruction causes a timer's interrupt");
	else if (event_list_parse(&list, event, &error) && trial_run(&trial, &error))
		skid_summarize(skid, distances);
	else
		skid->absence = g_strdup(error->message);
}

void selftest_run(struct selftest *selftest, const struct probe *probe)
{
	*selftest = (struct selftest){ .source = probe->source, .event = probe->event };
	accuracy_measure(selftest);
	skid_measure(&selftest->skid, selftest, SKID_EVENT);
	skid_measure(&selftest->precise_skid, selftest, SKID_EVENT ":p");
}

void selftest_deinit(struct selftest *selftest)
{
	g_free(selftest->failure);
	g_free(selftest->skid.absence);
	g_free(selftest->precise_skid.absence);
}
