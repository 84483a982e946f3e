// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/location.h"

static const struct unnamed_text texts[UNNAMED_COUNT] = {
	[UNNAMED_NOT] = { "named", "they have one" },
	[UNNAMED_NO_SYMBOL] = { "no_symbol", "their binary is stripped" },
	[UNNAMED_NO_BINARY] = { "no_binary", "the binary that ran was not found" },
	[UNNAMED_NO_KERNEL_SYMBOL] = { "no_kernel_symbol", "the kernel did not show its symbols" },
	[UNNAMED_NO_JIT_SYMBOL] = { "no_jit_symbol", "they are in generated code" },
	[UNNAMED_UNLISTED_JIT] = { "no_jit_symbol",
				   "they are in generated code that their JIT has left out of its names" },
	[UNNAMED_DROPPED_JIT] = { "overwritten",
				  "--keep-last had no room for all names of generated code",
				  "record with a larger --keep-last" },
	[UNNAMED_MAYBE_DROPPED_JIT] = { "overwritten",
					"they are in generated code that had no names, or none that --keep-last had room for" },
	[UNNAMED_NO_MAPPING] = { "no_mapping", "nothing is known to be mapped at their address" },
	[UNNAMED_GAP] = { "mappings_lost", "records of mappings were lost" },
	[UNNAMED_DAMAGED] = { "mappings_damaged",
			      "the capture's records of their mappings are damaged" },
	[UNNAMED_UNWRITTEN] = { "not_written", "the capture ends before their names" },
	[UNNAMED_OVERWRITTEN] = { "overwritten", "--keep-last has overwritten their mappings" },
	[UNNAMED_GUEST] = { "guest", "they are inside a virtual machine", "record inside it" },
};

const struct unnamed_text *unnamed_text(enum unnamed_cause cause)
{
	return &texts[cause];
}
