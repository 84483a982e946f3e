// SPDX-License-Identifier: GPL-2.0-only
/* The analysis of instructions that no test machine need be able to run. */
#include "support/unit.h"
#include "unwind/code/clone.h"
#include "unwind/decoder.h"
#include "unwind/instruction_analysis.h"

#define ADDR 0x1000
#define CODE(bytes) bytes, sizeof(bytes) - 1

enum {
	RCX = 2,
	R9 = 9
};

static struct decoder decoder;

static struct code_span span_of(const char *bytes, size_t size)
{
	return (struct code_span){ &isa_x86_64, &decoder, (const u8 *)bytes, ADDR, size };
}

static void new_instructions_are_stepped_over(void **state)
{
	static const struct {
		const char *bytes;
		size_t size;
		u64 clobbered;
	} cases[] = {
		{ CODE("\xc4\xe2\x7d\x5a\x44\x24\x10") },	      /* vbroadcasti128 16(%rsp) */
		{ CODE("\x62\xf3\x75\x48\x25\xc2\x96") },	      /* vpternlogd */
		{ CODE("\x62\xf2\x75\x48\x8d\x05\x01\x02\x03\x04") }, /* vpermb N(%rip) */
		{ CODE("\x66\x0f\x3a\xce\xc1\x07") },		      /* gf2p8affineqb */
		{ CODE("\xc5\xfb\x93\xc9"), REGISTER_BIT(RCX) },      /* kmovd %k1, %ecx */
		{ CODE("\x62\xc1\xfd\x08\x7e\xc1"), REGISTER_BIT(R9) }, /* vmovq %xmm16, %r9 */
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct code_span code = span_of(cases[i].bytes, cases[i].size);
		struct instruction instruction;

		assert_true(isa_x86_64.decode(&code, ADDR, &instruction));
		assert_int_equal(instruction.size, cases[i].size);
		assert_int_equal(instruction.flow, FLOW_NEXT);
		assert_int_equal(instruction.clobbered, cases[i].clobbered);
		code.size--;
		assert_false(isa_x86_64.decode(&code, ADDR, &instruction));
	}
}

static void a_path_leads_through_them(void **state)
{
	/* vpternlogd; pop %rbx; ret */
	struct code_span code = span_of(CODE("\x62\xf3\x75\x48\x25\xc2\x96\x5b\xc3"));
	struct frame_rule rule;

	assert_int_equal(rule_derive_to_return(&code, ADDR, true, &rule), CONFIDENCE_SURE);
	assert_int_equal(rule.cfa.offset, 16);
}

/* syscall; test %eax, %eax; jz 1f; ret; 1: call *%r9; hlt */
#define AFTER_ARGUMENTS "\x0f\x05\x85\xc0\x74\x01\xc3\x41\xff\xd1\xf4"

static void only_a_clone_with_a_stack_starts_a_thread(void **state)
{
	/* Each sets %esi and %eax. */
	struct code_span thread = span_of(CODE("\x89\xd6\xb0\x38" AFTER_ARGUMENTS));
	struct code_span forked = span_of(CODE("\x31\xf6\xb0\x38" AFTER_ARGUMENTS));
	struct code_span other = span_of(CODE("\x89\xd6\xb0\x39" AFTER_ARGUMENTS));

	assert_int_equal(clone_side_at(&thread, ADDR + 4), CLONE_NEITHER);
	assert_int_equal(clone_side_at(&thread, ADDR + 6), CLONE_BOTH);
	assert_int_equal(clone_side_at(&thread, ADDR + 8), CLONE_BOTH);
	assert_int_equal(clone_side_at(&thread, ADDR + 10), CLONE_NEITHER);
	assert_int_equal(clone_side_at(&thread, ADDR + 14), CLONE_CHILD);
	assert_int_equal(clone_side_at(&forked, ADDR + 14), CLONE_NEITHER);
	assert_int_equal(clone_side_at(&other, ADDR + 14), CLONE_NEITHER);
}

static int decoder_teardown(void **state)
{
	decoder_close(&decoder);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_instructions_are_stepped_over),
		cmocka_unit_test(a_path_leads_through_them),
		cmocka_unit_test(only_a_clone_with_a_stack_starts_a_thread),
	};

	return cmocka_run_group_tests(tests, NULL, decoder_teardown);
}
