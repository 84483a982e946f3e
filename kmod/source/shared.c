// SPDX-License-Identifier: GPL-2.0-only
/*
 * The shared source: the kernel's perf counters, with this module's overflow handler.
 *
 * Each event is one perf event bound to the CPU, which perf places and multiplexes among everyone
 * else's. perf_event_disable() cannot be called inside the scheduler, so the events stay enabled
 * and are halted through their driver's stop and start, as perf does when it throttles. perf may
 * restart a halted one at any time, so a halted event also has a period that it never reaches.
 *
 * A counter's sample with a long stack is taken at the end of the interrupt: see interrupt_end.h.
 */
#include <linux/perf_event.h>
#include <linux/ktime.h>
#include <linux/tick.h>

#include "source/clock.h"
#include "source/interrupt_end.h"

#define NEVER (BLIP_MAX_PERIOD / 2)
#define THROTTLED (~0ULL) /* in hw_perf_event.interrupts */
#define MIN_CLOCK_NS 10000
#define MIN_X86_PERIOD \
	2 /* at 1, Intel's driver turns a branch event into a trace of all branches */
#define MIN_PRECISE_PERIOD 256 /* above the minimums of IBS and PEBS */
#define IBS_PERIOD_UNIT 16
#define SAFE_X86_PERIOD 4096

enum kind {
	KIND_HARDWARE,
	KIND_CLOCK,
	KIND_SOFTWARE, /* page faults and the like: they need no interrupt, and come one by one */
};

struct counter {
	struct perf_event *event;
	struct blip_slot *slot;
	enum kind kind;
	bool running;
	bool may_lack_tick;
	u64 next_tick_ns; /* if so, when this module stands in for it */
	u64 period;	  /* the one being counted */
	s64 left;	  /* of it, while halted */
	u64 start_count;  /* perf's, at the start */
	u64 last_count;	  /* perf's, at the last overflow */
	u64 occurrences;  /* of a software event, since its last sample */
	u64 tick_ns;	  /* of the first overflow after the last tick */
	u64 since_tick;	  /* the overflows after that one */
	u64 interval_ns;  /* between those, when they led to throttling */
	u64 throttled_ns; /* since when; 0 if it is not */

	struct shared_state *state;
	struct blip_clock clock;
	bool is_only; /* of its unit */
	bool is_ibs;
	bool ibs_is_frozen;
	bool may_put_off; /* its samples, to the end of their interrupt */
	struct interrupt_end_work put_off;
	struct pt_regs *put_off_regs;
	struct pt_regs saved_regs;
};

struct shared_state {
	/* Not zero while the driver may be in the middle of something, and must not be called. */
	unsigned int in_driver;
	struct counter counters[BLIP_MAX_EVENTS];
};

static struct counter *counters_of(const struct blip_unit *unit)
{
	return ((struct shared_state *)unit->state)->counters;
}

static enum kind kind_of(const struct blip_event *event)
{
	if (event->type != PERF_TYPE_SOFTWARE)
		return KIND_HARDWARE;
	return event->config == PERF_COUNT_SW_CPU_CLOCK ||
			       event->config == PERF_COUNT_SW_TASK_CLOCK ?
		       KIND_CLOCK :
		       KIND_SOFTWARE;
}

static void end_throttle(struct counter *counter, u64 now_ns)
{
	u64 span_ns = max_t(s64, now_ns - counter->throttled_ns, 0);

	blip_throttled(counter->slot, counter->throttled_ns, now_ns,
		       max_t(u64, span_ns / (counter->interval_ns ?: TICK_NSEC), 1));
	/* The span ends with an overflow, a whole period after the tick that ended the halt. */
	blip_halted(counter->slot,
		    min_t(u64, span_ns, TICK_NSEC - counter->throttled_ns % TICK_NSEC));
	counter->throttled_ns = 0;
}

/*
 * perf counts the interrupts since the last tick, and halts the event until the next one when they
 * are too many. Their rate until then tells how many samples that costs.
 */
