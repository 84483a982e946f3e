/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes a section table for a binary that has none, or one that is cut short or too long. */
#pragma once

#include "base/types.h"

/*
 * A copy of the ELF file @original with a table of what its segments, its dynamic section and the
 * rest of its bytes still show. NULL unless all that it loads is there. The section numbers in its
 * symbols mean nothing.
 */
GBytes *sections_rebuild(GBytes *original);
