// SPDX-License-Identifier: GPL-2.0-only
/* Measurements before a recording. Hypervisors and firmware offer PMUs that do not work. */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/irq_work.h>
#include <linux/ktime.h>
#include <linux/sched/clock.h>

#include "check.h"
#include "unit.h"

#define SPIN_US 40
#define MAX_SPIN_TURNS 100000 /* for a clock that stands still while interrupts are off */
#define RATE_ROUNDS 3
#define INTERRUPT_WAIT_ROUNDS 500 /* of 1 ms; a virtual CPU may be off its core for long */
#define COST_ROUNDS 8
#define MAX_INTERRUPT_NS (10 * NSEC_PER_USEC)
#define GENERAL_COUNTERS (BIT_ULL(BLIP_FIXED_COUNTER(0)) - 1)
#define NMI_ROUNDS 16 /* the first few run cold and may take ten times as long */
#define NMI_WAIT_NS (200 * NSEC_PER_USEC)

static void set_resumed(struct unit *probe, bool resumed)
{
	probe->resumed = resumed;
	unit_update(probe);
}

/* Not udelay(), which on newer Arm cores sleeps. */
static void spin(void)
{
	u64 start_ns = sched_clock();

	for (int turn = 0; turn < MAX_SPIN_TURNS; turn++) {
		if (sched_clock() - start_ns >= SPIN_US * NSEC_PER_USEC)
			return;
	}
}

/* Any disturbance makes the rate look lower, so the best round is the truest. */
static void measure_rate_here(void *data)
{
	struct unit *probe = data;
	struct blip_slot *slot = probe->base.slots[0];

	for (int round = 0; round < RATE_ROUNDS; round++) {
		u64 count = slot->count, enabled_ns = probe->enabled_ns;

		set_resumed(probe, true);
		spin();
		set_resumed(probe, false);
		count = slot->count - count;
		enabled_ns = max_t(u64, probe->enabled_ns - enabled_ns, SPIN_US * NSEC_PER_USEC);
		probe->cycles_per_ms = max_t(u64, probe->cycles_per_ms,
					     DIV_ROUND_UP(count * NSEC_PER_MSEC, enabled_ns));
	}
}

/* Only one comes. */
static void overflow_soon(struct unit *probe)
{
	probe->base.slots[0]->left = probe->cycles_per_ms * SPIN_US / USEC_PER_MSEC / 4;
	set_resumed(probe, true);
}

/* The overflow comes during the spin, because an idle CPU counts nothing. */
static void overflow_here(void *probe)
{
	overflow_soon(probe);
	spin();
}