static void watch_throttling(struct counter *counter)
{
	u64 interrupts = counter->event->hw.interrupts;
	u64 now_ns;

	if (likely(interrupts > 1 && interrupts != THROTTLED && !counter->throttled_ns))
		return;
	now_ns = ktime_get_mono_fast_ns();
	if (counter->throttled_ns)
		end_throttle(counter, now_ns);
	if (interrupts == THROTTLED) {
		counter->throttled_ns = now_ns;
		counter->interval_ns = (now_ns - counter->tick_ns) / counter->since_tick;
	}
	counter->tick_ns = now_ns;
	counter->since_tick = 0;
}

/*
 * A CPU under nohz_full has no tick that would start perf's count again, so any rate would reach
 * the limit. perf keeps the tick for events that have a frequency; this leaves the CPU in peace.
 */
static void stand_in_for_tick(struct counter *counter)
{
	struct hw_perf_event *hw = &counter->event->hw;
	u64 now_ns = ktime_get_mono_fast_ns();

	if (now_ns < counter->next_tick_ns || hw->interrupts == THROTTLED)
		return;
	hw->interrupts = 0;
	counter->next_tick_ns = now_ns + TICK_NSEC;
}

static bool is_exact(struct pt_regs *regs)
{
#ifdef PERF_EFLAGS_EXACT
	return regs->flags & PERF_EFLAGS_EXACT;
#else
	return false;
#endif
}

/* The kernel gives AMD's precise events to IBS, which has no filter and counts in sixteens. */
static bool uses_ibs(bool precise)
{
#ifdef CONFIG_X86
	return precise && get_ibs_caps();
#else
	return false;
#endif
}

static void take_sample(struct counter *counter, struct pt_regs *regs, bool may_call_perf)
{
	struct perf_event *event = counter->event;

	counter->state->in_driver += !may_call_perf;
	blip_overflow_after(counter->slot, regs, counter->period,
			    event->attr.precise_ip && is_exact(regs));
	counter->state->in_driver -= !may_call_perf;
	/* The counter was reloaded before the overflow was handed over. */
	counter->period = event->hw.sample_period;
	event->hw.sample_period = counter->slot->period;
}

/* Only then can an NMI have come in the middle of perf's own work. */
static bool had_interrupts_masked(struct pt_regs *regs)
{
#ifdef CONFIG_X86
	return !(regs->flags & X86_EFLAGS_IF);
#else
	return !interrupts_enabled(regs);
#endif
}

static u64 read_count(struct perf_event *event)
{
	event->pmu->read(event);
	return local64_read(&event->count);
}

/*
 * The driver cannot be asked to stop, but it has just read this counter itself and may do so again.
 * What the sample adds to it comes off the next one's weight.
 */
static void take_sample_unfrozen(struct counter *counter)
{
	u64 own = read_count(counter->event);

	take_sample(counter, counter->put_off_regs, false);
	own = min(read_count(counter->event) - own, counter->period - 1);
	counter->period -= own;
	counter->start_count += own;
	counter->last_count += own;
}

static void take_put_off_sample(struct interrupt_end_work *work, struct pt_regs *regs)
{
	struct counter *counter = container_of(work, struct counter, put_off);

	if (!had_interrupts_masked(regs) || (counter->is_only && counter->is_ibs))
		take_sample(counter, counter->put_off_regs, true);
	else
		take_sample_unfrozen(counter);
}

static bool put_off_sample(struct counter *counter, struct pt_regs *regs)
{
	/* Other counters would count the sample. Here, the driver has stopped them. */
	if (had_interrupts_masked(regs) && !counter->is_only)
		return false;
	if (!blip_overflow_is_dear(counter->slot, regs) || !interrupt_end_queue(&counter->put_off))
		return false;
	counter->put_off_regs = regs;
	/* PEBS and IBS make them up on the driver's stack, IBS also where nothing is precise. */
	if (IS_ENABLED(CONFIG_X86)) {
		counter->saved_regs = *regs;
		counter->put_off_regs = &counter->saved_regs;
	}
	return true;
}

