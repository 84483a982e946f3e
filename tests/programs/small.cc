// SPDX-License-Identifier: GPL-2.0-only
/* A little of all that blip reads from a binary, in as few bytes as will do. */
extern "C" int imported(int *);

namespace space
{
static inline __attribute__((always_inline)) int inner(int x)
{
	return x > 3 ? imported(&x) : x * 5;
}

static __attribute__((noinline)) int local(int x)
{
	alignas(64) int aligned[4] = { x };

	return imported(aligned) + imported((int *)__builtin_alloca(x)) + inner(x);
}

template <typename T> T outer(T x)
{
	return inner(x) + local(x + 1);
}

template int outer(int);
} // namespace space
