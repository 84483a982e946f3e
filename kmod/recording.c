// SPDX-License-Identifier: GPL-2.0-only
/* The life of a recording, through CPU hotplug, suspend and reboot. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/pid_namespace.h>
#include <linux/reboot.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/suspend.h>

#include "check.h"
#include "compat.h"
#include "config.h"
#include "parameters.h"
#include "recording.h"
#include "ring.h"
#include "switches.h"
#include "unit.h"

static enum cpuhp_state hotplug_state __ro_after_init;
static atomic_t recording_count;
static atomic_t exclusive_source_taken;

unsigned int recordings_count(void)
{
	return atomic_read(&recording_count);
}

static int join_units(struct recording *recording, struct blip_refusal *refusal)
{
	int first_err = 0;

	lockdep_assert_held(&recording->lock);
	if (recording->suspended)
		return 0;
	for_each_unit(unit, recording) {
		struct blip_refusal own = { .cpu = unit->base.cpu, .event = -1 };
		int err;

		if (!unit_watch_cpu(unit) || READ_ONCE(unit->attached))
			continue;
		unit_close(unit);
		err = unit_open(unit, &own) ?: unit_attach(unit, &own);
		if (err && !first_err && !READ_ONCE(unit->went_down)) {
			first_err = err;
			*refusal = own;
		}
	}
	return first_err;
}

static void leave_units(struct recording *recording)
{
	for_each_unit(unit, recording) {
		unit_detach(unit);
		unit_close(unit);
	}
}

static void rejoin_units(struct work_struct *work)
{
	struct recording *recording = container_of(work, struct recording, join_work);
	struct blip_refusal refusal;
	int err;

	mutex_lock(&recording->lock);
	err = join_units(recording, &refusal);
	mutex_unlock(&recording->lock);
	if (err)
		pr_notice_ratelimited(
			"CPU %d is back, but cannot be sampled: error %d, reason %u\n", refusal.cpu,
			err, refusal.reason);
}

/* Opening a source may take the hotplug lock, so that is left to a worker. */
static int cpu_comes_up(unsigned int cpu, struct hlist_node *node)
{
	struct recording *recording = container_of(node, struct recording, hotplug);

	if (recording->units[cpu]) {
		WRITE_ONCE(recording->units[cpu]->online, true);
		queue_work(system_dfl_wq, &recording->join_work);
	}
	return 0;
}

static int cpu_goes_down(unsigned int cpu, struct hlist_node *node)
{
	struct recording *recording = container_of(node, struct recording, hotplug);

	if (recording->units[cpu]) {
		WRITE_ONCE(recording->units[cpu]->online, false);
		/* Pairs with the barrier in unit_watch_cpu(). */
		smp_store_release(&recording->units[cpu]->went_down, true);
		unit_detach(recording->units[cpu]);
	}
	return 0;
}

static void suspend(struct recording *recording)
{
	mutex_lock(&recording->lock);
	recording->suspended = true;
	leave_units(recording);
	mutex_unlock(&recording->lock);
}

static int power_changes(struct notifier_block *block, unsigned long action, void *unused)
{
	struct recording *recording = container_of(block, struct recording, power);

	if (action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE ||
	    action == PM_RESTORE_PREPARE) {
		suspend(recording);
		return NOTIFY_OK;
	}
	mutex_lock(&recording->lock);
	recording->suspended = false;
	mutex_unlock(&recording->lock);
	rejoin_units(&recording->join_work);
	return NOTIFY_OK;
}

/* kexec resets no hardware, and the next kernel would take running counters for the firmware's. */
static int machine_goes_down(struct notifier_block *block, unsigned long action, void *unused)
{
	suspend(container_of(block, struct recording, reboot));
	return NOTIFY_OK;
}

static int watch_cpus(struct recording *recording)
{
	int err = cpuhp_state_add_instance_nocalls(hotplug_state, &recording->hotplug);
	unsigned int sleep_flags;

	if (err)
		return err;
	cpus_read_lock();
	for_each_unit(unit, recording)
		WRITE_ONCE(unit->online, cpu_online(unit->base.cpu));
	cpus_read_unlock();
	/* Or a suspend that has already been announced would find the counters running. */
	sleep_flags = lock_system_sleep();
	register_pm_notifier(&recording->power);
	register_reboot_notifier(&recording->reboot);
	unlock_system_sleep(sleep_flags);
	return 0;
}

static void unwatch_cpus(struct recording *recording)
{
	unregister_pm_notifier(&recording->power);
	/* While the callbacks still run, so that no CPU goes away with its unit attached. */
	suspend(recording);
	unregister_reboot_notifier(&recording->reboot);
	cpuhp_state_remove_instance_nocalls(hotplug_state, &recording->hotplug);
	cancel_work_sync(&recording->join_work);
}

