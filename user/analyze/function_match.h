/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/frames.h"

/*
 * Finds the functions that a user means by @typed: [MODULE:]NAME, where a C++ name may lack its
 * parameters and scope, and * and ? are wildcards. The closest reading that matches anything wins.
 * Returns whether each frame matches, or NULL with an error that offers a near name.
 */
bool *function_match(const struct frames *frames, const char *typed, GError **error);
