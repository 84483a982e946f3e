// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/runtime/language_frames.h"
#include "runtime/runtime.h"

/* The upper half of a value in @known. */
enum known_kind {
	KNOWN_RECORD = 1, /* the lower half is its index among the capture's frames */
	KNOWN_LOCATION,
	KNOWN_GAP, /* as language_frames_splice() returns it */
};

static u64 known_make(enum known_kind kind, u32 value)
{
	return (u64)kind << 32 | value;
}

void language_frames_init(struct language_frames *frames, struct pc_cache *pc_cache)
{
	*frames = (struct language_frames){
		.pc_cache = pc_cache,
		.gaps = g_array_new(FALSE, FALSE, sizeof(struct language_gap)),
		.natives = g_array_new(FALSE, FALSE, sizeof(u64)),
		.spliced = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
}

void language_frames_deinit(struct language_frames *frames)
{
	g_array_unref(frames->gaps);
	g_array_unref(frames->natives);
	g_array_unref(frames->spliced);
	table_deinit(&frames->known);
}

/* A damaged capture may have any number of gaps, and no true one has more than this. */
#define MAX_GAPS 1024

static u32 gap_number(struct language_frames *frames, const struct record_runtime_gap *record)
{
	struct location_table *table = frames->pc_cache->locations;
	struct language_gap gap = {
		runtime_get(record->runtime)->name,
		location_table_intern(table, record->key),
		location_table_intern(table, record->cause),
		*record->remedy ? location_table_intern(table, record->remedy) : NULL,
	};

	for (u32 i = 0; i < frames->gaps->len; i++)
		if (!memcmp(&g_array_index(frames->gaps, struct language_gap, i), &gap,
			    sizeof(gap)))
			return i + 1;
	if (frames->gaps->len < MAX_GAPS)
		g_array_append_val(frames->gaps, gap);
	return frames->gaps->len;
}

void language_frames_begin_capture(struct language_frames *frames,
				   const struct capture_facts *facts)
{
	u32 index = 0;

	frames->facts = facts;
	table_clear(&frames->known);
	array_for_each(const struct record_runtime_frame, frame, facts->runtime_frames)
		table_put(&frames->known, frame->id, known_make(KNOWN_RECORD, index++));
	array_for_each(const struct record_runtime_gap, gap, facts->runtime_gaps)
		table_put(&frames->known, gap->id, known_make(KNOWN_GAP, gap_number(frames, gap)));
}

static u64 location_make(struct language_frames *frames, u32 index)
{
	const struct record_runtime_frame *frame =
		&g_array_index(frames->facts->runtime_frames, struct record_runtime_frame, index);
	struct jit_line line = { frame->function, frame->file, frame->line };
	struct runtime_place place = {
		LOCATION_RUNTIME, frame->runtime, frame->tier, &line, 1, .claimant = frame->claimant
	};

	return known_make(KNOWN_LOCATION,
			  location_table_add_in_runtime(frames->pc_cache->locations, &place));
}

static u64 known_get(struct language_frames *frames, u64 entry)
{
	static const struct record_runtime_gap
		unwritten = { .key = "not_written",
			      .cause = "the capture ends before their names",
			      .remedy = "" },
		dropped = { .key = "overwritten",
			    .cause = "--keep-last had no room for all their names",
			    .remedy = "record with a larger --keep-last" };
	u64 known = table_get(&frames->known, (u32)entry);

	if (G_LIKELY(known >> 32 > KNOWN_RECORD))
		return known;
	known = known ? location_make(frames, (u32)known) :
			known_make(KNOWN_GAP,
				   gap_number(frames, frames->facts->wrapping.has_dropped_names ?
							      &dropped :
							      &unwritten));
	table_put(&frames->known, (u32)entry, known);
	return known;
}

struct sample_stack language_frames_strip(struct language_frames *frames,
					  const struct sample_stack *stack)
{
	struct sample_stack native = *stack;
	u64 *addrs = (void *)g_array_set_size(frames->natives, stack->user_chain_length + 1)->data;

	native.traits &= ~STACK_HAS_RUNTIME;
	native.user_chain = addrs;
	native.user_chain_length = 0;
	for (u32 i = 0; i < stack->user_chain_length; i++)
		if (!chain_is_runtime(stack->user_chain[i]))
			addrs[native.user_chain_length++] = stack->user_chain[i];
	return native;
}

/* Whether @location is in the function of the native frame at @addr, which is as in a chain. */
static bool is_same_function(struct pc_cache *cache, u64 addr, u32 location)
{
	u32 own = pc_cache_find(cache, addr & ~CHAIN_NOT_A_CALL,
				addr & CHAIN_NOT_A_CALL ? PC_INTERRUPTED : PC_RETURN)
			  .location;

	return own == location ||
	       location_table_function(cache->locations, own)->function ==
		       location_table_function(cache->locations, location)->function;
}

/* The work goes from the root to the leaf, since that end is the same whatever the skid. */
u32 language_frames_splice(struct language_frames *frames, const struct sample_stack *stack,
			   struct backtrace *backtrace, u32 first, bool may_differ)
{
	u32 size = backtrace->depth - first + stack->user_chain_length, gap = 0;
	u32 *end = (u32 *)(void *)g_array_set_size(frames->spliced, size + 1)->data + size;
	u32 *at = end, *run = end, left = backtrace->depth;
	bool holds = stack->form == STACK_UNWOUND;

	for (s64 i = (s64)stack->user_chain_length - 1; i >= -1; i--) {
		u64 entry = i < 0 ? stack->user_pc | CHAIN_NOT_A_CALL : stack->user_chain[i];

		if (chain_is_runtime(entry)) {
			u64 known = known_get(frames, entry);

			if (known >> 32 == KNOWN_GAP)
				gap = (u32)known;
			else if (holds)
				*--at = (u32)known;
			continue;
		}
		holds = holds && left > first &&
			(!may_differ ||
			 is_same_function(frames->pc_cache, entry, backtrace->locations[left - 1]));
		if (!holds)
			at = run;
		else if (left--, at == run)
			*--at = backtrace->locations[left];
		run = at;
	}
	backtrace->depth = left;
	backtrace_reserve(backtrace, (u32)(end - at));
	memcpy(backtrace->locations + left, at, (size_t)(end - at) * sizeof(u32));
	backtrace->depth += (u32)(end - at);
	return gap;
}

u32 language_frames_check(struct language_frames *frames, const struct backtrace *backtrace)
{
	const struct table *interpreters = &frames->pc_cache->locations->interpreters;
	u32 runtime = RUNTIME_NONE;

	for (u32 i = 0; !runtime && i < backtrace->depth; i++)
		runtime = (u32)table_get(interpreters, backtrace->locations[i]);
	if (runtime && !frames->interpreter_gaps[runtime])
		frames->interpreter_gaps[runtime] =
			gap_number(frames, &(struct record_runtime_gap){
						   0, runtime, "interpreted",
						   "interpreted functions show as the interpreter",
						   runtimes[runtime]->unnamed_remedy });
	return frames->interpreter_gaps[runtime];
}