static __always_inline void follow_throttling(struct counter *counter)
{
	counter->since_tick++;
	watch_throttling(counter);
	if (unlikely(counter->may_lack_tick))
		stand_in_for_tick(counter);
}

static void overflow(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct counter *counter = event->overflow_handler_context;
	u64 count = local64_read(&event->count);

	if (!READ_ONCE(counter->running))
		return;
	counter->slot->overruns += count - counter->last_count >= 2 * counter->period;
	counter->last_count = count;
	follow_throttling(counter);
	if (likely(!counter->may_put_off) || !put_off_sample(counter, regs))
		take_sample(counter, regs, false);
}

/* perf forwards the timer after this call, which leaves alone an expiry that is still to come. */
static void expire(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct counter *counter = event->overflow_handler_context;

	if (!READ_ONCE(counter->running))
		return;
	follow_throttling(counter);
	blip_clock_expire(&counter->clock, regs);
	event->hw.sample_period = counter->period = counter->slot->period;
}

/* Counted here, because a context switch is reported when the counters have already stopped. */
static void occur(struct perf_event *event, struct perf_sample_data *data, struct pt_regs *regs)
{
	struct counter *counter = event->overflow_handler_context;
	struct blip_slot *slot = counter->slot;
	unsigned long flags;

	local_irq_save(flags);
	if (blip_slot_is_wanted(slot)) {
		slot->count++;
		if (++counter->occurrences >= slot->period) {
			counter->occurrences = 0;
			blip_overflow(slot, regs);
		}
	}
	local_irq_restore(flags);
}

static const perf_overflow_handler_t handlers[] = {
	[KIND_HARDWARE] = overflow,
	[KIND_CLOCK] = expire,
	[KIND_SOFTWARE] = occur,
};

static struct perf_event *create(struct counter *counter, const struct blip_unit *unit,
				 bool precise)
{
	const struct blip_event *event = &counter->slot->event;
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		/* On a CPU that runs only targets the two clocks are one. */
		.config = counter->kind == KIND_CLOCK ? PERF_COUNT_SW_CPU_CLOCK : event->config,
		.config1 = event->config1,
		.sample_period = counter->kind == KIND_SOFTWARE ? 1 : NEVER,
		.pinned = unit->checking,
		.precise_ip = precise ? 2 : 0,
		.wakeup_events = 1, /* or PEBS would batch its records past the handler */
	};

	/* The core filters the samples of the clock and of IBS, and counts them. */
	if (counter->kind != KIND_CLOCK && !uses_ibs(precise)) {
		attr.exclude_user = !(event->flags & BLIP_EVENT_USER);
		attr.exclude_kernel = !(event->flags & BLIP_EVENT_KERNEL);
		attr.exclude_hv = attr.exclude_kernel;
		attr.exclude_guest = !!(event->flags & BLIP_EVENT_NO_GUEST);
	}
	return perf_event_create_kernel_counter(&attr, unit->cpu, NULL, handlers[counter->kind],
						counter);
}

/* Tracepoints, breakpoints and uncore PMUs are not for this handler, or not to be halted by it. */
static bool may_create(const struct blip_event *event)
{
	if (event->type == PERF_TYPE_TRACEPOINT || event->type == PERF_TYPE_BREAKPOINT)
		return false;
	return event->type != PERF_TYPE_SOFTWARE || event->config < PERF_COUNT_SW_DUMMY;
}

static bool is_core_pmu(const struct counter *counter)
{
	return counter->slot->event.type < PERF_TYPE_MAX ||
	       (counter->event->pmu->task_ctx_nr == perf_hw_context &&
		!counter->event->pmu->setup_aux);
}

