/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include <string.h>

#include "base/types.h"

/* @bytes may have any type and alignment. */
static inline u64 word_at(const u8 *bytes, size_t index)
{
	u64 word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}
