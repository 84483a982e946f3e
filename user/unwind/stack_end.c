// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/stack_end.h"

#define ORDINARY_SAMPLES "sample an event that is not precise, with -e cycles"

static const struct stack_end_text texts[STACK_END_COUNT] = {
	[STACK_END_ROOT] = { "root", "they reached their root" },
	[STACK_END_NOT_RECORDED] = { "not_recorded", "no stack was recorded" },
	[STACK_END_CHAIN] = { "chain", "the chain of frame pointers ended" },
	[STACK_END_NO_USER_STACK] = { "no_user_stack", "the task was in exec or exit" },
	[STACK_END_CUT_REQUEST] = { "stack_size", "they are larger than the size that was copied" },
	[STACK_END_CUT_SOURCE] = { "source_limit", "they are larger than the source can copy" },
	[STACK_END_CUT_RING] = { "ring_full", "the ring had no room for them" },
	[STACK_END_CUT_FAULT] = { "fault", "the copy ended at a page that was not in memory" },
	[STACK_END_CUT_UNKNOWN_TOP] = { "unknown_top",
					"only 64 KiB are copied of a fiber's or a signal stack" },
	[STACK_END_ABSENT_PAGE] = { "absent_page", "a page of the stack was not in memory" },
	[STACK_END_OTHER_STACK] = { "other_stack", "they go on in memory that was not copied" },
	[STACK_END_SWITCH] = { "go_switch",
			       "Go had changed stacks, and their callers were on one that was not copied" },
	[STACK_END_NO_RULE] = { "no_rule", "some code has no unwind tables and no frame pointer",
				"build it with -fasynchronous-unwind-tables" },
	[STACK_END_JIT_FRAME] = { "jit_frame",
				  "generated code was caught where it may have had no frame" },
	[STACK_END_JIT_NO_CHAIN] = { "jit_frame_pointer",
				     "generated code has no frame pointer, and its instructions did not tell",
				     "have the JIT keep frame pointers, and let blip read the process's memory" },
	[STACK_END_NO_BINARY] = { "no_binary", "a binary with their unwind tables was not found" },
	[STACK_END_NO_MAPPING] = { "no_mapping", "nothing is known to be mapped at their address" },
	[STACK_END_GAP] = { "mappings_lost", "records of mappings were lost" },
	[STACK_END_DAMAGED] = { "mappings_damaged",
				"the capture's records of their mappings are damaged" },
	[STACK_END_UNWRITTEN] = { "not_written", "the capture ends before their names" },
	[STACK_END_OVERWRITTEN] = { "overwritten", "--keep-last has overwritten their mappings" },
	[STACK_END_BAD_FRAME] = { "bad_frame", "a frame's return address is not one",
				  "check the .cfi directives of the outermost function shown" },
	[STACK_END_PRUNED] = { "pruned",
			       "they were left unfinished, and lead to a word that pointed into no known code",
			       "record with --call-graph raw, which stores all of the stack's data" },
	[STACK_END_REGISTER_SET] = { "register_set", "32-bit Arm tasks cannot be unwound" },
	[STACK_END_FROM_PROC] = { "from_proc",
				  "they were read from /proc, which lacks the registers that lead further" },
	[STACK_END_SKID] = { "skid",
			     "their function had returned before the interrupt, and the code does not prove who called it",
			     ORDINARY_SAMPLES },
	[STACK_END_SKID_MODE] = { "skid_mode",
				  "the kernel was entered or left between their instruction and the interrupt",
				  ORDINARY_SAMPLES },
	[STACK_END_NO_INTERRUPT] = { "no_interrupt",
				     "a switch of task or the next sample came before their interrupt",
				     ORDINARY_SAMPLES },
	[STACK_END_KERNEL_SKID] = { "kernel_skid",
				    "their kernel function had returned before the interrupt",
				    ORDINARY_SAMPLES },
	[STACK_END_SWITCH_GAP] = { "go_switch_gap",
				   "Go had changed stacks, and some callers were on one that was not copied" },
	[STACK_END_FRAMELESS] = { "frameless",
				  "a function without a frame pointer hides its caller",
				  "record with -g" },
};

const struct stack_end_text *stack_end_text(enum stack_end end)
{
	return &texts[end];
}

/* The positions are stored in captures: add, never reorder. */
static const u8 stored_ends[] = {
	STACK_END_ROOT,
	STACK_END_CHAIN,
	STACK_END_CUT_REQUEST,
	STACK_END_CUT_SOURCE,
	STACK_END_CUT_RING,
	STACK_END_CUT_FAULT,
	STACK_END_CUT_UNKNOWN_TOP,
	STACK_END_ABSENT_PAGE,
	STACK_END_OTHER_STACK,
	STACK_END_NO_RULE,
	STACK_END_JIT_FRAME,
	STACK_END_JIT_NO_CHAIN,
	STACK_END_NO_MAPPING,
	STACK_END_BAD_FRAME,
	STACK_END_FROM_PROC,
	STACK_END_NO_BINARY,
	STACK_END_SWITCH,
	STACK_END_SWITCH_GAP,
};

u8 stack_end_to_stored(enum stack_end end)
{
	u8 chain_end = 0;

	while (chain_end < sizeof(stored_ends) && stored_ends[chain_end] != end)
		chain_end++;
	return chain_end;
}

enum stack_end stack_end_from_stored(u8 chain_end)
{
	/* A capture of a later version may have more reasons. */
	return chain_end < sizeof(stored_ends) ? stored_ends[chain_end] : STACK_END_NO_RULE;
}
