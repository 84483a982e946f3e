/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/text/page.h"

/* Standard output. It has a width, and may have colour, only if it is a terminal. */
struct page terminal_page(void);
