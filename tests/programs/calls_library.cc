// SPDX-License-Identifier: GPL-2.0-only
// The shared library of calls.c.
#define KEPT __attribute__((noipa))

namespace shapes
{
KEPT int area(int width, int height)
{
	return width * height;
}

KEPT double area(double radius)
{
	return 3 * radius * radius;
}
} // namespace shapes

extern "C" KEPT int library_leaf(int x)
{
	return x + 7;
}

extern "C" void library_use(void)
{
	for (int i = 0; i < 11; i++)
		shapes::area(i, i);
	for (int i = 0; i < 13; i++)
		shapes::area(1.0 * i);
	for (int i = 0; i < 17; i++)
		library_leaf(i);
}
