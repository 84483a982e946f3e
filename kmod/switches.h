/* SPDX-License-Identifier: GPL-2.0-only */
/* Records when targets leave a CPU, are woken and come back, mostly from inside the scheduler. */
#pragma once

#include "cpu_state.h"

/* All zero for a recording without a switch_ring_size. The functions then do or find nothing. */
struct switches {
	struct switch_writer __percpu *writers;
	const struct settings *settings;
	struct cpu_state **cpus;
	bool resumed;
};

/* After targets_init(), so that an exec makes a target before it is recorded here. */
int switches_init(struct switches *switches, const struct settings *settings,
		  struct cpu_state **cpus, struct blip_config *config);
void switches_deinit(struct switches *switches);
void switches_set_resumed(struct switches *switches, bool resumed);
struct ring *switches_ring(const struct switches *switches, unsigned long cpu);
