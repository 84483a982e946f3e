/* SPDX-License-Identifier: GPL-2.0-only */
/* What the tests of the x86 driver have in common. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

#include <linux/perf_event.h>

#include "bench.h"

#define BOTH_MODES (BLIP_EVENT_USER | BLIP_EVENT_KERNEL)
#define FIXED(n) BIT_ULL(BLIP_FIXED_COUNTER(n))
#define MS 1000000ULL

/* The test finds the profile's name in its state. */
#define ON(profile, test)                                                              \
	{                                                                              \
		.name = #test "_" profile, .test_func = test, .initial_state = profile \
	}

#define assert_near(value, expected, margin) \
	assert_in_range(value, (expected) - (margin), (expected) + (margin))

static inline struct blip_event event_of(u64 config, u64 period, u32 flags)
{
	return (struct blip_event){ .type = PERF_TYPE_RAW,
				    .config = config,
				    .period = period,
				    .flags = flags,
				    .counters = ~0ULL };
}

static inline u64 cycles_code(void)
{
	return bench.cpu->model.core->vendor == &model_intel ? 0x3c : 0x76;
}

static inline void begin(const char *profile)
{
	bench_reset(profile, MODEL_SOUND);
	assert_int_equal(bench_acquire(), BLIP_REFUSED_NOT);
	assert_int_equal(bench_attach(), BLIP_REFUSED_NOT);
}

static inline void finish(void)
{
	bench_detach();
	bench_release();
}

static inline struct bench_slot *add(struct blip_event event)
{
	assert_int_equal(bench_place(event), BLIP_REFUSED_NOT);
	return &bench.cpu->slots[bench.cpu->unit.slot_count - 1];
}

static inline void start_all(void)
{
	bench_start(BIT(bench.cpu->unit.slot_count) - 1);
}

static inline void run_all(u64 cycles, u64 ip)
{
	start_all();
	bench_run(cycles, ip);
	bench_stop();
}
