// SPDX-License-Identifier: GPL-2.0-only
/*
 * churn INSTRUCTIONS: runs about that many instructions on top of more than 8,192 bytes of live
 * stack. So that samples do not compress better than a real program's, they fall on a thousand
 * addresses, the stack is full of varied words, and 256 bytes of it change all the time.
 */
#include <stdint.h>
#include <stdlib.h>

#define STILL_WORDS 1024
#define CHANGING_WORDS 32
#define STEPS_PER_TURN 1000

#define TEXT(x) #x
#define REPEAT(count, instruction) ".rept " TEXT(count) "\n" instruction "\n.endr"

/* Like pointers into one heap, the words differ in their low 24 bits. */
static uint64_t word_next(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1;
	return 0x5555aa000000 | (*state >> 40 & ~7);
}

static __attribute__((noinline)) void churn(long turns, uint64_t *state)
{
	volatile uint64_t changing[CHANGING_WORDS];

	for (long turn = 0; turn < turns; turn++) {
		changing[turn % CHANGING_WORDS] = word_next(state);
		__asm__ volatile(REPEAT(STEPS_PER_TURN, "nop") : : "r"(changing));
	}
}

int main(int argc, char **argv)
{
	volatile uint64_t still[STILL_WORDS];
	uint64_t state = 1;

	if (argc != 2)
		return 2;
	for (int i = 0; i < STILL_WORDS; i++)
		still[i] = word_next(&state);
	churn(strtol(argv[1], NULL, 10) / STEPS_PER_TURN, &state);
	return !still[0];
}
