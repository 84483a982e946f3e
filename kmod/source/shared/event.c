// SPDX-License-Identifier: GPL-2.0-only
#include "source/clock.h"
#include "source/shared/event.h"

#define MIN_CLOCK_NS 10000
#define MIN_X86_PERIOD 2 /* at 1, Intel's driver turns a branch event into a trace */
#define SAFE_X86_PERIOD 4096

enum event_kind event_kind(const struct blip_event *event)
{
	if (event->type != PERF_TYPE_SOFTWARE)
		return KIND_HARDWARE;
	return blip_event_is_clock(event) ? KIND_CLOCK : KIND_SOFTWARE;
}

/* The kernel gives AMD's precise events to IBS, which has no filter and counts in sixteens. */
bool event_uses_ibs(const struct blip_event *event)
{
#ifdef CONFIG_X86
	return event->flags & BLIP_EVENT_PRECISE && get_ibs_caps();
#else
	return false;
#endif
}

static struct perf_event *create(const struct blip_event *event, const struct source_cpu *cpu,
				 perf_overflow_handler_t handler, void *context)
{
	enum event_kind kind = event_kind(event);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = event->type,
		/* On a CPU that runs only targets the two clocks are one. */
		.config = kind == KIND_CLOCK ? PERF_COUNT_SW_CPU_CLOCK : event->config,
		.config1 = event->config1,
		.sample_period = kind == KIND_SOFTWARE ? 1 : PERIOD_NEVER,
		.pinned = cpu->checking,
		.precise_ip = event->flags & BLIP_EVENT_PRECISE ? 2 : 0,
		.wakeup_events = 1, /* or PEBS would batch its records past the handler */
	};

	/* The core filters the samples of the clock and of IBS, and counts them. */
	if (kind != KIND_CLOCK && !event_uses_ibs(event)) {
		attr.exclude_user = !(event->flags & BLIP_EVENT_USER);
		attr.exclude_kernel = !(event->flags & BLIP_EVENT_KERNEL);
		attr.exclude_hv = attr.exclude_kernel;
		attr.exclude_guest = !!(event->flags & BLIP_EVENT_NO_GUEST);
	}
	return perf_event_create_kernel_counter(&attr, cpu->id, NULL, handler, context);
}

/* Tracepoints, breakpoints and uncore PMUs are not for this handler, or not to be halted by it. */
static bool may_create(const struct blip_event *event)
{
	if (event->type == PERF_TYPE_TRACEPOINT || event->type == PERF_TYPE_BREAKPOINT)
		return false;
	return event->type != PERF_TYPE_SOFTWARE || event->config < PERF_COUNT_SW_DUMMY;
}

static bool is_core_pmu(const struct blip_event *event, const struct pmu *pmu)
{
	return event->type < PERF_TYPE_MAX ||
	       (pmu->task_ctx_nr == perf_hw_context && !pmu->setup_aux);
}

/* Returns the reason for a refusal, after create() has failed with @err. */
static u32 explain(struct blip_event event, const struct source_cpu *cpu,
		   perf_overflow_handler_t handler, void *context, int err)
{
	if (err == -ENOMEM)
		return BLIP_REFUSED_NOT;
	if (err == -EBUSY)
		return BLIP_REFUSED_BLIP_OWNS;
	if (event.flags & BLIP_EVENT_PRECISE) {
		struct perf_event *plain;

		event.flags &= ~BLIP_EVENT_PRECISE;
		plain = create(&event, cpu, handler, context);
		if (!IS_ERR(plain)) {
			perf_event_release_kernel(plain);
			return BLIP_REFUSED_PRECISE;
		}
	}
	return cpu->checking ? BLIP_REFUSED_NO_PMU : BLIP_REFUSED_EVENT;
}

struct perf_event *event_create(const struct blip_event *event, const struct source_cpu *cpu,
				perf_overflow_handler_t handler, void *context,
				struct blip_refusal *refusal)
{
	struct perf_event *created;

	/* Other drivers accept the request and ignore it. */
	if (event->flags & BLIP_EVENT_PRECISE &&
	    (event_kind(event) != KIND_HARDWARE || !IS_ENABLED(CONFIG_X86)))
		return ERR_PTR(blip_refuse(refusal, BLIP_REFUSED_PRECISE, -EOPNOTSUPP));
	if (!may_create(event))
		return ERR_PTR(blip_refuse(refusal, BLIP_REFUSED_EVENT, -ENOENT));
	created = create(event, cpu, handler, context);
	if (IS_ERR(created)) {
		refusal->reason = explain(*event, cpu, handler, context, PTR_ERR(created));
	} else if (!is_core_pmu(event, created->pmu)) {
		perf_event_release_kernel(created);
		return ERR_PTR(blip_refuse(refusal, BLIP_REFUSED_EVENT, -ENOENT));
	}
	return created;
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

int event_init_slot(struct source_cpu *cpu, struct event_slot *slot, struct blip_refusal *refusal)
{
	slot->counters = U64_MAX;
	if (event_kind(&slot->event) == KIND_CLOCK)
		slot->min_period = max_t(u64, hrtimer_resolution, MIN_CLOCK_NS);
	if (event_kind(&slot->event) == KIND_HARDWARE && IS_ENABLED(CONFIG_X86))
		slot->min_period = MIN_X86_PERIOD;
	if (may_overflow_in_handler(&slot->event))
		slot->safe_period = SAFE_X86_PERIOD;
	if (slot->event.flags & BLIP_EVENT_PRECISE)
		slot->min_period = MIN_PRECISE_PERIOD;
	if (event_uses_ibs(&slot->event))
		slot->granularity = IBS_PERIOD_UNIT;
	return 0;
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

bool event_for_check(const struct source_cpu *cpu, unsigned int step, struct blip_event *event)
{
	bool precise = event->flags & BLIP_EVENT_PRECISE;

	/* Whether cycles can be precise says nothing about another event. */
	for (unsigned int i = 0; i < cpu->slot_count && !step; i++) {
		const struct blip_event *wanted = &cpu->slots[i]->event;

		if (event_kind(wanted) == KIND_HARDWARE &&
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
