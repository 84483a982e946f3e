// SPDX-License-Identifier: GPL-2.0-only
/* Fits the cause and the remedy of a flaw to the capture, the binary and the reader's options. */
#include "analyze/trust/explanation.h"
#include "base/remedy.h"
#include "capture/advice.h"
#include "resolve/binary.h"
#include "resolve/elf/symtab.h"
#include "resolve/locate/archive.h"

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

/* A file is found by its identity, so no search helps one that has none. */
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
	u64 start_ns = capture->capture_events.start_ns;
	u64 whole_ms = (capture->unwritten_ns - MIN(capture->unwritten_ns, start_ns)) / NS_PER_MS;
	bool leaves_some =
		capture->unwritten_ns != UINT64_MAX &&
		whole_ms * NS_PER_MS > MAX(state->first_ns - MIN(state->first_ns, start_ns),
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

static void doubt_explain(struct explanation *why, const struct dataset *data,
			  enum doubt_cause cause, struct witness witness)
{
	if (cause == DOUBT_LOST)
		why->remedy = advised(witness, TOPICS(ADVICE_LARGER_MAPPING_RINGS));
	else if (cause == DOUBT_UNWRITTEN)
		unwritten_explain(why, data, witness.capture);
	else if (cause == DOUBT_OVERWRITTEN)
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
	else if (cause == UNNAMED_NO_KERNEL_SYMBOL)
		kernel_explain(&why, witness);
	else if (cause >= UNNAMED_DOUBT && cause <= UNNAMED_OVERWRITTEN)
		doubt_explain(&why, data, cause - UNNAMED_DOUBT, witness);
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
	[STACK_END_JIT_FRAME] = TOPICS(ADVICE_FRAME_POINTERS),
	[STACK_END_PEEKED] = TOPICS(ADVICE_SWITCH_STACKS),
};

struct explanation explain_stack_end(const struct dataset *data, enum stack_end end,
				     struct witness witness)
{
	const struct stack_end_text *text = stack_end_text(end);
	struct explanation why = { text->key, text->cause, g_strdup(text->remedy) };

	if (end_topics[end])
		why.remedy = advised(witness, end_topics[end]);
	else if (end == STACK_END_NO_BINARY)
		binary_explain(&why, data, witness);
	else if (end >= STACK_END_DOUBT && end <= STACK_END_OVERWRITTEN)
		doubt_explain(&why, data, end - STACK_END_DOUBT, witness);
	return why;
}
