// SPDX-License-Identifier: GPL-2.0-only
/* What blip looks for in a binary of CPython, in a few hundred bytes, for the fuzzer to
 * start from. */
#ifndef MINOR
#define MINOR 11
#endif

void PyEval_EvalFrameEx(void);
void _PyEval_EvalFrameDefault(volatile int *numbers);

#if MINOR >= 11
const unsigned long Py_Version = 0x030000f0 | MINOR << 16;
#elif MINOR == 10
int Py_NewRef = 1;
#endif
int PyFrame_GetBack = 1;
unsigned long PyCode_Type[5] = { [4] = MINOR < 11 ? 176 : 184 + 8 * (MINOR - 11) };
unsigned long _PyRuntime[64] = { [5] = 64 };

void PyEval_EvalFrameEx(void)
{
}

__attribute__((cold)) void rare(int number);

#define CASE(n)              \
	if (numbers[n] == n) \
		rare(n);
#define CASES(n) CASE(n) CASE(n + 1) CASE(n + 2) CASE(n + 3) CASE(n + 4)

void _PyEval_EvalFrameDefault(volatile int *numbers)
{
	CASES(0) CASES(5) CASES(10) CASES(15)
}
