// SPDX-License-Identifier: GPL-2.0-only
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/pid_namespace.h>
#include <linux/reboot.h>
#include <linux/slab.h>
#include <linux/suspend.h>

#include "check.h"
#include "compat.h"
#include "config.h"
#include "recording.h"
#include "switches.h"
#include "target.h"
#include "walk/walk_output.h"
#include "walk/walks.h"

struct recording {
	struct settings settings;
	struct targets targets;
	struct switches switches;

	/* Never taken by a hotplug callback: perf takes the hotplug lock under it. */
	struct mutex lock;
	bool suspended;
	struct hlist_node hotplug;
	struct notifier_block power;
	struct notifier_block reboot;
	struct work_struct join_work;

	struct cpu_state *cpus[]; /* by number; NULL where it does not sample */
};

static enum cpuhp_state hotplug_state __ro_after_init;
static atomic_t exclusive_source_taken;

/* Opens and attaches the source on each online CPU that lacks it. Returns the first failure. */
static int join_cpus(struct recording *recording, struct blip_refusal *refusal)
{
	int first_err = 0;

	lockdep_assert_held(&recording->lock);
	if (recording->suspended)
		return 0;
	for_each_cpu_state(cpu, recording->cpus) {
		struct blip_refusal own = { .cpu = cpu->base.id, .event = -1 };
		int err;

		if (!cpu_state_watch_hotplug(cpu) || READ_ONCE(cpu->attached))
			continue;
		cpu_state_close(cpu);
		err = cpu_state_open(cpu, &own) ?: cpu_state_attach(cpu, &own);
		if (err && !first_err && !READ_ONCE(cpu->went_down)) {
			first_err = err;
			*refusal = own;
		}
	}
	return first_err;
}

static void rejoin_cpus(struct work_struct *work)
{
	struct recording *recording = container_of(work, struct recording, join_work);
	struct blip_refusal refusal;
	int err;

	mutex_lock(&recording->lock);
	err = join_cpus(recording, &refusal);
	mutex_unlock(&recording->lock);
	if (err)
		pr_notice_ratelimited(
			"CPU %d is back, but cannot be sampled: error %d, reason %u\n", refusal.cpu,
			err, refusal.reason);
}

/* Opening a source may take the hotplug lock, so that is left to a worker. */
static int cpu_comes_up(unsigned int id, struct hlist_node *node)
{
	struct recording *recording = container_of(node, struct recording, hotplug);

	if (recording->cpus[id]) {
		WRITE_ONCE(recording->cpus[id]->online, true);
		queue_work(system_dfl_wq, &recording->join_work);
	}
	return 0;
}

static int cpu_goes_down(unsigned int id, struct hlist_node *node)
{
	struct recording *recording = container_of(node, struct recording, hotplug);

	if (recording->cpus[id]) {
		WRITE_ONCE(recording->cpus[id]->online, false);
		/* Pairs with the barrier in cpu_state_watch_hotplug(). */
		smp_store_release(&recording->cpus[id]->went_down, true);
		cpu_state_detach(recording->cpus[id]);
	}
	return 0;
}

static void suspend(struct recording *recording)
{
	mutex_lock(&recording->lock);
	recording->suspended = true;
	for_each_cpu_state(cpu, recording->cpus) {
		cpu_state_detach(cpu);
		cpu_state_close(cpu);
	}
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
	rejoin_cpus(&recording->join_work);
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
	for_each_cpu_state(cpu, recording->cpus)
		WRITE_ONCE(cpu->online, cpu_online(cpu->base.id));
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
	/* While the callbacks still run, so that no CPU goes away with the source attached. */
	suspend(recording);
	unregister_reboot_notifier(&recording->reboot);
	cpuhp_state_remove_instance_nocalls(hotplug_state, &recording->hotplug);
	cancel_work_sync(&recording->join_work);
}

static int acquire_source(const struct blip_source *source, struct blip_refusal *refusal)
{
	int err;

	if (source->exclusive && atomic_xchg(&exclusive_source_taken, 1))
		return blip_refuse(refusal, BLIP_REFUSED_BLIP_OWNS, -EBUSY);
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
	u32 size = config->ring_size, watermark = config->watermark ?: size / 2;
	u32 spare = config->event_count * SAMPLER_FLUSH_SIZE;

	for_each_cpu_state(cpu, recording->cpus) {
		struct ring *ring =
			ring_create(cpu->base.id, size, watermark, spare, &config->refusal);

		if (IS_ERR(ring))
			return PTR_ERR(ring);
		cpu->ring = ring;
	}
	return 0;
}

static struct recording *recording_alloc(void)
{
	struct pid_namespace *pid_ns = task_active_pid_ns(current);
	struct recording *recording;

	recording = kzalloc(struct_size(recording, cpus, nr_cpu_ids), GFP_KERNEL_ACCOUNT);
	if (!recording)
		return NULL;
	mutex_init(&recording->lock);
	INIT_WORK(&recording->join_work, rejoin_cpus);
	recording->power.notifier_call = power_changes;
	recording->reboot.notifier_call = machine_goes_down;
	if (pid_ns != &init_pid_ns)
		recording->settings.pid_ns = get_pid_ns(pid_ns);
	return recording;
}

