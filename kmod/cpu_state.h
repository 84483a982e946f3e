/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One recording on one CPU: starts, stops and multiplexes its counters, and keeps their totals.
 *
 * While that CPU is online, nothing changes its state but that CPU with interrupts off, so it needs
 * no lock. An NMI touches only its own sampler and the measures of cost.
 */
#pragma once

#include <linux/hrtimer.h>
#include <linux/nospec.h>

#include "period.h"
#include "ring.h"
#include "settings.h"
#include "stack.h"

/* One event on one CPU: the source's slot, and all that only the core needs. */
struct event_sampler {
	struct event_slot slot;
	struct cpu_state *cpu;
	u8 index;
	u8 modes; /* BLIP_EVENT_USER and BLIP_EVENT_KERNEL: the samples to store */
	u64 fired;
	u64 stored;
	struct blip_lost loss; /* not yet in the ring, if it has a count */
	struct period_state period;
	struct blip_throttle throttles[2]; /* likewise, by enum blip_throttle_cause */
	u64 lost;
	u64 filtered;
	u64 idle;
	u64 throttled;
	u64 running_ns; /* up to the last stop */

	u64 batched;	     /* samples since the last review that came in batches */
	u64 last_batched_ns; /* the time of the last of them */

	/* Up to here, the samples that the back-off saved are in @throttled. */
	u64 counted_fired;
	u64 counted_ns;
};

/* The room that one sampler's last records need at a pause. */
#define SAMPLER_FLUSH_SIZE (sizeof(struct blip_lost) + 2 * sizeof(struct blip_throttle))

struct cpu_state {
	struct source_cpu base;
	struct settings *settings;
	struct ring *ring;

	bool online;
	bool went_down; /* since cpu_state_watch_hotplug() */
	bool open;
	/* The counters run while the first three hold and the fourth does not. */
	bool attached;
	bool resumed;
	bool in_scope;
	bool powered_down;
	bool running;
	const struct task_struct *last_target; /* only to compare with */

	u64 started_ns;
	u64 started_stack_ns; /* stack_time_ns() then */
	u64 enabled_ns;	      /* up to the last stop */
	u64 cycles_per_ms;    /* as the check found; 0 if unknown */

	/* One interrupt after each review of a period is timed whole. */
	u64 timed_from_ns;
	u64 handler_ns;	     /* for each of its overflows, without @stack_sample_ns */
	u64 stack_sample_ns; /* what the last sample with stacks took */
	struct cost_meter meter;

	/* Events that do not all fit on the counters take turns. */
	bool multiplexed;
	unsigned int first_slot; /* the first to get a counter in this turn */
	u64 turn_ends_ns;	 /* on the scale of @enabled_ns */
	struct hrtimer turn_timer;

	struct event_sampler samplers[];
};

/* A recording's @cpus has an entry for each CPU number, which is NULL where it does not sample. */
#define for_each_cpu_state(cpu, cpus)                       \
	for (unsigned int id_ = 0; id_ < nr_cpu_ids; id_++) \
		for (struct cpu_state *cpu = (cpus)[id_]; cpu; cpu = NULL)

/* @id may come from user space. */
static inline struct cpu_state *cpu_state_find(struct cpu_state **cpus, unsigned long id)
{
	return id < nr_cpu_ids ? cpus[array_index_nospec(id, nr_cpu_ids)] : NULL;
}

/* From the last start to @now_ns, without the time spent on storing stacks. */
static inline u64 cpu_state_elapsed_ns(const struct cpu_state *cpu, u64 now_ns)
{
	return max_t(s64, now_ns - cpu->started_ns - (stack_time_ns() - cpu->started_stack_ns), 0);
}

/*
 * Says whether the CPU is online. Opening a source cannot hold hotplug off, and what was opened or
 * measured after this call is void once @went_down is set, even if the CPU is back.
 */
static inline bool cpu_state_watch_hotplug(struct cpu_state *cpu)
{
	smp_store_mb(cpu->went_down, false);
	return READ_ONCE(cpu->online);
}

/* Process context, on any CPU. source_ops.h has their order. */
struct cpu_state *cpu_state_create(struct settings *settings, unsigned int id,
				   unsigned int slot_count);
void cpu_state_destroy(struct cpu_state *cpu);
int cpu_state_open(struct cpu_state *cpu, struct blip_refusal *refusal);
void cpu_state_close(struct cpu_state *cpu);
int cpu_state_attach(struct cpu_state *cpu, struct blip_refusal *refusal);
void cpu_state_detach(struct cpu_state *cpu);
void cpu_state_set_resumed(struct cpu_state *cpu, bool resumed);
void cpu_state_totals(struct cpu_state *cpu, struct blip_totals *totals);

/* On that CPU with interrupts off: starts or stops the counters as the flags say. */
void cpu_state_update(struct cpu_state *cpu);

/* There too, also in an NMI: keeps the counters from counting the module's work, if they run. */
static inline bool cpu_state_freeze(struct cpu_state *cpu)
{
	const struct blip_source *source = cpu->settings->source;

	if (!cpu->running || !source->freeze)
		return false;
	source->freeze(&cpu->base, true);
	return true;
}

static inline void cpu_state_thaw(struct cpu_state *cpu)
{
	cpu->settings->source->freeze(&cpu->base, false);
}

/* Samples that were not taken. In a sampler's own context, or while the counters stand still. */
void sampler_add_throttle(struct event_sampler *sampler, enum blip_throttle_cause cause,
			  u64 first_ns, u64 last_ns, u64 count);
void sampler_flush_throttle(struct event_sampler *sampler, enum blip_throttle_cause cause,
			    bool final);

/* There too. Counts the samples that a back-off has saved until @now_ns as throttled. */
static inline void sampler_count_back_off(struct event_sampler *sampler, u64 now_ns)
{
	u64 samples = sampler->fired - sampler->counted_fired;

	if (sampler->period.shift && samples)
		sampler_add_throttle(sampler, BLIP_THROTTLE_MODULE, sampler->counted_ns, now_ns,
				     (samples << sampler->period.shift) - samples);
	sampler->counted_fired += samples;
	sampler->counted_ns = now_ns;
}
