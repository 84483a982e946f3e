/* SPDX-License-Identifier: GPL-2.0-only */
/* Steps from a frame of HotSpot's generated code to its caller, and names what it passes. */
#pragma once

#include "runtime/hotspot/code_names.h"

enum java_step {
	JAVA_LEFT,
	JAVA_LEFT_UNNAMED,
	JAVA_LEFT_HEAP_FRAMES, /* a virtual thread's callers, which are not on its stack */
	JAVA_NOT_COPIED,       /* the snapshot's last miss tells what is missing */
	JAVA_HALF_BUILT,
	JAVA_NO_CODE, /* what was at the address is not known */
};

enum java_step java_frame_leave(const struct code_namer *namer, struct code_cache *cache,
				struct generated_frame *generated, u64 time_ns);
