/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BLIP_RECORDING_H
#define BLIP_RECORDING_H

#include <linux/cpumask.h>
#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/notifier.h>
#include <linux/workqueue.h>

#include "source/source.h"
#include "target.h"

struct unit;

struct recording {
	/* Constant while it samples. */
	const struct blip_source *source;
	struct pid_namespace *pid_ns; /* NULL for the initial one */
	u32 flags;		      /* BLIP_CONFIG_* */
	u32 stack_size;
	u32 interrupt_ns;  /* what entering and leaving an interrupt costs on this machine */
	u32 overflow_ns;   /* the same with an overflow's handler, as the check saw it; or 0 */
	u64 dead_counters; /* those that the check saw standing still */
	u64 dead_config;   /* its event on the general ones among them */
	u8 stack_cut;	   /* the reason for a snapshot that ends at @stack_size */
	u8 scope;
	bool has_stacks;
	struct targets targets;
	struct switches *switches; /* or NULL */

	/* Never taken by a hotplug callback: perf takes the hotplug lock under it. */
	struct mutex lock;
	bool suspended;
	struct hlist_node hotplug;
	struct notifier_block power;
	struct notifier_block reboot;
	struct work_struct join_work;

	struct unit *units[]; /* by CPU; NULL where it is not sampled */
};

#define for_each_unit(unit, recording)                         \
	for (unsigned int cpu_ = 0; cpu_ < nr_cpu_ids; cpu_++) \
		for (struct unit *unit = (recording)->units[cpu_]; unit; unit = NULL)

int recordings_init(void);
void recordings_deinit(void);
unsigned int recordings_count(void);

/* A failure is an ERR_PTR, and fills in config->refusal. */
struct recording *recording_create(struct blip_config *config);
void recording_destroy(struct recording *recording);

void recording_set_resumed(struct recording *recording, bool resumed);
int recording_totals(struct recording *recording, struct blip_totals *totals);

static inline struct unit *recording_unit(const struct recording *recording, unsigned long cpu)
{
	return cpu < nr_cpu_ids ? recording->units[array_index_nospec(cpu, nr_cpu_ids)] : NULL;
}

#endif
