// SPDX-License-Identifier: GPL-2.0-only
/* Matches events to counters under their constraints, by augmenting paths. */
#include <linux/bitops.h>
#include <linux/string.h>

#include "unit.h"

#define COUNTERS 64

struct matching {
	struct blip_unit *unit;
	u64 taken;
	u64 visited;
	u8 owners[COUNTERS];
};

static void give(struct matching *matching, unsigned int index, unsigned int counter)
{
	matching->taken |= BIT_ULL(counter);
	matching->owners[counter] = index;
	matching->unit->slots[index]->counter = counter;
}

/*
 * Takes the highest counter that is free, since fixed counters are of no use to others. Failing
 * that, moves an owner out of the way. Recurses at most once for each slot.
 */
static bool seat(struct matching *matching, unsigned int index)
{
	u64 allowed = matching->unit->slots[index]->counters;

	if (allowed & ~matching->taken) {
		give(matching, index, fls64(allowed & ~matching->taken) - 1);
		return true;
	}
	while (allowed & ~matching->visited) {
		unsigned int counter = __ffs64(allowed & ~matching->visited);

		matching->visited |= BIT_ULL(counter);
		if (seat(matching, matching->owners[counter])) {
			give(matching, index, counter);
			return true;
		}
	}
	return false;
}

unsigned long assign_counters(struct blip_unit *unit, unsigned int first)
{
	struct matching matching = { .unit = unit };
	unsigned long seated = 0;

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		unsigned int index = (first + i) % unit->slot_count;

		matching.visited = 0;
		if (seat(&matching, index))
			seated |= BIT(index);
	}
	return seated;
}
