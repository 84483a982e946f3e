/* SPDX-License-Identifier: GPL-2.0-only */
/* What the units of the twins program share. It builds as C and as C++. */
#pragma once

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define INLINE inline __attribute__((always_inline))

#ifdef __cplusplus
#define HIDDEN(...) \
	namespace   \
	{           \
	__VA_ARGS__ \
	}
#else
#define HIDDEN(...) static __VA_ARGS__
#endif

/* An instruction with a label, at which a test can forge samples. */
#define MARK(name) __asm__ volatile("mark_" #name ".%=: nop" : : : "memory")

#define SPIN(count)                                 \
	for (long left = (count); left > 0; left--) \
	__asm__ volatile("")

void reader(long count);
void writer(long count);
void net(long count);
void disk(long count);
void fail(void) __attribute__((cold));