static void recording_free(struct recording *recording)
{
	for_each_cpu_state(cpu, recording->cpus) {
		if (cpu->ring)
			ring_hang_up(cpu->ring);
		cpu_state_destroy(cpu);
	}
	if (recording->settings.pid_ns)
		put_pid_ns(recording->settings.pid_ns);
	kfree(recording);
}

struct recording *recording_create(struct blip_config *config)
{
	struct recording *recording = recording_alloc();
	int err;

	if (!recording)
		return ERR_PTR(-ENOMEM);
	err = config_apply(config, &recording->settings, recording->cpus);
	err = err ?: acquire_source(recording->settings.source, &config->refusal);
	if (err)
		goto free;
	err = targets_init(&recording->targets, &recording->settings, recording->cpus,
			   config->cgroup_fd);
	if (err)
		goto release;
	err = watch_cpus(recording);
	if (err)
		goto drop_targets;

	mutex_lock(&recording->lock);
	err = check_source(&recording->settings, recording->cpus, &config->refusal);
	err = err ?: join_cpus(recording, &config->refusal);
	err = err ?: create_rings(recording, config);
	mutex_unlock(&recording->lock);
	if (!err)
		err = switches_init(&recording->switches, &recording->settings, recording->cpus,
				    config);
	if (err)
		goto unwatch;

	config->interrupt_ns = recording->settings.interrupt_ns = check_interrupt_cost();
	config->overflow_ns = recording->settings.overflow_ns;
	config->batching = false;
	for_each_cpu_state(cpu, recording->cpus)
		config->batching |= cpu->base.batches;
	atomic_inc(&recording_count);
	return recording;

unwatch:
	unwatch_cpus(recording);
drop_targets:
	targets_deinit(&recording->targets);
release:
	release_source(recording->settings.source);
free:
	recording_free(recording);
	return ERR_PTR(err);
}

void recording_destroy(struct recording *recording)
{
	switches_deinit(&recording->switches);
	unwatch_cpus(recording);
	release_source(recording->settings.source);
	targets_deinit(&recording->targets);
	if (recording->settings.walks)
		walks_destroy(recording->settings.walks);
	recording_free(recording);
	atomic_dec(&recording_count);
}

int recording_open_ring(struct recording *recording, unsigned long id)
{
	struct cpu_state *cpu = cpu_state_find(recording->cpus, id);
	struct ring *ring = cpu ? cpu->ring : NULL;

	if (id & BLIP_RING_SWITCHES)
		ring = switches_ring(&recording->switches, id ^ BLIP_RING_SWITCHES);
	return ring ? ring_open(ring) : -EINVAL;
}

int recording_add_target(struct recording *recording, const struct blip_target *target)
{
	if (target->flags & ~BLIP_TARGET_AT_EXEC || target->reserved)
		return -EINVAL;
	return targets_add(&recording->targets, target->pid, target->flags & BLIP_TARGET_AT_EXEC);
}

/* Most recordings have no walk, and are spared the memory and the probes. */
static int start_walks(struct recording *recording)
{
	struct walks *walks;
	unsigned int id;

	for_each_possible_cpu(id) {
		struct ring *switches = switches_ring(&recording->switches, id);
		struct cpu_state *cpu = recording->cpus[id];

		if ((cpu && walk_prepare_ring(cpu->ring, id)) ||
		    (switches && walk_prepare_ring(switches, id)))
			return -ENOMEM;
	}
	walks = walks_create();
	if (IS_ERR(walks))
		return PTR_ERR(walks);
	/* Pairs with the acquire in plan_walk(). */
	smp_store_release(&recording->settings.walks, walks);
	return 0;
}

int recording_set_walk(struct recording *recording, const struct blip_walk *request)
{
	int err;

	if (request->flags || !recording->settings.stack_size)
		return -EINVAL;
	mutex_lock(&recording->lock);
	err = recording->settings.walks ? 0 : start_walks(recording);
	mutex_unlock(&recording->lock);
	return err ?: walks_set(recording->settings.walks, request);
}

void recording_set_resumed(struct recording *recording, bool resumed)
{
	mutex_lock(&recording->lock);
	for_each_cpu_state(cpu, recording->cpus)
		cpu_state_set_resumed(cpu, resumed);
	switches_set_resumed(&recording->switches, resumed);
	mutex_unlock(&recording->lock);
}

int recording_totals(struct recording *recording, struct blip_totals *totals)
{
	struct cpu_state *cpu = cpu_state_find(recording->cpus, totals->cpu);

	if (!cpu || totals->event >= cpu->base.slot_count)
		return -EINVAL;
	totals->event = array_index_nospec(totals->event, cpu->base.slot_count);
	mutex_lock(&recording->lock);
	cpu_state_totals(cpu, totals);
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
