/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <linux/bitops.h>

#define for_each_set_bit(bit, word, size)        \
	for ((bit) = 0; (bit) < (size); (bit)++) \
		if (*(word) >> (bit)&1)
