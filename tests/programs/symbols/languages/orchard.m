// SPDX-License-Identifier: GPL-2.0-only
/* Spends its time in a method of a category. */
#include <objc/runtime.h>

@interface Apple_Tree {
	Class isa;
}
@end
@implementation Apple_Tree
@end

@implementation Apple_Tree (Autumn)
+ (long)harvest:(unsigned long)crop turns:(long)turns
{
	while (turns--)
		crop = crop * crop + 1;
	return crop;
}
@end

int main(void)
{
	return [Apple_Tree harvest:3 turns:100000000] == 1;
}
