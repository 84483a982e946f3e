// SPDX-License-Identifier: GPL-2.0-only
/*
 * decode CAPTURE [SYSROOT]: prints a line for each stored stack, of samples and waits. Its fields
 * are a key, the form, the end, the frames, how many words point neither into code nor at the
 * stack, and every word other than 0 that is stored with it.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "resolve/resolver.h"
#include "runtime/runtime.h"
#include "unwind/isa_list.h"

#define STACK_REACH (4 * MIB)

struct listing {
	const struct sample *sample;
	const struct process *process;
	u64 sp;
	u32 foreign;
	GString *words;
};

static bool is_code(const struct listing *listing, u64 addr)
{
	return listing->process && address_space_find(&listing->process->space, addr, UINT64_MAX);
}

static void word_list(struct listing *listing, u64 word)
{
	if (!word)
		return;
	g_string_append_printf(listing->words, " %" PRIx64, word);
	listing->foreign += word - listing->sp > STACK_REACH && !is_code(listing, word) &&
			    !is_code(listing, word - 1);
}

static void stack_list(struct listing *listing, const struct sample_stack *stack)
{
	const struct isa *isa = isa_of_registers(stack->register_set);
	size_t size = isa ? isa->word_size : sizeof(u64);

	listing->sp = isa && stack->register_count ? stack->registers[isa->sp] : 0;
	for (u32 i = 0; i < stack->register_count; i++)
		word_list(listing, stack->registers[i]);
	for (u32 i = 0; i < stack->user_chain_length; i++) {
		u64 entry = stack->user_chain[i];

		/* The id of a runtime's frame is no word of the program's. */
		if (!chain_is_runtime(entry))
			word_list(listing, entry & ~CHAIN_NOT_A_CALL);
	}
	for (const struct stack_extent *extent = stack->extents;
	     extent < stack->extents + stack->extent_count; extent++) {
		for (size_t at = 0; at < extent->size; at += size) {
			u64 word = 0;

			memcpy(&word, extent->bytes + at, MIN(size, extent->size - at));
			word_list(listing, word);
		}
	}
}

static void record_print(struct resolver *resolver, const struct record *record,
			 const struct sample_context *context)
{
	static const char *const forms[] = { "raw", "unwound", "pruned" };
	const struct sample *sample = &record->sample;
	struct call_stack stack = resolver_stack(resolver, sample, context);
	g_autoptr(GString) words = g_string_new("");
	struct listing listing = { sample, context->process, .words = words };

	printf("%s-%u-%u-%" PRIu64 "\t%s\t%s\t", record->type == RECORD_SAMPLE ? "sample" : "wait",
	       sample->tid, sample->event, sample->time_ns, forms[sample->stack->form],
	       stack_end_text(stack.end)->key);
	for (u32 i = 0; i < stack.depth; i++) {
		const struct location *location =
			resolver_location(resolver, stack.locations[i], DETAIL_FUNCTION);

		printf("%s+%" PRIx64 " ", location->module, location->addr);
	}
	stack_list(&listing, sample->stack);
	if (record->type == RECORD_SCHED_INTERVAL)
		g_string_append_printf(words, " %" PRIx64, record->interval.argument);
	printf("\t%u\t%s\n", listing.foreign, words->str);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Resolver) resolver = NULL;
	g_autoptr(CaptureReader) reader = NULL;
	const struct record *record;
	struct sample_context context;

	resolver = resolver_new(&(struct resolver_options){ argv[2] }, &error);
	reader = resolver ? resolver_open(resolver, argv[1], &error) : NULL;
	if (!reader)
		errx(1, "%s", error->message);
	resolver_begin(resolver, reader);
	capture_select_content(reader, CONTENT_BOTH);
	while ((record = capture_next(reader, &context)))
		if ((record->type == RECORD_SAMPLE || record->type == RECORD_SCHED_INTERVAL) &&
		    record->sample.stack)
			record_print(resolver, record, &context);
	return 0;
}