static u32 explain(struct counter *counter, const struct blip_unit *unit, int err)
{
	if (err == -ENOMEM)
		return BLIP_REFUSED_NOT;
	if (err == -EBUSY)
		return BLIP_REFUSED_BLIP_OWNS;
	if (counter->slot->event.flags & BLIP_EVENT_PRECISE) {
		struct perf_event *plain = create(counter, unit, false);

		if (!IS_ERR(plain)) {
			perf_event_release_kernel(plain);
			return BLIP_REFUSED_PRECISE;
		}
	}
	return unit->checking ? BLIP_REFUSED_NO_PMU : BLIP_REFUSED_EVENT;
}

static int prepare_sampling(struct counter *counter, const struct blip_unit *unit)
{
	int err;

	if (counter->kind == KIND_CLOCK)
		return blip_clock_init(&counter->clock, counter->slot, &counter->event->hw.hrtimer);
	if (counter->kind != KIND_HARDWARE || !unit->has_stacks || unit->checking)
		return 0;
	counter->is_only = unit->slot_count == 1;
	counter->put_off.function = take_put_off_sample;
	err = interrupt_end_get();
	counter->may_put_off = !err;
	return err;
}

static int open_counter(struct counter *counter, const struct blip_unit *unit,
			struct blip_refusal *refusal)
{
	const struct blip_event *event = &counter->slot->event;
	bool precise = event->flags & BLIP_EVENT_PRECISE;
	struct perf_event *created;

	counter->kind = kind_of(event);
	counter->is_ibs = uses_ibs(precise);
	counter->may_lack_tick = tick_nohz_full_cpu(unit->cpu);
	/* Other drivers accept the request and ignore it. */
	if (precise && (counter->kind != KIND_HARDWARE || !IS_ENABLED(CONFIG_X86))) {
		refusal->reason = BLIP_REFUSED_PRECISE;
		return -EOPNOTSUPP;
	}
	if (!may_create(event)) {
		refusal->reason = BLIP_REFUSED_EVENT;
		return -ENOENT;
	}
	created = create(counter, unit, precise);
	if (IS_ERR(created)) {
		refusal->reason = explain(counter, unit, PTR_ERR(created));
		return PTR_ERR(created);
	}
	counter->event = created;
	if (!is_core_pmu(counter)) {
		refusal->reason = BLIP_REFUSED_EVENT;
		return -ENOENT;
	}
	return prepare_sampling(counter, unit);
}

static void shared_close(struct blip_unit *unit)
{
	struct counter *counters = counters_of(unit);
	bool has_software = false;

	for (unsigned int i = 0; i < unit->slot_count && counters[i].event; i++) {
		perf_event_release_kernel(counters[i].event);
		blip_clock_deinit(&counters[i].clock);
		if (counters[i].may_put_off)
			interrupt_end_put();
		has_software |= counters[i].kind == KIND_SOFTWARE;
	}
	/* Older kernels report these with interrupts on, so the release may overtake occur(). */
	if (has_software)
		synchronize_rcu_expedited();
}

static int shared_open(struct blip_unit *unit, struct blip_refusal *refusal)
{
	struct counter *counters = counters_of(unit);

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		int err;

		counters[i].slot = unit->slots[i];
		counters[i].state = unit->state;
		err = open_counter(&counters[i], unit, refusal);
		if (err) {
			refusal->event = i;
			shared_close(unit);
			return err;
		}
	}
	return 0;
}

/*
 * Intel's driver restarts the counters before it unmasks their interrupt. An overflow in between
 * raises none, and that counter is never reloaded. These events come often enough for that.
 */
static bool may_overflow_in_handler(const struct blip_event *event)
{
	bool is_instructions = event->type == PERF_TYPE_HARDWARE &&
			       (u32)event->config == PERF_COUNT_HW_INSTRUCTIONS;
	bool is_cycles = event->flags & BLIP_EVENT_CYCLES ||
			 (event->type == PERF_TYPE_HARDWARE &&
			  (u32)event->config == PERF_COUNT_HW_CPU_CYCLES);

	return IS_ENABLED(CONFIG_X86) && event->flags & BLIP_EVENT_KERNEL &&
	       (is_instructions || is_cycles);
}

