// SPDX-License-Identifier: GPL-2.0-only
/* Tests which processors, counters and events the x86 driver finds, takes and refuses. */
#include "sim.h"

static u64 counters_for(u64 config)
{
	u64 counters = add(event_of(config, 1000, BOTH_MODES))->slot.counters;

	sim.cpu->base.slot_count--;
	return counters;
}

static enum blip_refusal_reason refusal_of(u64 config)
{
	enum blip_refusal_reason reason = sim_init_slot(event_of(config, 1000, BOTH_MODES));

	sim.cpu->base.slot_count = 0;
	return reason;
}

static void each_cpu_has_its_own_counters(void **state)
{
	static const struct {
		const char *processor;
		u64 general[NR_CPUS];
		bool slots[NR_CPUS];
	} cases[] = {
		{ "haswell", { 0xf, 0xf } },
		{ "skylake", { 0xff, 0xff } },
		{ "skylake-tsx", { 0x7, 0x7 } },
		{ "skylake-virtual", { 0xf, 0xf } },
		{ "icelake", { 0xff, 0xff }, { true, true } },
		{ "alderlake", { 0x3f, 0x3f } },
		{ "meteorlake", { 0xff, 0xff }, { true, false } },
		{ "k10", { 0xf, 0xf } },
		{ "zen2-virtual", { 0xf, 0xf } },
		{ "zen2", { 0x3f, 0x3f } },
		{ "zen4", { 0x3f, 0x3f } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		sim_reset(cases[i].processor, MODEL_SOUND);
		assert_int_equal(sim_acquire(), BLIP_REFUSED_NOT);
		for (unsigned int cpu = 0; cpu < NR_CPUS; cpu++) {
			sim_switch_to(cpu);
			assert_int_equal(sim_attach(), BLIP_REFUSED_NOT);
			assert_int_equal(counters_for(0xc4), cases[i].general[cpu]);
			if (is_intel())
				assert_int_equal(refusal_of(0x400),
						 cases[i].slots[cpu] ? 0 : BLIP_REFUSED_NO_COUNTER);
			sim_detach();
		}
		sim_release();
	}
}

static void unknown_processors_are_left_alone(void **state)
{
	static const struct {
		const char *processor;
		enum blip_refusal_reason reason;
	} cases[] = {
		{ "skylake-without-pmu", BLIP_REFUSED_NO_PMU },
		{ "westmere", BLIP_REFUSED_UNKNOWN_PMU },
		{ "lunarlake", BLIP_REFUSED_UNKNOWN_PMU },
		{ "alderlake-virtual", BLIP_REFUSED_UNKNOWN_PMU },
		{ "bulldozer", BLIP_REFUSED_UNKNOWN_PMU },
		{ "zhaoxin", BLIP_REFUSED_UNKNOWN_PMU },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		sim_reset(cases[i].processor, MODEL_SOUND);
		assert_int_equal(sim_acquire(), cases[i].reason);
		assert_int_equal(sim.cpu->model.writes, 0);
		assert_int_equal(sim.reserved_counters | sim.reserved_selectors, 0);
	}
}

static void perf_keeps_its_counters(void **state)
{
	/* With full-width writes perf holds only selectors. Others may hold a single counter. */
	static const u64 held[][2] = { { 0xf, 0xf }, { 0, 0xf }, { 0x4, 0 }, { 0, 0x8 } };

	for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
		sim_reset(*state, MODEL_SOUND);
		sim.reserved_counters = held[i][0];
		sim.reserved_selectors = held[i][1];
		assert_int_equal(sim_acquire(), BLIP_REFUSED_PERF_OWNS);
		assert_int_equal(sim.reserved_counters, held[i][0]);
		assert_int_equal(sim.reserved_selectors, held[i][1]);
		assert_int_equal(sim.cpu->model.writes, 0);
	}
}

static void failed_registration_releases(void **state)
{
	sim_reset("skylake", MODEL_SOUND);
	sim.fail_registration = true;
	assert_true(blip_pmu_source.acquire(&sim.refusal) < 0);
	assert_int_equal(sim.reserved_counters | sim.reserved_selectors, 0);
	assert_false(sim.kvm_is_held_off);
}

