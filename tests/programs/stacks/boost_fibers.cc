// SPDX-License-Identifier: GPL-2.0-only
/* boost_fibers MS: works in a fiber and in a continuation, and then does nothing but switch. */
#include <boost/context/continuation.hpp>
#include <boost/context/fiber.hpp>

#include <cstdlib>
#include <ctime>

namespace context = boost::context;

static long ms;

template <typename Round> static inline __attribute__((always_inline)) void repeat(Round round)
{
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (int i = 0; i < 100000; i++)
			round();
}

extern "C" __attribute__((noinline)) void work()
{
	repeat([] { asm volatile(""); });
}

int main(int, char **argv)
{
	ms = atol(argv[1]);
	context::fiber fiber([](context::fiber &&outside) {
		work();
		for (;;)
			outside = std::move(outside).resume();
		return std::move(outside);
	});
	context::callcc([](context::continuation &&outside) {
		work();
		return std::move(outside);
	});
	fiber = std::move(fiber).resume();
	repeat([&] { fiber = std::move(fiber).resume(); });
}
