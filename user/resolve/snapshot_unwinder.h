/* SPDX-License-Identifier: GPL-2.0-only */
/* Unwinds snapshots on the threads that decode them, and so leaves only chains to the resolver. */
#pragma once

#include "capture/unwinder_maker.h"
#include "resolve/binary_set.h"

/* Neither may change while there are unwinders. */
struct unwinder_inputs {
	struct binary_set *binaries; /* each unwinder opens the same files for itself */
	const struct capture_facts *facts;
};

/* @inputs must outlive the unwinders. */
struct unwinder_maker snapshot_unwinder_maker(struct unwinder_inputs *inputs);
