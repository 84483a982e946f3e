// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>

#include "base/clock.h"
#include "doctor/known_loops.h"

/* Instructions of one size that each wait for the one before, and so take one cycle each. */
#ifdef __x86_64__
#define ADD "add %rdi, %rax"
#define INSTRUCTION_SIZE 3
#define COUNT_DOWN "sub $1, %edi"
#define NO_FLAGS "not %rax"
#define REPEAT "jnz"
#define ENTRY "endbr64"
#define FUNCTION_TYPE "@function"
#else
#define ADD "add x1, x1, x0"
#define INSTRUCTION_SIZE 4
#define COUNT_DOWN "subs w0, w0, #1"
#define NO_FLAGS "mvn x1, x1"
#define REPEAT "b.ne"
#define ENTRY "hint #34"
#define FUNCTION_TYPE "%function"
#endif

#define LABEL(name) ".globl " name "\n.hidden " name "\n" name ":\n"
#define FUNCTION_BEGIN(name) \
	".pushsection .text\n.balign 64\n.type " name ", " FUNCTION_TYPE "\n" LABEL(name) ENTRY "\n"
#define FUNCTION_END(name) "ret\n.size " name ", . - " name "\n.popsection\n"
/* NO_FLAGS keeps a core from fusing the count-down with the branch. */
#define BODY(additions) ".rept " #additions "\n" ADD "\n.endr\n" COUNT_DOWN "\n" NO_FLAGS "\n"

#define LOOP_DEFINE(name, additions)                                                             \
	__asm__(FUNCTION_BEGIN(#name) LABEL(#name "_top") BODY(additions) LABEL(#name "_branch") \
			REPEAT " " #name "_top\n" FUNCTION_END(#name));                          \
	void name(u32 rounds);                                                                   \
	extern const char name##_top[], name##_branch[]

LOOP_DEFINE(selftest_light, 62);
LOOP_DEFINE(selftest_heavy, 62);
LOOP_DEFINE(selftest_sled, 4094);

#define CALIBRATION_READINGS 1001

static u64 cpu_time_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void loops_run_ratio(u64 cpu_ns)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (u64 end_ns = cpu_time_ns() + cpu_ns; cpu_time_ns() < end_ns;) {
		u32 rounds = (u32)g_rand_int_range(random, 1000, 5000);

		selftest_light(rounds);
		selftest_heavy(3 * rounds);
	}
}

void loops_run_sled(u64 cpu_ns)
{
	for (u64 end_ns = cpu_time_ns() + cpu_ns; cpu_time_ns() < end_ns;)
		selftest_sled(10000);
}

static int length_compare(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static u64 step_measure(void)
{
	u32 steps_ns[CALIBRATION_READINGS];
	u64 last_ns = monotonic_ns();

	for (size_t i = 0; i < G_N_ELEMENTS(steps_ns); i++) {
		u64 now_ns = monotonic_ns();

		steps_ns[i] = (u32)(now_ns - last_ns);
		last_ns = now_ns;
	}
	qsort(steps_ns, G_N_ELEMENTS(steps_ns), sizeof(*steps_ns), length_compare);
	return steps_ns[G_N_ELEMENTS(steps_ns) / 2];
}

void loops_run_gaps(u64 cpu_ns, struct gaps *gaps)
{
	u64 end_ns = cpu_time_ns() + cpu_ns;
	u64 threshold_ns;

	gaps->step_ns = step_measure();
	threshold_ns = 2 * gaps->step_ns + 100;
	gaps->from_ns = monotonic_ns();
	while (cpu_time_ns() < end_ns && gaps->count < LOOPS_MAX_GAPS) {
		u64 last_ns = monotonic_ns(), turn_end_ns = last_ns + 5 * NS_PER_MS;

		while (last_ns < turn_end_ns && gaps->count < LOOPS_MAX_GAPS) {
			u64 now_ns = monotonic_ns();

			if (now_ns - last_ns > threshold_ns)
				gaps->lengths_ns[gaps->count++] =
					(u32)MIN(now_ns - last_ns, UINT32_MAX);
			last_ns = now_ns;
		}
	}
	gaps->until_ns = monotonic_ns();
}

/* Takes the median of the longest gaps: ticks and other tasks add gaps too, but far fewer. */
u64 gaps_cost_ns(struct gaps *gaps, u64 samples)
{
	if (samples < 20 || gaps->count <= samples / 2)
		return 0;
	qsort(gaps->lengths_ns, gaps->count, sizeof(*gaps->lengths_ns), length_compare);
	return gaps->lengths_ns[gaps->count - 1 - samples / 2] - gaps->step_ns;
}

static bool is_between(u64 ip, const char *first, const char *last)
{
	return ip >= (uintptr_t)first && ip <= (uintptr_t)last;
}

enum known_loop known_loop_at(u64 ip)
{
	if (is_between(ip, selftest_light_top, selftest_light_branch))
		return LOOP_LIGHT;
	if (is_between(ip, selftest_heavy_top, selftest_heavy_branch))
		return LOOP_HEAVY;
	return is_between(ip, selftest_sled_top, selftest_sled_branch) ? LOOP_SLED : LOOP_OTHER;
}

u32 sled_skid(u64 ip)
{
	if (ip == (uintptr_t)selftest_sled_branch)
		return 0;
	return 1 + (u32)((ip - (uintptr_t)selftest_sled_top) / INSTRUCTION_SIZE);
}
