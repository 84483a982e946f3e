// SPDX-License-Identifier: GPL-2.0-only
/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static fuzz_target *target;

	target = target ?: fuzz_target_find(g_getenv("FUZZ_TARGET"));
	target(cursor_over(bytes, size));
	return 0;
}
