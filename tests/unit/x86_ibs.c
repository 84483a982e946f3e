// SPDX-License-Identifier: GPL-2.0-only
/* Tests the x86 driver's precise events on AMD's IBS, also while perf wants it. */
#include "sim.h"

#define PRECISE (BOTH_MODES | BLIP_EVENT_PRECISE)
#define PERF_CONTROL 0x2ffffULL /* enabled, with a period of about a million */

static void samples_are_exact_unless_invalid(void **state)
{
	const struct sim_slot *slot;

	begin(*state);
	slot = add(event_of(0x76, 100000, PRECISE));
	run_all(16 * MS + 50000, SIM_USER_IP);
	assert_int_equal(slot->samples, 160);
	assert_int_equal(slot->exact_samples, 160 - 160 / SIM_IBS_INVALID_EVERY);
	assert_near(slot->slot.count, 16 * MS + 50000, 4000);
	finish();
}

static void the_address_is_the_tagged_one(void **state)
{
	const struct sim_slot *slot;

	begin("zen4");
	sim.max_nmi_latency = 50000;
	slot = add(event_of(0x76, 100000, PRECISE));
	start_all();
	sim_run(100000, SIM_USER_IP);
	assert_int_equal(slot->samples, 0);
	sim_run(60000, SIM_KERNEL_IP);
	assert_int_equal(slot->last_exact_ip, SIM_USER_IP);
	sim_stop();
	finish();
}