static int shared_place(struct blip_unit *unit, struct blip_slot *slot,
			struct blip_refusal *refusal)
{
	slot->counters = U64_MAX;
	if (kind_of(&slot->event) == KIND_CLOCK)
		slot->min_period = max_t(u64, hrtimer_resolution, MIN_CLOCK_NS);
	if (kind_of(&slot->event) == KIND_HARDWARE && IS_ENABLED(CONFIG_X86))
		slot->min_period = MIN_X86_PERIOD;
	if (may_overflow_in_handler(&slot->event))
		slot->safe_period = SAFE_X86_PERIOD;
	if (slot->event.flags & BLIP_EVENT_PRECISE)
		slot->min_period = MIN_PRECISE_PERIOD;
	if (uses_ibs(slot->event.flags & BLIP_EVENT_PRECISE))
		slot->granularity = IBS_PERIOD_UNIT;
	return 0;
}

/*
 * Drivers expect a stop or a start between these two calls. Intel's only notes the change to a
 * fixed counter or to PEBS, and writes it in pmu_enable(). perf makes its own such pairs with
 * interrupts off and never around a switch of tasks, so none is open here.
 */
static void begin_change(struct perf_event *event)
{
	event->pmu->pmu_disable(event->pmu);
}

static void end_change(struct perf_event *event)
{
	event->pmu->pmu_enable(event->pmu);
}

/* Every driver takes a stop for an event that is stopped already. */
static void halt_event(struct perf_event *event)
{
	if (event->state == PERF_EVENT_STATE_ACTIVE)
		event->pmu->stop(event, PERF_EF_UPDATE);
}

static void set_period(struct perf_event *event, u64 period, s64 left)
{
	event->hw.sample_period = period;
	local64_set(&event->hw.period_left, left);
}

static void start_counter(struct counter *counter, bool checking)
{
	struct perf_event *event = counter->event;

	if (checking || !counter->left) {
		counter->period = counter->slot->period;
		counter->left = counter->slot->left;
	}
	begin_change(event);
	halt_event(event);
	set_period(event, counter->slot->period, counter->left);
	counter->start_count = local64_read(&event->count);
	WRITE_ONCE(counter->running, true);
	/* perf itself starts an event that waits for a counter or for the next tick. */
	if (event->hw.interrupts == THROTTLED)
		counter->throttled_ns = ktime_get_mono_fast_ns();
	else if (event->state == PERF_EVENT_STATE_ACTIVE)
		event->pmu->start(event, PERF_EF_RELOAD);
	end_change(event);
	if (counter->kind == KIND_CLOCK)
		blip_clock_started(&counter->clock, ktime_get());
}

/*
 * Older kernels would give IBS a remainder so short that its value is reserved. Any other keeps
 * all of it, or an event that is rare in each time slice would never reach its overflow.
 */
static u64 least_left(const struct blip_slot *slot)
{
	return uses_ibs(slot->event.flags & BLIP_EVENT_PRECISE) ? MIN_PRECISE_PERIOD : 1;
}

static void stop_counter(struct counter *counter)
{
	struct perf_event *event = counter->event;
	s64 left;

	begin_change(event);
	halt_event(event);
	end_change(event);
	WRITE_ONCE(counter->running, false);
	if (counter->kind == KIND_CLOCK) {
		left = blip_clock_stopped(&counter->clock, ktime_get());
	} else {
		left = local64_read(&event->hw.period_left);
		counter->slot->count += local64_read(&event->count) - counter->start_count;
	}
	counter->left = clamp_t(s64, left, least_left(counter->slot), counter->period);
	set_period(event, NEVER, NEVER);
	if (counter->throttled_ns)
		end_throttle(counter, ktime_get_mono_fast_ns());
}

static void shared_start(struct blip_unit *unit)
{
	struct counter *counters = counters_of(unit);

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		if (counters[i].kind != KIND_SOFTWARE)
			start_counter(&counters[i], unit->checking);
	}
}