static void a_kvm_guest_keeps_the_pmu(void **state)
{
	sim_reset("zen4", MODEL_SOUND);
	sim.kvm_has_the_pmu = true;
	assert_int_equal(sim_acquire(), BLIP_REFUSED_KVM_OWNS);
	assert_int_equal(sim.reserved_counters | sim.reserved_selectors, 0);
}

static void expect_attach_refused(enum blip_refusal_reason reason)
{
	assert_int_equal(sim_acquire(), BLIP_REFUSED_NOT);
	assert_int_equal(sim_attach(), reason);
	assert_false(sim_claims_stray_nmi());
	sim_release();
}

static void firmware_keeps_its_counter(void **state)
{
	sim_reset(*state, MODEL_FIRMWARE_COUNTER);
	expect_attach_refused(BLIP_REFUSED_FIRMWARE_OWNS);
}

static void firmware_keeps_its_fixed_counter(void **state)
{
	struct model_cpu *model = &sim.cpus[0].model;

	sim_reset("icelake", MODEL_SOUND);
	model->registers.fixed_control = sim.cpu->at_reset.fixed_control = 0x2000;
	expect_attach_refused(BLIP_REFUSED_FIRMWARE_OWNS);
	assert_int_equal(model->writes, 0);
}

static void perfs_leftovers_are_not_the_firmwares(void **state)
{
	sim_reset("icelake", MODEL_SOUND);
	sim.cpu->model.registers.fixed_control = sim.cpu->at_reset.fixed_control = 0x111100000000;
	take_pmu();
	finish();
}

static void promised_registers_may_be_missing(void **state)
{
	sim_reset(*state, MODEL_READS_ZERO);
	expect_attach_refused(BLIP_REFUSED_NO_PMU);
	sim_reset(*state, MODEL_FAULTS);
	expect_attach_refused(BLIP_REFUSED_NO_PMU);
}

static void every_selector_bit_is_checked(void **state)
{
	const struct model_core *core;
	u64 allowed = 0xff84ffff;

	begin(*state);
	core = sim.cpu->model.core;
	if (core->any_thread)
		allowed |= BIT_ULL(21);
	if (core->vendor == &model_amd)
		allowed |= GENMASK_ULL(35, 32);
	for (int bit = 8; bit < 64; bit++)
		assert_int_equal(refusal_of(0x48 | BIT_ULL(bit)),
				 allowed & BIT_ULL(bit) ? 0 : BLIP_REFUSED_EVENT);
	finish();
}

/* The model objects to an event that needs more than the driver gives it. */
static void whatever_is_accepted_can_run(void **state)
{
	static const u64 rest[] = { 0, 0x100, 0x200, 0x300, 0x500, 0xffa4ff00, 0xf00000000 };
	unsigned int accepted = 0;

	begin(*state);
	for (unsigned int cpu = 0; cpu < NR_CPUS; cpu++) {
		sim_detach();
		sim_switch_to(cpu);
		assert_int_equal(sim_attach(), BLIP_REFUSED_NOT);
		for (u64 i = 0; i < 256 * ARRAY_SIZE(rest); i++) {
			if (sim_init_slot(event_of(i % 256 | rest[i / 256], 1, BLIP_EVENT_USER)))
				continue;
			run_all(40, SIM_USER_IP);
			sim.cpu->base.slot_count = 0;
			accepted++;
		}
	}
	assert_true(accepted > 2 * 1000);
	finish();
}

static void only_raw_events_are_taken(void **state)
{
	struct blip_event event = event_of(0x3c, 1000, BOTH_MODES);

	begin("skylake");
	event.type = PERF_TYPE_HARDWARE;
	assert_int_equal(sim_init_slot(event), BLIP_REFUSED_EVENT);
	event.type = PERF_TYPE_RAW;
	event.config1 = 1;
	assert_int_equal(sim_init_slot(event), BLIP_REFUSED_EVENT);
	finish();
}