static void periods_of_every_length(void **state)
{
	static const u64 periods[][2] = {
		{ 1, 0x90 },
		{ 100007, 100000 },
		{ 0x100000, 0x100000 },
		{ 0x5abcde0, 0x5abcde0 },
		{ BLIP_MAX_PERIOD, 0x7fffff0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(periods); i++) {
		const struct sim_slot *slot;

		begin("zen2");
		slot = add(event_of(0x76, periods[i][0], PRECISE));
		assert_int_equal(slot->slot.period, periods[i][1]);
		start_all();
		sim_run(periods[i][1] - 20, SIM_USER_IP);
		assert_int_equal(slot->samples, 0);
		sim_run(20, SIM_USER_IP);
		assert_int_equal(slot->samples, 1);
		sim_stop();
		finish();
	}
}

static void ops_start_at_a_random_count(void **state)
{
	const struct sim_slot *slot;

	begin("zen4");
	slot = add(event_of(0xc1, 100000, PRECISE));
	start_all();
	while (!slot->samples)
		sim_run(1, SIM_USER_IP);
	assert_int_equal(sim.cpu->model.registers.ibs_op_control >> 32, 37 + 10);
	sim_run(10 * MS, SIM_USER_IP);
	sim_stop();
	assert_int_equal(slot->samples, 101);
	finish();
}

static void a_stop_keeps_the_remaining_period(void **state)
{
	const struct sim_slot *slot;

	begin("zen2");
	slot = add(event_of(0x76, 2000000, PRECISE));
	for (int i = 0; i < 1000; i++)
		run_all(70100, SIM_USER_IP);
	assert_int_equal(slot->samples + slot->missed, 35);
	finish();
}

static void nmis_follow_the_stop(void **state)
{
	const struct sim_slot *precise, *counted;

	begin(*state);
	sim.max_nmi_latency = 1000;
	sim.other_nmi_odds = 15;
	sim.sample_cycles = 100;
	sim.cpu->model.ibs_nmi_after_stop = true;
	precise = add(event_of(0x76, 5008, PRECISE));
	counted = add(event_of(0xc0, 4700, BLIP_EVENT_USER));
	for (int i = 0; i < 3000; i++) {
		run_all(g_rand_int_range(sim.random, 0, 4000), SIM_USER_IP);
		assert_false(model_is_active(&sim.cpu->model));
	}
	assert_true(precise->samples > 1000 && precise->missed > 20);
	assert_near(precise->slot.count / 5008, precise->samples + precise->missed, 30);
	assert_int_equal(counted->slot.count, counted->counted);
	finish();
}

static void only_some_events_and_processors(void **state)
{
	static const char *const without[] = { "skylake", "icelake", "k10", "zen2-virtual" };

	for (size_t i = 0; i < ARRAY_SIZE(without); i++) {
		begin(without[i]);
		assert_int_equal(sim_init_slot(event_of(cycles_code(), 1000, PRECISE)),
				 BLIP_REFUSED_PRECISE);
		finish();
	}
	begin("zen4");
	assert_int_equal(sim_init_slot(event_of(0xc0, 1000, PRECISE)), BLIP_REFUSED_PRECISE);
	assert_int_equal(sim_init_slot(event_of(0x1000076, 1000, PRECISE)), BLIP_REFUSED_PRECISE);
	finish();
}

static void no_interrupt_was_set_up(void **state)
{
	sim_reset("zen2", MODEL_NO_IBS_INTERRUPT);
	take_pmu();
	assert_int_equal(sim_init_slot(event_of(0x76, 1000, PRECISE)), BLIP_REFUSED_PRECISE);
	add(event_of(0x76, 1000, BOTH_MODES));
	finish();
}

/* Its handler runs first, and keeps the count from running out. */
static void run_beside_perf(u64 cycles)
{
	uint64_t *control = &sim.cpu->model.registers.ibs_op_control;

	for (; cycles; cycles -= MS) {
		assert_int_equal((u32)*control, PERF_CONTROL);
		*control = PERF_CONTROL;
		sim_run(MS, SIM_USER_IP);
	}
}

static void finish_beside_perf(void)
{
	struct model_cpu *model = &sim.cpu->model;

	sim_detach();
	assert_int_equal((u32)model->registers.ibs_op_control, PERF_CONTROL);
	model->registers.ibs_op_control = sim.cpu->at_reset.ibs_op_control;
	sim_release();
}

static void perf_had_it_first(void **state)
{
	sim_reset("zen4", MODEL_SOUND);
	sim.cpu->model.registers.ibs_op_control = PERF_CONTROL;
	take_pmu();
	assert_int_equal(sim_init_slot(event_of(0x76, 1000, PRECISE)), BLIP_REFUSED_PERF_OWNS);
	finish_beside_perf();
}

static void perf_takes_it_and_the_gap_is_reported(void **state)
{
	uint64_t *control = &sim.cpus[0].model.registers.ibs_op_control;
	const struct sim_slot *slot;

	begin("zen4");
	slot = add(event_of(0x76, 100000, PRECISE));
	start_all();
	sim_run(MS + 1000, SIM_USER_IP);
	*control = PERF_CONTROL;
	run_beside_perf(5 * MS);
	*control = PERF_CONTROL | BIT(18);
	sim_claims_stray_nmi();
	*control &= ~BIT(18);
	sim_stop();
	assert_int_equal(slot->throttled, 50);

	start_all();
	run_beside_perf(2 * MS);
	sim_stop();
	assert_int_equal(slot->throttled, 70);
	assert_int_equal(slot->samples, 10);
	finish_beside_perf();
}

/* perf leaves the first register enabled, and its filter of user mode in the second. */
static void perf_stopped_it_with_the_second_register(void **state)
{
	struct model_registers *registers = &sim.cpus[0].model.registers;
	const struct sim_slot *slot;

	sim_reset("zen6", MODEL_SOUND);
	registers->ibs_op_control = PERF_CONTROL;
	registers->ibs_op_control_2 = 3;
	sim.cpu->at_reset = *registers;
	take_pmu();
	slot = add(event_of(0x76, 100000, PRECISE));
	run_all(MS + 50000, SIM_USER_IP);
	assert_int_equal(slot->samples, 10);
	finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON("zen2", samples_are_exact_unless_invalid),
		ON("zen4", samples_are_exact_unless_invalid),
		cmocka_unit_test(the_address_is_the_tagged_one),
		cmocka_unit_test(periods_of_every_length),
		cmocka_unit_test(ops_start_at_a_random_count),
		cmocka_unit_test(a_stop_keeps_the_remaining_period),
		ON("zen2", nmis_follow_the_stop),
		ON("zen4", nmis_follow_the_stop),
		cmocka_unit_test(only_some_events_and_processors),
		cmocka_unit_test(no_interrupt_was_set_up),
		cmocka_unit_test(perf_had_it_first),
		cmocka_unit_test(perf_stopped_it_with_the_second_register),
		cmocka_unit_test(perf_takes_it_and_the_gap_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