static void shared_stop(struct blip_unit *unit)
{
	struct counter *counters = counters_of(unit);

	for (unsigned int i = 0; i < unit->slot_count; i++) {
		if (counters[i].kind != KIND_SOFTWARE)
			stop_counter(&counters[i]);
	}
}

/*
 * IBS has no switch for the whole PMU. Its stop is made for NMIs, and does nothing within another.
 * A rest between two units would cost an NMI of its own.
 */
static void freeze_ibs(struct counter *counter)
{
	struct perf_event *event = counter->event;
	s64 left;

	if (event->state != PERF_EVENT_STATE_ACTIVE || event->hw.state & PERF_HES_STOPPED)
		return;
	halt_event(event);
	if (!(event->hw.state & PERF_HES_STOPPED))
		return;
	left = max_t(s64, local64_read(&event->hw.period_left), MIN_PRECISE_PERIOD);
	local64_set(&event->hw.period_left, ALIGN_DOWN(left, IBS_PERIOD_UNIT));
	counter->ibs_is_frozen = true;
}

static void freeze_counter(struct counter *counter)
{
	begin_change(counter->event);
	if (counter->is_ibs)
		freeze_ibs(counter);
}

static void thaw_counter(struct counter *counter)
{
	if (counter->ibs_is_frozen && counter->event->hw.interrupts != THROTTLED)
		counter->event->pmu->start(counter->event, PERF_EF_RELOAD);
	counter->ibs_is_frozen = false;
	end_change(counter->event);
}

/* In its own handler, the driver has stopped the counters. */
static void shared_freeze(struct blip_unit *unit, bool frozen)
{
	struct shared_state *state = unit->state;

	for (unsigned int i = 0; i < unit->slot_count && !state->in_driver; i++) {
		struct counter *counter = &state->counters[i];

		if (counter->kind != KIND_HARDWARE)
			continue;
		if (frozen)
			freeze_counter(counter);
		else
			thaw_counter(counter);
	}
}

/* On a hybrid x86, a generic event that names no PMU exists only on the big cores. */
static u64 pmu_bits(const struct blip_event *event)
{
	if (event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE)
		return event->config & ~(u64)PERF_HW_EVENT_MASK;
#ifdef CONFIG_X86
	if (event->type >= PERF_TYPE_MAX && boot_cpu_has(X86_FEATURE_HYBRID_CPU))
		return (u64)event->type << PERF_PMU_TYPE_SHIFT;
#endif
	return 0;
}

static bool shared_check_event(const struct blip_unit *unit, unsigned int step,
			       struct blip_event *event)
{
	bool precise = event->flags & BLIP_EVENT_PRECISE;

	/* Whether cycles can be precise says nothing about another event. */
	for (unsigned int i = 0; i < unit->slot_count && !step; i++) {
		const struct blip_event *wanted = &unit->slots[i]->event;

		if (kind_of(wanted) == KIND_HARDWARE &&
		    (!precise ||
		     (wanted->flags & BLIP_EVENT_PRECISE && wanted->flags & BLIP_EVENT_CYCLES))) {
			event->type = PERF_TYPE_HARDWARE;
			event->config = PERF_COUNT_HW_CPU_CYCLES | pmu_bits(wanted);
			event->flags |= BLIP_EVENT_CYCLES;
			return true;
		}
	}
	return false;
}

static u64 shared_scale_running(struct blip_unit *unit, unsigned int slot, u64 running_ns)
{
	struct counter *counters = counters_of(unit);
	u64 enabled, running;

	perf_event_read_value(counters[slot].event, &enabled, &running);
	return running < enabled ? mul_u64_u64_div_u64(running_ns, running, enabled) : running_ns;
}

const struct blip_source blip_shared_source = {
	.state_size = sizeof(struct shared_state),
	.open = shared_open,
	.close = shared_close,
	.place = shared_place,
	.start = shared_start,
	.stop = shared_stop,
	.freeze = shared_freeze,
	.check_event = shared_check_event,
	.scale_running = shared_scale_running,
};
