// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps KVM from handing the PMU to a guest while the pmu source has it.
 *
 * With a mediated vPMU, KVM loads a guest's counters at each entry and zeroes them at each exit,
 * whoever holds the reservation. The kernel rules out only that such a guest exists together with
 * a perf event that counts in guests. So this holds one, on a perf PMU that has no hardware.
 */
#include <linux/module.h>

#include "compat.h"
#include "source/x86/driver.h"

static struct perf_event *blocker;

static int blocker_init(struct perf_event *event)
{
	bool is_ours =
		event->attr.type == event->pmu->type && event->overflow_handler_context == &blocker;

	return is_ours ? 0 : -ENOENT;
}

static int blocker_add(struct perf_event *event, int flags)
{
	return -ENOSPC;
}

static void blocker_overflow(struct perf_event *event, struct perf_sample_data *data,
			     struct pt_regs *regs)
{
}

/* Its one event is never enabled, so it needs no other operation. */
static const struct pmu blocker_template = {
	.module = THIS_MODULE,
	.capabilities = PERF_PMU_CAP_MEDIATED_VPMU | PERF_PMU_CAP_NO_INTERRUPT,
	.task_ctx_nr = perf_invalid_context,
	.event_init = blocker_init,
	.add = blocker_add,
};
static struct pmu blocker_pmu;
static bool is_registered;

int x86_kvm_hold_off(void)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = true };

	if (!IS_ENABLED(CONFIG_PERF_GUEST_MEDIATED_PMU))
		return 0;
	if (!is_registered) {
		int err;

		blocker_pmu = blocker_template;
		err = perf_pmu_register(&blocker_pmu, KBUILD_MODNAME, -1);
		if (err)
			return err;
		is_registered = true;
	}
	attr.type = blocker_pmu.type;
	blocker = perf_event_create_kernel_counter(&attr, cpumask_first(cpu_online_mask), NULL,
						   blocker_overflow, &blocker);
	return PTR_ERR_OR_ZERO(blocker);
}

void x86_kvm_let_in(void)
{
	if (IS_ENABLED(CONFIG_PERF_GUEST_MEDIATED_PMU))
		perf_event_release_kernel(blocker);
}

void x86_kvm_unload(void)
{
	if (is_registered)
		perf_pmu_unregister(&blocker_pmu);
}
