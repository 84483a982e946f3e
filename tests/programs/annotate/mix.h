/* SPDX-License-Identifier: GPL-2.0-only */
/* A function of a header, which causes.c inlines. */
#pragma once

#include <stdint.h>

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x, uint64_t divisor)
{
	uint64_t quotient = ~x / divisor; /* the division */

	return quotient ^ 0x5a5a; /* after the division */
}
