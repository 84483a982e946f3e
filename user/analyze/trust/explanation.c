// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "analyze/trust/explanation.h"
#include "base/remedy.h"
#include "capture/advice.h"
#include "resolve/binary.h"
#include "resolve/elf/symtab.h"
#include "resolve/locate/archive.h"
#include "runtime/runtime.h"

static char *advised(struct witness witness, const enum advice_topic *topics)
{
	return advice_join(witness.capture->advice, topics);
}

struct explanation explain_loss(enum loss_cause cause, const struct capture_summary *capture)
{
	return (struct explanation){ loss_text(cause)->key, loss_text(cause)->cause,
				     advice_for_loss(capture->advice, cause) };
}

static bool is_from_the_kernel(const struct location *location)
{
	return *location->path == '[';
}

static void symbols_explain(struct explanation *why, const struct dataset *data,
			    const struct location *location)
{
	struct binary *binary = resolver_binary(data->resolver, location->path, location->file_id);
	const char *servers = g_getenv("DEBUGINFOD_URLS");
	bool can_ask = location->file_id->kind == FILE_ID_BUILD && !(servers && *servers);

	if (symtab_has_statics(binary_symtab(binary))) {
		why->cause = "no symbol of their binary covers them";
		why->remedy = g_strdup("in assembly, give each function a .type and a .size");
	} else if (is_from_the_kernel(location)) {
		why->cause = "the vDSO names only the functions that it exports";
		why->remedy = g_strdup("install the debug package of the recorded kernel");
	} else {
		why->remedy = g_strconcat("install its debug symbols, or use --debug-dir",
					  can_ask ? " or DEBUGINFOD_URLS" : NULL, NULL);
	}
}

/* Explains a missing binary. Binaries are found by identity, so no search helps one without. */
static void binary_explain(struct explanation *why, const struct dataset *data,
			   struct witness witness)
{
	const struct location *location = witness.location;
	const struct capture_summary *capture = witness.capture;
	bool is_foreign = !g_str_equal(capture->machine.host_name, g_get_host_name());

	if (!location || !location->file_id || location->file_id->kind != FILE_ID_NONE) {
		why->remedy = remedies_join(
			REMEDIES({ "name the directory of that build with --debug-dir", true },
				 { "a copy of that machine's files with --sysroot",
				   is_foreign && !data->options.resolver.sysroot },
				 { "run 'blip archive' on the recorded machine",
				   is_foreign && !is_archive(capture->path) }));
	} else if (is_from_the_kernel(location)) {
		why->cause = "the capture has no copy of the code that the kernel put there";
	} else {
		why->cause = "the recording could not identify the file that ran";
		why->remedy = advised(witness, TOPICS(ADVICE_FILE_IDENTITY));
	}
}

static void kernel_explain(struct explanation *why, struct witness witness)
{
	const struct record_setup *setup = &witness.capture->setup;

	if (g_str_equal(setup->source, SOURCE_PERF_DATA))
		why->cause = "no symbols of the recorded kernel cover them";
	else if (!(setup->blind_spots & BLIND_KERNEL_NAMES))
		why->cause =
			"the kernel lists no function there, as for a trampoline or unloaded code";
	why->remedy = advised(witness, TOPICS(ADVICE_KERNEL_NAMES));
}

static void unwritten_explain(struct explanation *why, const struct dataset *data,
			      const struct capture_summary *capture)
{
	const struct capture_state *state = &capture->state;
	u64 whole_ms = capture_elapsed_ns(capture, capture->unwritten_ns) / NS_PER_MS;
	bool leaves_some = capture->unwritten_ns != UINT64_MAX &&
			   whole_ms * NS_PER_MS > MAX(capture_elapsed_ns(capture, state->first_ns),
						      data->options.filter->from_ns);
	g_autofree char *until =
		g_strdup_printf("leave them out with --until %" PRIu64 "ms", whole_ms);

	if (state->is_running)
		why->cause = "the recording has not written their names yet";
	why->remedy = remedies_join(
		REMEDIES({ "read it again when the recording has ended", state->is_running },
			 { until, leaves_some && data->summary.captures->len == 1 },
			 { "record with a larger --keep-last", state->wrapped && !leaves_some }));
}

static void gap_explain(struct explanation *why, const struct dataset *data, enum gap_cause cause,
			struct witness witness)
{
	if (cause == GAP_LOST)
		why->remedy = advised(witness, TOPICS(ADVICE_LARGER_MAPPING_RINGS));
	else if (cause == GAP_UNWRITTEN)
		unwritten_explain(why, data, witness.capture);
	else if (cause == GAP_OVERWRITTEN)
		why->remedy = g_strdup("record with a larger --keep-last");
}

struct explanation explain_unnamed(const struct dataset *data, enum unnamed_cause cause,
				   struct witness witness)
{
	const struct unnamed_text *text = unnamed_text(cause);
	struct explanation why = { text->key, text->cause, g_strdup(text->remedy) };

