// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hardirq.h>
#include <linux/interrupt.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/ptrace.h>
#include <asm/irq_regs.h>
#include <trace/events/irq.h>

#include "hooks.h"
#include "source/shared/interrupt_end.h"

/* Empty except between the driver's handler and the end of its interrupt. */
static DEFINE_PER_CPU(struct interrupt_end_work *, queue);

static DEFINE_MUTEX(hook_lock);
static unsigned int hook_users;

static void run_queue(struct pt_regs *regs)
{
	struct interrupt_end_work *work;

	while ((work = __this_cpu_read(queue))) {
		__this_cpu_write(queue, work->next);
		work->function(work, regs);
		work->is_queued = false;
	}
}

#ifdef CONFIG_X86

#include <asm/nmi.h>

#define NMI_NAME "blip-stacks"

/* Under Xen the driver runs in an ordinary interrupt, which is not timed. */
static bool is_timed(void)
{
	return in_nmi();
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	run_queue(regs);
	return NMI_DONE;
}

/* Every handler sees each NMI, in the order of registration, and perf's date from the boot. */
static int hook_attach(void)
{
	return register_nmi_handler(NMI_LOCAL, on_nmi, 0, NMI_NAME);
}

static void hook_detach(void)
{
	unregister_nmi_handler(NMI_LOCAL, NMI_NAME);
}

#else

static bool is_timed(void)
{
	return in_hardirq();
}

static void on_handler_exit(void *unused, int irq, struct irqaction *action, int result)
{
	run_queue(get_irq_regs());
}

static const struct hook hooks[] = { HOOK(irq_handler_exit, on_handler_exit), {} };

static int hook_attach(void)
{
	return hooks_attach(hooks, NULL);
}

static void hook_detach(void)
{
	hooks_detach(hooks, NULL);
}

#endif

bool interrupt_end_queue(struct interrupt_end_work *work)
{
	if (work->is_queued || !is_timed())
		return false;
	work->is_queued = true;
	work->next = __this_cpu_read(queue);
	__this_cpu_write(queue, work);
	return true;
}

int interrupt_end_get(void)
{
	int err;

	mutex_lock(&hook_lock);
	err = hook_users ? 0 : hook_attach();
	hook_users += !err;
	mutex_unlock(&hook_lock);
	return err;
}

void interrupt_end_put(void)
{
	mutex_lock(&hook_lock);
	if (!--hook_users)
		hook_detach();
	mutex_unlock(&hook_lock);
}
