// SPDX-License-Identifier: GPL-2.0-only
#include <math.h>

#include "analyze/diff/estimate.h"

/* Degrees of freedom are capped here, which widens an interval by a few percent at most. */
#define MOST_DEGREES 200
#define LEAST_RISK 1e-12
#define BISECTIONS 48
#define LIKE_AMOUNTS 2
/* Only this much of the sampling variance is taken off a spread, which may be low by chance. */
#define SAMPLING_CREDIT 0.5
/*
 * Each run has its own addresses, which moves time between functions: little of the whole, but much
 * of a small function. Without runs to show this jitter, it is this fraction of the drift.
 */
#define JITTER_PER_DRIFT (1.0 / 15)
/* A switch or a spin can cost this many times as much on a busy machine as on a quiet one. */
#define CONTENTION_FACTOR 4
/* Interrupts and preemption empty the caches. Each 1% of load slows code by this many percent. */
#define USER_SLOWING 0.35
#define KERNEL_SLOWING 1.2

void amount_add(struct amount *amount, u32 run, struct tally tally, double squares,
		const struct attribution *attribution)
{
	double weight = attribution->own * (double)tally.weight;

	if (run != amount->run)
		amount->run_weight = 0;
	amount->run = run;
	amount->run_squares += weight * (2 * amount->run_weight + weight);
	amount->run_weight += weight;
	amount->own += weight;
	amount->in_kernel += attribution->in_kernel ? weight : 0;
	amount->contended += attribution->contended * weight;
	amount->squares += attribution->own * attribution->own * squares;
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

/* The value that |t| exceeds with the probability @risk; for 0 @degrees, the normal's value. */
static double critical_value(double risk, u32 degrees)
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

/*
 * The sampling variance as a fraction of Poisson's. Samples come at even steps, so the work fixes
 * their total, and chance mostly decides their rows. Without runs to check that, this returns 1.
 */
static double sampling_fraction(const struct amount *amount, const struct capture_noise *noise)
{
	if (noise->runs == 1 || noise->whole <= 0)
		return 1;
	return MAX(1 - amount->own / noise->runs / noise->whole, noise->count_variance);
}

struct margins {
	double below;
	double above;
};

/* Poisson limits, which unlike the normal's hold for few samples and for none. */
static struct margins sampling_margins(const struct amount *amount,
				       const struct capture_noise *noise, double z)
{
	double sum = amount->own, scale = sqrt(sampling_fraction(amount, noise));
	double unit = sum > 0 ? amount->squares / sum : noise->sample_weight;
	double count = sum > 0 ? sum / unit : 0;
	/* One more sample might have been a heavier one than those that were seen. */
	double next = MAX(unit, noise->sample_weight);
	double upper_unit = next > 0 ? (amount->squares + next * next) / (sum + next) : 0;
	double upper =
		next > 0 ? upper_unit * gamma_quantile((sum + next) / upper_unit, z * scale) : 0;

	return (struct margins){
		.below = (sum - unit * gamma_quantile(count, -z * scale)) / noise->runs,
		.above = (upper * (1 + noise->missing) - sum) / noise->runs,
	};
}

/* The variance between runs beyond @sampling times Poisson's. It can be negative by chance. */
static double excess_variance(const struct amount *amount, double runs, double sampling)
{
	double mean = amount->own / runs;

	return (amount->run_squares - runs * mean * mean) / (runs - 1) -
	       sampling * amount->squares / runs;
}

double amount_variation(const struct amount *amount, u32 runs, double sampling)
{
	double variance = excess_variance(amount, runs, sampling);

	return variance > 0 && amount->own > 0 ? sqrt(variance) * runs / amount->own : 0;
}

/*
 * A capture of a single run is taken to vary by the same fraction as the other capture's runs. If
 * its amount is much larger, the fraction is reduced: that of a small amount is mostly chance.
 */
static double borrowing_factor(const struct amount *single, double lender_mean)
{
	double ratio = single->own / lender_mean;

	return ratio * MIN(ratio, LIKE_AMOUNTS);
}

/* The margin for the spread between runs that sampling does not explain. */
static double spread_margin(const struct amount amounts[2], const struct capture_noise noises[2],
			    double risk)
{
	double variance = 0;
	u32 degrees = 0;

	for (int side = 0; side < 2; side++) {
		const struct amount *amount = &amounts[side];
		double runs = noises[side].runs, borrowed = 0;
		double sampling = SAMPLING_CREDIT * sampling_fraction(amount, &noises[side]);

		if (noises[side].runs == 1 || amount->own <= 0)
			continue;
		if (noises[!side].runs == 1)
			borrowed = borrowing_factor(&amounts[!side], amount->own / runs);
		variance += excess_variance(amount, runs, sampling) * (1 / runs + borrowed);
		degrees += noises[side].runs - 1;
	}
	return variance > 0 ? critical_value(risk, degrees) * sqrt(variance) : 0;
}

static double drift_margin(const double means[2], const struct capture_noise noises[2], double risk,
			   double z_drift)
{
	double run_drift = hypot(means[0] * noises[0].run_drift, means[1] * noises[1].run_drift);
	u32 degrees = noises[0].run_drift_degrees + noises[1].run_drift_degrees;
	double margin = z_drift * hypot(means[0], means[1]);

	if (run_drift > 0)
		margin = MAX(margin, critical_value(risk, degrees) * run_drift);
	if (noises[0].runs == 1 && noises[1].runs == 1)
		margin = hypot(margin, z_drift * JITTER_PER_DRIFT * M_SQRT2 *
					       MIN(noises[0].whole, noises[1].whole));
	return margin;
}

static double surplus(double value, double other)
{
	return MAX(value - other, 0);
}

/* The share of interrupts that @noise has over @other, and that a timer charged to other code. */
static double interrupts_surplus(const struct capture_noise *noise,
				 const struct capture_noise *other)
{
	double added = 1 - (1 - noise->interrupted) / (1 - other->interrupted);

	return surplus(added,
		       surplus(noise->load - noise->unseen_load, other->load - other->unseen_load));
}

/* How much the machine's load may have added to the amount of one side, and not to the other's. */
static double load_surplus(const struct amount amounts[2], const struct capture_noise noises[2],
			   int side)
{
	const struct amount *amount = &amounts[side], *other = &amounts[!side];
	const struct capture_noise *noise = &noises[side], *other_noise = &noises[!side];
	double runs = noise->runs, other_runs = other_noise->runs;
	double in_kernel = amount->in_kernel / runs, in_user = amount->own / runs - in_kernel;
	double contended = amount->contended / runs;
	double foreign = surplus(((double)amount->tally.weight - amount->own) / runs,
				 ((double)other->tally.weight - other->own) / other_runs);
	double dearer = surplus(contended,
				MAX(other->contended / other_runs, contended / CONTENTION_FACTOR));
	double stray_weight =
		MIN(surplus(noise->stray_weight, other_noise->stray_weight), in_kernel);
	double unseen =
		(in_user + in_kernel) * MAX(surplus(noise->unseen_load, other_noise->unseen_load),
					    interrupts_surplus(noise, other_noise));
	double slowed = surplus(noise->load, other_noise->load) *
			(USER_SLOWING * in_user + KERNEL_SLOWING * (in_kernel - contended));

	return foreign + dearer + stray_weight + unseen + slowed;
}

/*
 * Margins of independent causes add as squares, also those that are not symmetric (MOVER). Load is
 * not chance but a bias of known direction, so it moves one end by its full size.
 */
struct change change_estimate(const struct amount amounts[2], const struct capture_noise noises[2],
			      double risk, double drift)
{
	double z = critical_value(risk, 0);
	double means[] = { amounts[0].own / noises[0].runs, amounts[1].own / noises[1].runs };
	struct margins before = sampling_margins(&amounts[0], &noises[0], z);
	struct margins after = sampling_margins(&amounts[1], &noises[1], z);
	double machine = hypot(drift_margin(means, noises, risk, z * drift),
			       spread_margin(amounts, noises, risk));
	double up = load_surplus(amounts, noises, 1), down = load_surplus(amounts, noises, 0);
	struct change change = {
		.before = (double)amounts[0].tally.weight / noises[0].runs,
		.after = (double)amounts[1].tally.weight / noises[1].runs,
	};
	double size = change_size(&change);

	change.low = size - up - hypot(hypot(after.below, before.above), machine);
	change.high = size + down + hypot(hypot(after.above, before.below), machine);
	change.load = CLAMP(size, -down, up) ?: 0; /* turns -0 into 0 */
	return change;
}
