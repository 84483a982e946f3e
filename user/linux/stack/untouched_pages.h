/* SPDX-License-Identifier: GPL-2.0-only */
/* Gets perf past the pages of a stack that the program has never touched, as in a large buffer. */
#pragma once

#include "capture/types/sample.h"

/*
 * Reads a byte of each page that perf would have copied next. The kernel then maps its page of
 * zeros where there was none, and later copies go on.
 */
void untouched_pages_read(const struct sample *sample);
