// SPDX-License-Identifier: GPL-2.0-only
/*
 * Linked into blip, makes -g store each sample twice: with its raw snapshot, and as it always does.
 * With TWINS_PRUNE in the environment the collector gets no rule, so that it prunes every stack.
 */
#include <stdlib.h>

#include "linux/stack/stack_top.h"
#include "record/rules/rule_client.h"
#include "record/unwind/live_unwinder.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

WRAPPED(live_unwinder_new);
WRAPPED(live_unwinder_add_sample);
WRAPPED(rule_client_find);

static __thread struct capture_stream *raw_stream;

struct live_unwinder *__wrap_live_unwinder_new(struct live_code *code,
					       struct capture_stream *stream, struct loop *loop)
{
	raw_stream = stream;
	return __real_live_unwinder_new(code, stream, loop);
}

void __wrap_live_unwinder_add_sample(struct live_unwinder *unwinder, const struct sample *sample)
{
	struct sample_stack stack = sample->stack ? *sample->stack : (struct sample_stack){};
	struct sample twin = *sample;
	struct stack_extent extent;

	twin.stack = &stack;
	if (stack.is_untrimmed) {
		extent = *stack.extents;
		stack.extents = &extent;
		stack_top_trim_snapshot(&twin, &stack, &extent);
	}
	/* The reader would take a chain without a snapshot for one of --call-graph fp. */
	if (stack.extent_count)
		capture_stream_sample(raw_stream, &twin);
	__real_live_unwinder_add_sample(unwinder, sample);
}

const struct rule_answer *__wrap_rule_client_find(struct rule_client *client,
						  struct rule_file *file, u64 question)
{
	return getenv("TWINS_PRUNE") ? &answer_none :
				       __real_rule_client_find(client, file, question);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
