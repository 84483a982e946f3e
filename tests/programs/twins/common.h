/* SPDX-License-Identifier: GPL-2.0-only */
/* Static functions of which each unit gets a copy, and which are still one function each. */
#pragma once

#include "twins.h"

static KEEP void copied(void)
{
	MARK(copied);
}

static INLINE void pasted(void)
{
	MARK(pasted);
}
