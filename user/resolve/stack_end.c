// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/stack_end.h"

static const struct stack_end_text texts[STACK_END_COUNT] = {
	[STACK_END_ROOT] = { "root", "they reached their root" },
	[STACK_END_NOT_RECORDED] = { "not_recorded", "no stack was recorded", "record with -g" },
	[STACK_END_CHAIN] = { "chain", "the chain of frame pointers ended", "record with -g" },
	[STACK_END_NO_USER_STACK] = { "no_user_stack", "the task was in exec or exit" },
	[STACK_END_CUT_REQUEST] = { "stack_size", "they are larger than --stack-size",
				    "raise --stack-size; -g takes as much as the rings allow" },
	[STACK_END_CUT_SOURCE] = { "source_limit", "they are larger than the source can copy",
				   "load the module, or raise its max_stack_size" },
	[STACK_END_CUT_RING] = { "ring_full", "the ring had no room for them",
				 "raise --buffer-size, or sample less often" },
	[STACK_END_CUT_FAULT] = { "fault", "the copy ended at a page that was not in memory",
				  "record with the module, which steps over such pages" },
	[STACK_END_CUT_UNKNOWN_TOP] = { "unknown_top",
					"only 64 KiB are copied of a fiber's or a signal stack",
					"build with frame pointers and use --call-graph fp" },
	[STACK_END_ABSENT_PAGE] = { "absent_page", "a page of the stack was not in memory",
				    "keep the program out of swap" },
	[STACK_END_OTHER_STACK] = { "other_stack", "they go on in memory that was not copied",
				    "build with frame pointers and use --call-graph fp" },
	[STACK_END_NO_RULE] = { "no_rule", "some code has no unwind tables and no frame pointer",
				"build it with -fasynchronous-unwind-tables" },
	[STACK_END_JIT_FRAME] = { "jit_frame",
				  "generated code was caught where it may have had no frame",
				  "use --call-graph fp, which goes on and may miss one caller" },
	[STACK_END_NO_BINARY] = { "no_binary", "a binary with their unwind tables was not found",
				  "use --sysroot, or `blip archive` on the recorded machine" },
	[STACK_END_DOUBT] = { "mappings_lost", "records of mappings were lost",
			      "raise --buffer-size" },
	[STACK_END_BAD_FRAME] = { "bad_frame", "a frame's return address is not one",
				  "check the .cfi directives of the outermost function shown" },
	[STACK_END_REGISTER_SET] = { "register_set", "32-bit Arm tasks cannot be unwound" },
};

const struct stack_end_text *stack_end_text(enum stack_end end)
{
	return &texts[end];
}