/* The gap that an NMI leaves in a loop has all its cost, perf's and a hypervisor's included. */
static void time_nmi_here(void *data)
{
	struct unit *probe = data;
	u32 *least_ns = &probe->recording->overflow_ns;
	u64 fired, start_ns, earlier_ns, last_ns;

	set_resumed(probe, false);
	fired = READ_ONCE(probe->samplers[0].fired);
	overflow_soon(probe);
	start_ns = earlier_ns = last_ns = sched_clock();
	/* One that came within start() shows nothing. */
	if (READ_ONCE(probe->samplers[0].fired) != fired)
		return;
	for (int turn = 0; READ_ONCE(probe->samplers[0].fired) == fired; turn++) {
		if (last_ns - start_ns > NMI_WAIT_NS || turn == MAX_SPIN_TURNS)
			return;
		earlier_ns = last_ns;
		last_ns = sched_clock();
	}
	*least_ns =
		min_not_zero(*least_ns, (u32)min_t(u64, sched_clock() - earlier_ns, NMI_WAIT_NS));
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
	if (IS_ENABLED(CONFIG_X86) && !probe->recording->overflow_ns) {
		for (int round = 0; round < NMI_ROUNDS; round++)
			smp_call_function_single(probe->base.cpu, time_nmi_here, probe, true);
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

static u32 flags_of_all(const struct unit *unit)
{
	u32 flags = 0;

	for (unsigned int i = 0; i < unit->base.slot_count; i++)
		flags |= unit->base.slots[i]->event.flags;
	return flags;
}

static bool find_event(const struct unit *unit, unsigned int step, u32 flags,
		       struct blip_event *event)
{
	*event = (struct blip_event){
		.size = sizeof(*event),
		.flags = BLIP_EVENT_USER | BLIP_EVENT_KERNEL | flags |
			 (flags_of_all(unit) & BLIP_EVENT_NO_GUEST),
		.period = BLIP_MAX_PERIOD,
	};
	return unit->recording->source->check_event(&unit->base, step, event);
}

static int try_event(struct unit *unit, const struct blip_event *event,
		     struct blip_refusal *refusal)
{
	struct unit *probe = unit_create(unit->recording, unit->base.cpu, 1);
	struct blip_refusal own = {};
	int err;

	if (!probe)
		return -ENOMEM;
	probe->base.checking = true;
	probe->samplers[0].slot.event = *event;
	err = run_probe(probe, unit, &own);
	if (err)
		*refusal = (struct blip_refusal){ own.reason, unit->base.cpu, .event = -1 };
	if (!unit->cycles_per_ms && event->flags & BLIP_EVENT_CYCLES)
		unit->cycles_per_ms = probe->cycles_per_ms;
	unit_destroy(probe);
	return err;
}

/* The others may work all the same: a hypervisor's filter treats each fixed counter on its own. */
static bool concerns_only_these_counters(u32 reason)
{
	return reason == BLIP_REFUSED_NOT_COUNTING || reason == BLIP_REFUSED_NO_COUNTER ||
	       reason == BLIP_REFUSED_EVENT;
}

static void note_dead(struct recording *recording, const struct blip_event *event)
{
	recording->dead_counters |= event->counters;
	if (event->counters & GENERAL_COUNTERS)
		recording->dead_config = event->config;
}

u64 check_dead_counters(const struct recording *recording, const struct blip_event *event)
{
	/* On general counters, a filter goes by the event. */
	return recording->dead_counters &
	       ~(event->config == recording->dead_config ? 0 : GENERAL_COUNTERS);
}

/* Passes if some counters work. Only a @thorough check goes on to find those that do not. */
static int check_counters(struct unit *unit, bool thorough, struct blip_refusal *refusal)
{
	struct blip_refusal kept = {};
	struct blip_event event;
	bool passed = false;
	int kept_err = 0;

	for (unsigned int step = 0; (thorough || !passed) && find_event(unit, step, 0, &event);
	     step++) {
		struct blip_refusal own = {};
		int err = try_event(unit, &event, &own);

		if (err && !concerns_only_these_counters(own.reason)) {
			*refusal = own;
			return err;
		}
		if (own.reason == BLIP_REFUSED_NOT_COUNTING)
			note_dead(unit->recording, &event);
		if (err && kept.reason != BLIP_REFUSED_NOT_COUNTING) {
			kept = own;
			kept_err = err;
		}
		passed |= !err;
	}
	if (passed || !kept_err)
		return 0;
	*refusal = kept;
	return kept_err;
}

static int check_unit(struct unit *unit, bool thorough, struct blip_refusal *refusal)
{
	int err = check_counters(unit, thorough, refusal);
	struct blip_event event;

	if (!err && flags_of_all(unit) & BLIP_EVENT_PRECISE &&
	    find_event(unit, 0, BLIP_EVENT_PRECISE, &event))
		err = try_event(unit, &event, refusal);
	return err;
}

int check_source(struct recording *recording, struct blip_refusal *refusal)
{
	u64 cycles_per_ms = 0;
	bool thorough = true;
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
		err = check_unit(unit, thorough, refusal);
		if (err)
			return err;
		/* A filter holds for the whole machine. */
		thorough &= READ_ONCE(unit->went_down);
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