static void fixed_counters_take_their_events_only(void **state)
{
	begin("icelake");
	assert_int_equal(counters_for(0x00c0), 0xff | FIXED(0));
	assert_int_equal(counters_for(0x0100), 0xff | FIXED(0));
	assert_int_equal(counters_for(0x003c), 0xff | FIXED(1));
	assert_int_equal(counters_for(0x0200), 0xff | FIXED(1));
	assert_int_equal(counters_for(0x0300), FIXED(2));
	assert_int_equal(counters_for(0x0400), FIXED(3));
	assert_int_equal(counters_for(0x100003c), 0xff);
	assert_int_equal(refusal_of(0x1000300), BLIP_REFUSED_EVENT);
	assert_int_equal(refusal_of(0x0000), BLIP_REFUSED_EVENT);
	assert_int_equal(refusal_of(0x8000), BLIP_REFUSED_EVENT);
	finish();
}

static void constraints_are_kept(void **state)
{
	struct blip_event event = event_of(0x3c, 1000, BOTH_MODES);

	begin("skylake-tsx");
	event.counters = 0xfa;
	assert_int_equal(add(event)->slot.counters, 0x2);
	event.counters = 0xf8 | FIXED(0);
	assert_int_equal(sim_init_slot(event), BLIP_REFUSED_NO_COUNTER);
	finish();
}

static void missing_architectural_event_is_refused(void **state)
{
	begin("skylake-virtual");
	assert_int_equal(refusal_of(0xc4), BLIP_REFUSED_NOT);
	assert_int_equal(refusal_of(0xc5), BLIP_REFUSED_EVENT);
	finish();
}

static void period_limits(void **state)
{
	static const struct {
		const char *processor;
		u64 config, min, max;
		u32 granularity;
	} cases[] = {
		{ "skylake", 0x3c, 2, BIT_ULL(47) - 1, 1 },
		{ "skylake-virtual", 0x3c, 2, BIT_ULL(31) - 1, 1 },
		{ "skylake-virtual", 0x300, 2, BIT_ULL(47) - 1, 1 },
		{ "haswell", 0x3c, 32, BIT_ULL(47) - 1, 1 },
		{ "haswell", 0x1c0, 128, BIT_ULL(47) - 1, 1 },
		{ "broadwell", 0x1c0, 128, BIT_ULL(47) - 64, 64 },
		{ "zen2", 0x76, 2, BIT_ULL(47) - 1, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct sim_slot *longest;

		begin(cases[i].processor);
		longest = add(event_of(cases[i].config, BLIP_MAX_PERIOD, BLIP_EVENT_USER));
		assert_int_equal(longest->slot.min_period, cases[i].min);
		assert_int_equal(longest->slot.max_period, cases[i].max);
		assert_int_equal(longest->slot.granularity, cases[i].granularity);
		run_all(1600, SIM_USER_IP);
		assert_int_equal(longest->slot.left, cases[i].max - longest->counted);
		finish();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cpu_has_its_own_counters),
		cmocka_unit_test(unknown_processors_are_left_alone),
		ON("skylake", perf_keeps_its_counters),
		ON("zen4", perf_keeps_its_counters),
		cmocka_unit_test(failed_registration_releases),
		cmocka_unit_test(a_kvm_guest_keeps_the_pmu),
		ON("skylake", firmware_keeps_its_counter),
		ON("zen2", firmware_keeps_its_counter),
		cmocka_unit_test(firmware_keeps_its_fixed_counter),
		cmocka_unit_test(perfs_leftovers_are_not_the_firmwares),
		ON("skylake", promised_registers_may_be_missing),
		ON("zen2-virtual", promised_registers_may_be_missing),
		ON("skylake", every_selector_bit_is_checked),
		ON("skylake-virtual", every_selector_bit_is_checked),
		ON("icelake", every_selector_bit_is_checked),
		ON("zen4", every_selector_bit_is_checked),
		ON("haswell", whatever_is_accepted_can_run),
		ON("broadwell", whatever_is_accepted_can_run),
		ON("skylake-tsx", whatever_is_accepted_can_run),
		ON("goldmont", whatever_is_accepted_can_run),
		ON("meteorlake", whatever_is_accepted_can_run),
		ON("k10", whatever_is_accepted_can_run),
		ON("zen4", whatever_is_accepted_can_run),
		cmocka_unit_test(only_raw_events_are_taken),
		cmocka_unit_test(fixed_counters_take_their_events_only),
		cmocka_unit_test(constraints_are_kept),
		cmocka_unit_test(missing_architectural_event_is_refused),
		cmocka_unit_test(period_limits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
