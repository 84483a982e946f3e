// SPDX-License-Identifier: GPL-2.0-only
/*
 * churn INSTRUCTIONS: runs about that many instructions on top of more than 8,192 bytes of live
 * stack, of which the first 8,192 hold more than 20 frames. So that samples do not compress better
 * than a real program's, they fall on a thousand addresses, the stack is full of varied words, 256
 * bytes of it change all the time, and so does the caller of the innermost function.
 */
#include <stdint.h>
#include <stdlib.h>

#define STILL_WORDS 42 /* in each of 24 frames */
#define CHANGING_WORDS 32
#define STEPS_PER_TURN 1000
#define TURNS_PER_CALL 100

#define TEXT(x) #x
#define REPEAT(count, instruction) ".rept " TEXT(count) "\n" instruction "\n.endr"

/* Like pointers into one heap, the words differ in their low 24 bits. */
static uint64_t word_next(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1;
	return 0x5555aa000000 | (*state >> 40 & ~7);
}

static __attribute__((noinline)) long churn(long turns, uint64_t *state)
{
	volatile uint64_t changing[CHANGING_WORDS];

	for (long turn = 0; turn < turns; turn++) {
		changing[turn % CHANGING_WORDS] = word_next(state);
		__asm__ volatile(REPEAT(STEPS_PER_TURN, "nop") : : "r"(changing));
	}
	return turns;
}

/* These use their callee's result, so that the call is no jump. */
#define CALLER(name)                                                            \
	static __attribute__((noinline)) long name(long turns, uint64_t *state) \
	{                                                                       \
		return churn(turns, state) + __LINE__;                          \
	}

#define LEVEL(name, callee)                                                     \
	static __attribute__((noinline)) long name(long turns, uint64_t *state) \
	{                                                                       \
		volatile uint64_t still[STILL_WORDS];                           \
                                                                                \
		for (int i = 0; i < STILL_WORDS; i++)                           \
			still[i] = word_next(state);                            \
		return callee(turns, state) + !still[0];                        \
	}

#define FOUR_LEVELS(name, callee) \
	LEVEL(name##_3, callee)   \
	LEVEL(name##_2, name##_3) \
	LEVEL(name##_1, name##_2) \
	LEVEL(name, name##_1)

CALLER(caller_a)
CALLER(caller_b)
CALLER(caller_c)
CALLER(caller_d)

static __attribute__((noinline)) long dispatch(long turns, uint64_t *state)
{
	static long (*const callers[])(long, uint64_t *) = { caller_a, caller_b, caller_c,
							     caller_d };
	long sum = 0;

	for (; turns > 0; turns -= TURNS_PER_CALL)
		sum += callers[*state >> 62](turns < TURNS_PER_CALL ? turns : TURNS_PER_CALL,
					     state);
	return sum;
}

FOUR_LEVELS(level_f, dispatch)
FOUR_LEVELS(level_e, level_f)
FOUR_LEVELS(level_d, level_e)
FOUR_LEVELS(level_c, level_d)
FOUR_LEVELS(level_b, level_c)
FOUR_LEVELS(level_a, level_b)

int main(int argc, char **argv)
{
	uint64_t state = 1;

	if (argc != 2)
		return 2;
	return level_a(strtol(argv[1], NULL, 10) / STEPS_PER_TURN, &state) < 0;
}