	if (cause == UNNAMED_NO_SYMBOL)
		symbols_explain(&why, data, witness.location);
	else if (cause == UNNAMED_NO_BINARY)
		binary_explain(&why, data, witness);
	else if (cause == UNNAMED_NO_JIT_SYMBOL)
		why.remedy = g_strdup(runtime_get(witness.location->runtime)->unnamed_remedy);
	else if (cause == UNNAMED_UNLISTED_JIT)
		why.remedy = g_strdup(runtime_get(witness.location->runtime)->unlisted_remedy);
	else if (cause == UNNAMED_MAYBE_DROPPED_JIT)
		why.remedy = remedies_join(
			REMEDIES({ "record with a larger --keep-last", true },
				 { runtime_get(witness.location->runtime)->unnamed_remedy, true }));
	else if (cause == UNNAMED_NO_KERNEL_SYMBOL)
		kernel_explain(&why, witness);
	else if (cause >= UNNAMED_GAP && cause <= UNNAMED_OVERWRITTEN)
		gap_explain(&why, data, cause - UNNAMED_GAP, witness);
	return why;
}

static const enum advice_topic *const end_topics[STACK_END_COUNT] = {
	[STACK_END_CUT_REQUEST] = TOPICS(ADVICE_LONGER_STACKS),
	[STACK_END_CUT_SOURCE] = TOPICS(ADVICE_SOURCE_STACK_LIMIT),
	[STACK_END_CUT_RING] = TOPICS(ADVICE_LARGER_RINGS, ADVICE_LOWER_RATE),
	[STACK_END_CUT_FAULT] = TOPICS(ADVICE_PAST_ABSENT_PAGES, ADVICE_FRAME_POINTERS),
	[STACK_END_CUT_UNKNOWN_TOP] = TOPICS(ADVICE_FRAME_POINTERS),
	[STACK_END_ABSENT_PAGE] = TOPICS(ADVICE_RESIDENT_STACKS),
	[STACK_END_OTHER_STACK] = TOPICS(ADVICE_FRAME_POINTERS),
	[STACK_END_SWITCH] = TOPICS(ADVICE_OTHER_STACKS),
	[STACK_END_SWITCH_GAP] = TOPICS(ADVICE_OTHER_STACKS),
	[STACK_END_FROM_PROC] = TOPICS(ADVICE_SWITCH_STACKS),
};

/* A runtime's own code is not the user's to build otherwise. */
static bool is_in_runtime(const struct location *location)
{
	for (enum runtime_id id = 0; location && id < RUNTIME_COUNT; id++)
		if (runtimes[id]->is_binary && runtimes[id]->is_binary(location->path))
			return true;
	return location && location->runtime;
}

static void generated_explain(struct explanation *why, struct witness witness)
{
	const struct record_setup *setup = &witness.capture->setup;

	if (setup->call_graph == CALL_GRAPH_RAW && !g_str_equal(setup->source, SOURCE_PERF_DATA)) {
		g_free(why->remedy);
		why->remedy = g_strdup("record with -g, which reads such code as it runs");
	} else if (is_in_runtime(witness.location)) {
		g_clear_pointer(&why->remedy, g_free);
	}
}

struct explanation explain_stack_end(const struct dataset *data, enum stack_end end,
				     struct witness witness)
{
	const struct stack_end_text *text = stack_end_text(end);
	struct explanation why = { text->key, text->cause, g_strdup(text->remedy) };

	if (end_topics[end])
		why.remedy = advised(witness, end_topics[end]);
	else if (end == STACK_END_JIT_FRAME || end == STACK_END_JIT_NO_CHAIN)
		generated_explain(&why, witness);
	else if (end == STACK_END_NO_RULE && is_in_runtime(witness.location))
		g_clear_pointer(&why.remedy, g_free);
	else if (end == STACK_END_NO_BINARY)
		binary_explain(&why, data, witness);
	else if (end >= STACK_END_GAP && end <= STACK_END_OVERWRITTEN)
		gap_explain(&why, data, end - STACK_END_GAP, witness);
	return why;
}

/* A cause is named if it explains this share of what is missing. So is an unexplained rest. */
#define NOTABLE_SHARE 0.25

struct cause {
	double share; /* of the event's total */
	char *text;
};

/* The sums over all captures. */
struct evidence {
	struct record_steal steal;
	u64 throttled;
	u64 exits; /* of threads that were sampled by a period of their own */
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

/* Where the rest most likely fell. A clock's total has all modes, whichever are sampled. */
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

char *explain_shortfall(const struct summary *summary, const struct event_summary *event,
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
		if (causes[i].share >= NOTABLE_SHARE * missing) {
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
	else if (unexplained >= NOTABLE_SHARE * missing)
		g_string_append_printf(text, ", and in part %s",
				       unmeasured_cause(event, &evidence));
	return g_string_free(text, FALSE);
}

char *explain_not_sampled(const struct summary *summary, const struct event_summary *event,
			  double share, bool *is_stolen)
{
	struct evidence evidence = evidence_gather(summary);
	struct cause steal = steal_cause(event, &evidence);
	g_autofree char *stolen = steal.text;
	const char *unseen =
		event_is_time(event) && !(event->record.flags & EVENT_IN_KERNEL) ?
			"in the kernel, or where a thread ended before its next sample" :
			"where a thread ended before its next sample";

	*is_stolen = steal.share > (1 - NOTABLE_SHARE) * share;
	if (*is_stolen)
		return g_steal_pointer(&stolen);
	if (steal.share < NOTABLE_SHARE * share)
		return g_strdup(unseen);
	return g_strdup_printf("%s, and in part %s", unseen, stolen);
}
