// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/estimate.h"

/* Fewer degrees of freedom only widen an interval, from here on by a few percent at most. */
#define MOST_DEGREES 200
#define LEAST_RISK 1e-12
#define BISECTIONS 48
#define LIKE_AMOUNTS 2
/* Taking all of the sampling variance off a spread that is low by chance would hide a real one. */
#define SAMPLING_CREDIT 0.5
/*
 * Each run has its own addresses, which moves time between functions: little of the whole, but much
 * of a small function. Without runs to show it, it is taken as this part of the whole's drift.
 */
#define JITTER_PER_DRIFT (1.0 / 15)

void amount_add(struct amount *amount, u32 run, struct tally tally, double squares)
{
	double weight = (double)tally.weight;

	if (run != amount->run)
		amount->run_weight = 0;
	amount->run = run;
	amount->run_squares += weight * (2 * (double)amount->run_weight + weight);
	amount->run_weight += tally.weight;
	amount->squares += squares;
	tally_add(&amount->tally, tally);
}

/* P(|t| > sqrt(degrees) tan(angle)), which is a finite series in the cosine. */
static double student_tails(double angle, u32 degrees)
{
	bool is_odd = degrees % 2;
	double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;

	for (u32 power = is_odd; power + 2 <= degrees; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

double critical_value(double risk, u32 degrees)
{
	double low = 0, high = M_PI_2;

	risk = MAX(risk, LEAST_RISK);
	degrees = MIN(degrees, MOST_DEGREES);
	for (int i = 0; i < BISECTIONS; i++) {
		double angle = (low + high) / 2;
		double tails =
			degrees ? student_tails(angle, degrees) : erfc(tan(angle) * M_SQRT1_2);

		*(tails > risk ? &low : &high) = angle;
	}
	return tan(high) * (degrees ? sqrt(degrees) : 1);
}

/* The quantile of a gamma distribution at the normal's @z, after Wilson and Hilferty. */
static double gamma_quantile(double shape, double z)
{
	double root = shape > 0 ? 1 - 1 / (9 * shape) + z / (3 * sqrt(shape)) : 0;

	return root > 0 ? shape * root * root * root : 0;
}

struct margins {
	double mean;
	double below;
	double above;
};

/* Poisson limits, which unlike the normal's hold for few samples and for none. */
static struct margins sampling_margins(const struct amount *amount, const struct survey *survey,
				       double z)
{
	double sum = (double)amount->tally.weight;
	double unit = sum > 0 ? amount->squares / sum : survey->sample_weight;
	double count = sum > 0 ? sum / unit : 0;
	/* One more sample might have been a heavier one than those that were seen. */
	double next = MAX(unit, survey->sample_weight);
	double upper_unit = next > 0 ? (amount->squares + next * next) / (sum + next) : 0;
	double upper = next > 0 ? upper_unit * gamma_quantile((sum + next) / upper_unit, z) : 0;

	return (struct margins){
		.mean = sum / survey->runs,
		.below = (sum - unit * gamma_quantile(count, -z)) / survey->runs,
		.above = (upper * (1 + survey->missing) - sum) / survey->runs,
	};
}

/* The variance of a run beyond its sampling. May be negative where there is none. */
static double excess_variance(const struct amount *amount, double runs)
{
	double mean = (double)amount->tally.weight / runs;

	return (amount->run_squares - runs * mean * mean) / (runs - 1) -
	       SAMPLING_CREDIT * amount->squares / runs;
}

/*
 * A single run is taken to vary by the same fraction as the other capture's runs do; by a smaller
 * one if it is much larger, since the fraction of a small amount is itself mostly chance.
 */
static double borrowing_factor(const struct amount *single, double lender_mean)
{
	double ratio = (double)single->tally.weight / lender_mean;

	return ratio * MIN(ratio, LIKE_AMOUNTS);
}

/* The margin for what runs differ by beyond their sampling. */
static double spread_margin(const struct amount amounts[2], const struct survey surveys[2],
			    double risk)
{
	double variance = 0;
	u32 degrees = 0;

	for (int side = 0; side < 2; side++) {
		double runs = surveys[side].runs, mean = (double)amounts[side].tally.weight / runs;
		double borrowed = 0;

		if (surveys[side].runs == 1 || !amounts[side].tally.weight)
			continue;
		if (surveys[!side].runs == 1)
			borrowed = borrowing_factor(&amounts[!side], mean);
		variance += excess_variance(&amounts[side], runs) * (1 / runs + borrowed);
		degrees += surveys[side].runs - 1;
	}
	return variance > 0 ? critical_value(risk, degrees) * sqrt(variance) : 0;
}

/* Margins of independent causes add as squares, also those that are not symmetric (MOVER). */
struct change change_estimate(const struct amount amounts[2], const struct survey surveys[2],
			      double risk, double drift)
{
	double z = critical_value(risk, 0);
	struct margins before = sampling_margins(&amounts[0], &surveys[0], z);
	struct margins after = sampling_margins(&amounts[1], &surveys[1], z);
	double machine = hypot(z * drift * hypot(before.mean, after.mean),
			       spread_margin(amounts, surveys, risk));
	double size = after.mean - before.mean;

	if (surveys[0].runs == 1 && surveys[1].runs == 1)
		machine = hypot(machine, z * drift * JITTER_PER_DRIFT * M_SQRT2 *
						 MIN(surveys[0].whole, surveys[1].whole));
	return (struct change){
		.before = before.mean,
		.after = after.mean,
		.low = size - hypot(hypot(after.below, before.above), machine),
		.high = size + hypot(hypot(after.above, before.below), machine),
	};
}
