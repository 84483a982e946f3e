// SPDX-License-Identifier: GPL-2.0-only
// shapes MILLIONS: spends its time in inlined C++ of each kind of linkage, and in the library's.
#include <algorithm>
#include <cstdlib>
#include <vector>

#define INLINE inline __attribute__((always_inline))

namespace geometry
{
namespace
{
struct Ruler {
	// The whole loop is on one line, so that skid cannot carry a sample elsewhere.
	static INLINE unsigned long step(unsigned long x, long count)
	{
		// clang-format off
		while (count--) x = x * x % 1000003 + x / 7 + 1;
		// clang-format on
		return x;
	}
};
} // namespace

template <typename T> struct Shape {
	INLINE T measure(long count) const
	{
		return Ruler::step(2, count) + 1;
	}
};

__attribute__((noinline)) unsigned long survey(const Shape<unsigned long> &shape, long count)
{
	return shape.measure(count);
}

__attribute__((noinline)) unsigned long arrange(unsigned long x, long count)
{
	std::vector<unsigned long> values;

	while (count--)
		values.push_back(x = x * 6364136223846793005UL + 1);
	std::sort(values.begin(), values.end(), [](auto a, auto b) { return a % 977 < b % 977; });
	return values.front();
}
} // namespace geometry

int main(int argc, char **argv)
{
	long count = std::atol(argv[argc - 1]) * 1000000;
	volatile unsigned long sink = geometry::arrange(
		geometry::survey(geometry::Shape<unsigned long>(), count), count / 40);

	return sink == 1;
}
