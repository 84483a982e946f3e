// SPDX-License-Identifier: GPL-2.0-only
/* Measurements before a recording. Hypervisors and firmware offer PMUs that do not work. */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/ktime.h>

#include "check.h"
#include "unit.h"

#define SPIN_US 40
#define RATE_ROUNDS 3
#define INTERRUPT_WAIT_ROUNDS 500 /* of 1 ms; a virtual CPU may be off its core for long */
#define COST_ROUNDS 8
#define MAX_INTERRUPT_NS (10 * NSEC_PER_USEC)

static void set_resumed(struct unit *probe, bool resumed)
{
	probe->resumed = resumed;
	unit_update(probe);
}

/* Any disturbance makes the rate look lower, so the best round is the truest. */
static void measure_rate_here(void *data)
{
	struct unit *probe = data;
	struct blip_slot *slot = probe->base.slots[0];

	for (int round = 0; round < RATE_ROUNDS; round++) {
		u64 count = slot->count, enabled_ns = probe->enabled_ns;

		set_resumed(probe, true);
		udelay(SPIN_US);
		set_resumed(probe, false);
		count = slot->count - count;
		enabled_ns = max_t(u64, probe->enabled_ns - enabled_ns, SPIN_US * NSEC_PER_USEC);
		probe->cycles_per_ms = max_t(u64, probe->cycles_per_ms,
					     DIV_ROUND_UP(count * NSEC_PER_MSEC, enabled_ns));
	}
}

/* The overflow comes during the spin, because an idle CPU counts nothing. Only one comes. */
static void overflow_here(void *data)
{
	struct unit *probe = data;

	probe->base.slots[0]->left = probe->cycles_per_ms * SPIN_US / USEC_PER_MSEC / 4;
	set_resumed(probe, true);
	udelay(SPIN_US);
}

static int exercise(struct unit *probe, struct blip_refusal *refusal)
{
	smp_call_function_single(probe->base.cpu, measure_rate_here, probe, true);
	if (!probe->cycles_per_ms) {
		refusal->reason = BLIP_REFUSED_NOT_COUNTING;
		return -EIO;
	}
	smp_call_function_single(probe->base.cpu, overflow_here, probe, true);
	udelay(SPIN_US / 4);
	for (int round = 0; !READ_ONCE(probe->samplers[0].fired); round++) {
		if (round == INTERRUPT_WAIT_ROUNDS) {
			refusal->reason = BLIP_REFUSED_NO_INTERRUPT;
			return -EIO;
		}
		usleep_range(USEC_PER_MSEC, 2 * USEC_PER_MSEC);
	}
	return 0;
}

static int run_probe(struct unit *probe, const struct unit *unit, struct blip_refusal *refusal)
{
	int err = unit_open(probe, refusal);

	cpus_read_lock();
	if (!READ_ONCE(unit->went_down) && !err) {
		err = unit_attach(probe, refusal) ?: exercise(probe, refusal);
		unit_detach(probe);
	}
	cpus_read_unlock();
	unit_close(probe);
	return READ_ONCE(unit->went_down) ? 0 : err;
}

static int check_unit(struct unit *unit, u32 flags, struct blip_refusal *refusal)
{
	struct blip_event event = {
		.size = sizeof(event),
		.flags = BLIP_EVENT_USER | BLIP_EVENT_KERNEL | flags,
		.period = BLIP_MAX_PERIOD,
	};
	struct blip_refusal own = {};
	struct unit *probe;
	int err;

	if (!unit->recording->source->check_event(&unit->base, &event))
		return 0;
	probe = unit_create(unit->recording, unit->base.cpu, 1);
	if (!probe)
		return -ENOMEM;
	probe->base.checking = true;
	probe->samplers[0].slot.event = event;
	err = run_probe(probe, unit, &own);
	if (err)
		*refusal = (struct blip_refusal){ own.reason, unit->base.cpu, .event = -1 };
	if (!unit->cycles_per_ms)
		unit->cycles_per_ms = probe->cycles_per_ms;
	unit_destroy(probe);
	return err;
}

static bool wants_precision(const struct unit *unit)
{
	for (unsigned int i = 0; i < unit->base.slot_count; i++) {
		if (unit->base.slots[i]->event.flags & BLIP_EVENT_PRECISE)
			return true;
	}
	return false;
}

int check_source(struct recording *recording, struct blip_refusal *refusal)
{
	u64 cycles_per_ms = 0;
	int err;

	if (!recording->source->check_event)
		return 0;
	for_each_unit(unit, recording) {
		/* Behind the kernel's driver one CPU speaks for all, and each check is dear. */
		if (cycles_per_ms && !recording->source->exclusive)
			continue;
		/* One that has joined already came online a moment ago, like any later one. */
		if (!unit_watch_cpu(unit) || unit->open)
			continue;
		err = check_unit(unit, 0, refusal);
		if (!err && wants_precision(unit))
			err = check_unit(unit, BLIP_EVENT_PRECISE, refusal);
		if (err)
			return err;
		cycles_per_ms = unit->cycles_per_ms ?: cycles_per_ms;
	}
	for_each_unit(unit, recording)
		unit->cycles_per_ms = unit->cycles_per_ms ?: cycles_per_ms;
	return 0;
}

static void do_nothing(struct irq_work *work)
{
}

u32 check_interrupt_cost(void)
{
	struct irq_work work = IRQ_WORK_INIT_HARD(do_nothing);
	u64 best_ns = MAX_INTERRUPT_NS;

	for (int round = 0; round < COST_ROUNDS; round++) {
		u64 start_ns = ktime_get_ns();

		irq_work_queue(&work);
		irq_work_sync(&work);
		best_ns = min(best_ns, ktime_get_ns() - start_ns);
	}
	return best_ns;
}
