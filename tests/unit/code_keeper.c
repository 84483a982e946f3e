// SPDX-License-Identifier: GPL-2.0-only
/* A capture gets the generated functions that may have had samples, whenever their names come. */
#include <string.h>

#include "support/unit.h"

#include "base/clock.h"
#include "record/runtimes/code_keeper.h"

#define CODE_ADDR 0x10000

struct jit {
	struct process_memory memory;
	_Atomic u64 copies_size;
	struct code_pages pages;
	struct code_keeper keeper;
};

static size_t code_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	if (memory->is_gone)
		return 0;
	memset(to, 0x90, size);
	return size;
}

static int jit_setup(void **state)
{
	struct jit *jit = *state = g_new0(struct jit, 1);

	jit->memory.read = code_read;
	code_pages_init(&jit->pages, &jit->memory, &jit->copies_size);
	jit->keeper = (struct code_keeper){ &jit->pages, runtime_facts_new(), 1, 1 };
	return 0;
}

static int jit_teardown(void **state)
{
	struct jit *jit = *state;

	runtime_facts_free(jit->keeper.facts);
	code_keeper_deinit(&jit->keeper);
	code_pages_deinit(&jit->pages);
	g_free(jit);
	return 0;
}

static u64 kept_size(const struct jit *jit)
{
	return runtime_facts_code_size(jit->keeper.facts);
}

static void page_sample(struct jit *jit)
{
	code_keeper_note_page(&jit->keeper, CODE_ADDR, 20,
			      (struct addr_range){ CODE_ADDR, CODE_ADDR + MIB });
}

/* Gives a name that is surely later than all samples so far. Returns the bytes kept at once. */
static u64 name_give(struct jit *jit, u64 offset, u64 size, u32 flags)
{
	u64 before = kept_size(jit);

	code_keeper_note_function(&jit->keeper,
				  &(struct record_jit_symbol){ .time_ns = monotonic_ns() + 1,
							       .addr = CODE_ADDR + offset,
							       .size = size,
							       .flags = flags });
	return kept_size(jit) - before;
}

static void an_early_name_waits_for_a_sample(void **state)
{
	assert_int_equal(name_give(*state, 0, 100, 0), 0);
	page_sample(*state);
	assert_int_equal(kept_size(*state), 100);
}

static void a_name_may_come_after_the_last_sample_and_the_process(void **state)
{
	struct jit *jit = *state;

	page_sample(jit);
	jit->memory.is_gone = true;
	assert_int_equal(name_give(jit, 0, 100, 0), 100);
	assert_int_equal(name_give(jit, 100, CODE_PAGE_SIZE, 0), CODE_PAGE_SIZE);
}

static void an_exact_name_has_no_earlier_samples(void **state)
{
	page_sample(*state);
	assert_int_equal(name_give(*state, 0, 100, JIT_TIME_IS_EXACT), 0);
}

static void a_reused_page_needs_new_samples(void **state)
{
	page_sample(*state);
	assert_int_equal(name_give(*state, 0, CODE_PAGE_SIZE, 0), CODE_PAGE_SIZE);
	assert_int_equal(name_give(*state, 0, 100, 0), 0);
	page_sample(*state);
	assert_int_equal(kept_size(*state), CODE_PAGE_SIZE + 100);
}

#define jit_test(name) cmocka_unit_test_setup_teardown(name, jit_setup, jit_teardown)

int main(void)
{
	static const struct CMUnitTest tests[] = {
		jit_test(an_early_name_waits_for_a_sample),
		jit_test(a_name_may_come_after_the_last_sample_and_the_process),
		jit_test(an_exact_name_has_no_earlier_samples),
		jit_test(a_reused_page_needs_new_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
