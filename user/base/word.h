/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads a 64-bit word from bytes of any alignment. */
#pragma once

#include <string.h>

#include "base/types.h"

static inline u64 word_at(const u8 *bytes, size_t index)
{
	u64 word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}
