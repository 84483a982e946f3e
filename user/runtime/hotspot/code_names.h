/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the name of a blob in the capture; for compiled code, with its lines and inlined calls. */
#pragma once

#include "runtime/hotspot/caller.h"
#include "runtime/hotspot/method.h"

struct code_namer {
	struct jvm *jvm;
	struct method_cache *methods;
	struct reuse_watch *unloading;
	const struct machine *machine;
};

/* Does nothing the second time. False if the name could not be read. */
bool code_blob_name(const struct code_namer *namer, struct code_blob *blob);
