/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One recording's state on one CPU. While that CPU is online, nothing changes it but that CPU with
 * interrupts off, so it needs no lock. An NMI touches only its own sampler and the meter.
 */
#ifndef BLIP_UNIT_H
#define BLIP_UNIT_H

#include <linux/hrtimer.h>

#include "own_time.h"
#include "pace.h"
#include "source/source.h"

/* Samples that were lost or not taken, and that no record tells of yet. */
struct gap {
	u64 first_ns;
	u64 last_ns;
	u64 count;
	u64 weight; /* of lost samples their sum; of a throttled span the period */
};

struct sampler {
	struct blip_slot slot;
	struct unit *unit;
	u8 index;
	u8 modes; /* BLIP_EVENT_USER and BLIP_EVENT_KERNEL: the hits to store */
	u64 fired;
	u64 stored;
	struct gap loss;
	struct pace pace;
	struct gap throttles[2]; /* by enum blip_throttle_cause */
	u64 lost;
	u64 filtered;
	u64 idle;
	u64 throttled;
	u64 running_ns; /* up to the last stop */
};

/* The most that sampler_flush() writes. */
#define SAMPLER_FLUSH_SIZE (sizeof(struct blip_lost) + 2 * sizeof(struct blip_throttle))

struct unit {
	struct blip_unit base;
	struct recording *recording;
	struct ring *ring;

	bool online;
	bool went_down; /* since unit_watch_cpu() */
	bool open;
	/* It runs while the first three hold and the fourth does not. */
	bool attached;
	bool resumed;
	bool in_scope;
	bool powered_down;
	bool running;

	u64 started_ns;
	u64 started_own_ns; /* own_time_ns() then */
	u64 enabled_ns;	    /* up to the last stop */
	u64 cycles_per_ms;  /* as the check found; 0 if unknown */
	struct meter meter;

	bool multiplexed;
	unsigned int first_slot; /* the first to get a counter in this turn */
	u64 turn_ends_ns;	 /* on the scale of @enabled_ns */
	struct hrtimer turn_timer;

	struct sampler samplers[];
};

static inline struct sampler *sampler_of(struct blip_slot *slot)
{
	return container_of(slot, struct sampler, slot);
}

/* From the last start to @now_ns, without the module's own time. */
static inline u64 unit_elapsed_ns(const struct unit *unit, u64 now_ns)
{
	return max_t(s64, now_ns - unit->started_ns - (own_time_ns() - unit->started_own_ns), 0);
}

/*
 * Says whether the unit's CPU is online. Opening a source cannot hold hotplug off, and what was
 * opened or measured after this call is void once @went_down is set, even if the CPU is back.
 */
static inline bool unit_watch_cpu(struct unit *unit)
{
	smp_store_mb(unit->went_down, false);
	return READ_ONCE(unit->online);
}

/* Process context, on any CPU. */
struct unit *unit_create(struct recording *recording, unsigned int cpu, unsigned int slot_count);
void unit_destroy(struct unit *unit);
int unit_open(struct unit *unit, struct blip_refusal *refusal);
void unit_close(struct unit *unit);
int unit_attach(struct unit *unit, struct blip_refusal *refusal);
void unit_detach(struct unit *unit);
void unit_set_resumed(struct unit *unit, bool resumed);
void unit_totals(struct unit *unit, struct blip_totals *totals);

/* On the unit's CPU with interrupts off: starts or stops it as its flags say. */
void unit_update(struct unit *unit);

/* There too, also in an NMI: keeps the counters from counting the module's work, if they run. */
bool unit_freeze(struct unit *unit);
void unit_thaw(struct unit *unit);

/* Gives counters to as many slots as can have one, from @first on. Returns those slots. */
unsigned long assign_counters(struct blip_unit *unit, unsigned int first);

/* In a sampler's own context, or while its unit stands still. */
void sampler_flush(struct sampler *sampler);
void sampler_flush_throttle(struct sampler *sampler, enum blip_throttle_cause cause, bool final);
void sampler_add_throttle(struct sampler *sampler, enum blip_throttle_cause cause, u64 first_ns,
			  u64 last_ns, u64 count);

#endif
