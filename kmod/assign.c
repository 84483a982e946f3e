// SPDX-License-Identifier: GPL-2.0-only
#include <linux/bitops.h>

#include "assign.h"

#define COUNTERS 64

struct matching {
	struct source_cpu *cpu;
	u64 taken;
	u64 visited;
	u8 owners[COUNTERS];
};

static void give(struct matching *matching, unsigned int index, unsigned int counter)
{
	matching->taken |= BIT_ULL(counter);
	matching->owners[counter] = index;
	matching->cpu->slots[index]->counter = counter;
}

/*
 * Takes the highest counter that is free, since fixed counters are of no use to others. Failing
 * that, moves an owner out of the way. Recurses at most once for each slot.
 */
static bool match(struct matching *matching, unsigned int index)
{
	u64 allowed = matching->cpu->slots[index]->counters;

	if (allowed & ~matching->taken) {
		give(matching, index, fls64(allowed & ~matching->taken) - 1);
		return true;
	}
	while (allowed & ~matching->visited) {
		unsigned int counter = __ffs64(allowed & ~matching->visited);

		matching->visited |= BIT_ULL(counter);
		if (match(matching, matching->owners[counter])) {
			give(matching, index, counter);
			return true;
		}
	}
	return false;
}

unsigned long assign_counters(struct source_cpu *cpu, unsigned int first)
{
	struct matching matching = { .cpu = cpu };
	unsigned long matched = 0;

	for (unsigned int i = 0; i < cpu->slot_count; i++) {
		unsigned int index = (first + i) % cpu->slot_count;

		matching.visited = 0;
		if (match(&matching, index))
			matched |= BIT(index);
	}
	return matched;
}
