// SPDX-License-Identifier: GPL-2.0-only
/* Says why samples fall short of an event's exact total, by what the recording has measured. */
#include <stdlib.h>

#include "analyze/trust/shortfall.h"

/* Of what is missing: a cause is named from this part on, and so is what no cause accounts for. */
#define NOTABLE_PART 0.25

struct cause {
	double share; /* of the event's total */
	char *text;
};

/* The sums over all captures. */
struct evidence {
	struct record_steal steal;
	u64 throttled;
	u64 exits; /* of threads that had a period of their own */
	u32 blind_spots;
};

static struct evidence evidence_gather(const struct summary *summary)
{
	struct evidence sum = {};

	pointers_for_each(struct capture_summary, capture, summary->captures) {
		sum.steal.stolen_ns += capture->steal.stolen_ns;
		sum.steal.all_ns += capture->steal.all_ns;
		sum.steal.is_unreported |= capture->steal.is_unreported;
		sum.throttled += capture->capture_events.missing[LOSS_KERNEL_THROTTLE];
		if (g_str_equal(capture->setup.source, "driverless"))
			sum.exits += capture->capture_events.exits;
		sum.blind_spots |= capture->setup.blind_spots;
	}
	return sum;
}

/* A clock's total is all the time on a CPU, whichever modes are sampled. */
static const char *unmeasured_cause(const struct event_summary *event,
				    const struct evidence *evidence)
{
	if (event_is_time(event) && !(event->record.flags & EVENT_IN_KERNEL))
		return "in the kernel, which was not sampled";
	if (event_is_time(event) && !(event->record.flags & EVENT_IN_USER))
		return "in user code, which was not sampled";
	if (!(evidence->blind_spots & BLIND_MASKED_INTERRUPTS))
		return "where no sample could be taken";
	if (event_is_time(event) && evidence->steal.is_unreported)
		return "while interrupts were masked, or while the CPU was with a hypervisor that does not report such time";
	return "while interrupts were masked";
}

static struct cause steal_cause(const struct event_summary *event, const struct evidence *evidence)
{
	double stolen = share_of(evidence->steal.stolen_ns, evidence->steal.all_ns);

	return (struct cause){
		event_is_time(event) ? stolen : 0,
		g_strdup_printf("while a hypervisor had taken the CPU away (%.0f%% of the time)",
				100 * stolen),
	};
}

static int cause_compare(const void *a, const void *b)
{
	return COMPARE(((const struct cause *)b)->share, ((const struct cause *)a)->share);
}

char *shortfall_explain(const struct summary *summary, const struct event_summary *event,
			double missing, double period)
{
	struct evidence evidence = evidence_gather(summary);
	double per_sample = period / (double)event->totals.count, unexplained = missing;
	struct cause causes[] = {
		steal_cause(event, &evidence),
		{ (double)evidence.throttled * per_sample,
		  g_strdup("while sampling was throttled") },
		/* On average, a thread ends in the middle of a period. */
		{ event->record.flags & EVENT_IS_ON_WHOLE_CPUS ?
			  0 :
			  (double)evidence.exits * per_sample / 2,
		  g_strdup_printf("in threads that ended before their next sample (%" PRIu64
				  " ended)",
				  evidence.exits) },
	};
	GString *text = g_string_new(NULL);

	qsort(causes, G_N_ELEMENTS(causes), sizeof(*causes), cause_compare);
	for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
		if (causes[i].share >= NOTABLE_PART * missing) {
			g_string_append_printf(text, "%s%s", text->len ? ", and " : "",
					       causes[i].text);
			unexplained -= causes[i].share;
		}
		g_free(causes[i].text);
	}
	if (!text->len)
		g_string_append(text, unmeasured_cause(event, &evidence));
	else if (unexplained > missing / 2)
		g_string_prepend(g_string_prepend(text, ", and in part "),
				 unmeasured_cause(event, &evidence));
	else if (unexplained >= NOTABLE_PART * missing)
		g_string_append_printf(text, ", and in part %s",
				       unmeasured_cause(event, &evidence));
	return g_string_free(text, FALSE);
}

char *not_sampled_explain(const struct summary *summary, const struct event_summary *event,
			  double share, bool *is_stolen)
{
	struct evidence evidence = evidence_gather(summary);
	struct cause steal = steal_cause(event, &evidence);
	g_autofree char *stolen = steal.text;
	const char *unseen =
		event_is_time(event) && !(event->record.flags & EVENT_IN_KERNEL) ?
			"in the kernel, or where a thread ended before its next sample" :
			"where a thread ended before its next sample";

	*is_stolen = steal.share > (1 - NOTABLE_PART) * share;
	if (*is_stolen)
		return g_steal_pointer(&stolen);
	if (steal.share < NOTABLE_PART * share)
		return g_strdup(unseen);
	return g_strdup_printf("%s, and in part %s", unseen, stolen);
}
