/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "cli/options.h"

/* The completion scripts in packaging/ run `blip --complete` and `blip COMMAND --complete WORD`. */
#define COMPLETION_OPTION "--complete"

/*
 * Prints what may follow @word. The first line is the name of the value that @word takes, and empty
 * if it takes none. Each further line is a choice, or an option with a tab and its help.
 */
void completion_print(const struct option_group *groups, const char *word);
