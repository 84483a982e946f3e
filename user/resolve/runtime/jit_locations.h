/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives an address in generated code its location: its function, tier, lines and inlined calls. */
#pragma once

#include "resolve/location_table.h"
#include "resolve/runtime/jit_code.h"
#include "resolve/runtime/jit_names.h"

/* Of one capture. The arguments must outlive it. */
struct jit_locations;

struct jit_locations *jit_locations_new(const struct capture_facts *facts,
					const struct jit_code *code, struct location_table *table);
void jit_locations_free(struct jit_locations *locations);

/* False if the code has no name. @location then says why. */
bool jit_locations_find(struct jit_locations *locations, const struct process *process, u64 addr,
			u64 time_ns, u32 *location);