static int acquire_source(const struct blip_source *source, struct blip_refusal *refusal)
{
	int err;

	if (source->exclusive && atomic_xchg(&exclusive_source_taken, 1)) {
		refusal->reason = BLIP_REFUSED_BLIP_OWNS;
		return -EBUSY;
	}
	err = source->acquire ? source->acquire(refusal) : 0;
	if (err && source->exclusive)
		atomic_set_release(&exclusive_source_taken, 0);
	return err;
}

static void release_source(const struct blip_source *source)
{
	if (source->release)
		source->release();
	if (source->exclusive)
		atomic_set_release(&exclusive_source_taken, 0);
}

static int create_rings(struct recording *recording, struct blip_config *config)
{
	for_each_unit(unit, recording) {
		struct ring *ring = ring_create(unit->base.cpu, config->ring_size,
						config->watermark ?: config->ring_size / 2,
						config->event_count * SAMPLER_FLUSH_SIZE);

		if (ring == ERR_PTR(-EDQUOT)) {
			config->refusal.reason = BLIP_REFUSED_RING_MEMORY;
			config->refusal.limit = (u64)ring_memory_mib * SZ_1M;
		}
		if (IS_ERR(ring))
			return PTR_ERR(ring);
		unit->ring = ring;
	}
	return 0;
}

static struct recording *recording_alloc(void)
{
	struct pid_namespace *pid_ns = task_active_pid_ns(current);
	struct recording *recording;

	recording = kzalloc(struct_size(recording, units, nr_cpu_ids), GFP_KERNEL_ACCOUNT);
	if (!recording)
		return NULL;
	mutex_init(&recording->lock);
	INIT_WORK(&recording->join_work, rejoin_units);
	recording->power.notifier_call = power_changes;
	recording->reboot.notifier_call = machine_goes_down;
	if (pid_ns != &init_pid_ns)
		recording->pid_ns = get_pid_ns(pid_ns);
	return recording;
}

static void recording_free(struct recording *recording)
{
	for_each_unit(unit, recording) {
		if (unit->ring)
			ring_hang_up(unit->ring);
		unit_destroy(unit);
	}
	if (recording->pid_ns)
		put_pid_ns(recording->pid_ns);
	kfree(recording);
}

struct recording *recording_create(struct blip_config *config)
{
	struct recording *recording = recording_alloc();
	int err;

	if (!recording)
		return ERR_PTR(-ENOMEM);
	err = config_apply(recording, config) ?:
						acquire_source(recording->source, &config->refusal);
	if (err)
		goto free;
	err = targets_init(recording, config->cgroup_fd);
	if (err)
		goto release;
	err = watch_cpus(recording);
	if (err)
		goto drop_targets;

	mutex_lock(&recording->lock);
	err = check_source(recording, &config->refusal);
	err = err ?: join_units(recording, &config->refusal);
	err = err ?: create_rings(recording, config);
	mutex_unlock(&recording->lock);
	err = err ?: switches_init(recording, config);
	if (err)
		goto unwatch;

	recording->interrupt_ns = check_interrupt_cost();
	atomic_inc(&recording_count);
	return recording;

unwatch:
	unwatch_cpus(recording);
drop_targets:
	targets_deinit(recording);
release:
	release_source(recording->source);
free:
	recording_free(recording);
	return ERR_PTR(err);
}

void recording_destroy(struct recording *recording)
{
	switches_deinit(recording);
	unwatch_cpus(recording);
	release_source(recording->source);
	targets_deinit(recording);
	recording_free(recording);
	atomic_dec(&recording_count);
}

void recording_set_resumed(struct recording *recording, bool resumed)
{
	mutex_lock(&recording->lock);
	for_each_unit(unit, recording)
		unit_set_resumed(unit, resumed);
	switches_set_resumed(recording, resumed);
	mutex_unlock(&recording->lock);
}

int recording_totals(struct recording *recording, struct blip_totals *totals)
{
	struct unit *unit = recording_unit(recording, totals->cpu);

	if (!unit || totals->event >= unit->base.slot_count)
		return -EINVAL;
	totals->event = array_index_nospec(totals->event, unit->base.slot_count);
	mutex_lock(&recording->lock);
	unit_totals(unit, totals);
	mutex_unlock(&recording->lock);
	return 0;
}

int __init recordings_init(void)
{
	int state = cpuhp_setup_state_multi(CPUHP_AP_ONLINE_DYN, "blip:online", cpu_comes_up,
					    cpu_goes_down);

	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

void recordings_deinit(void)
{
	cpuhp_remove_multi_state(hotplug_state);
}
