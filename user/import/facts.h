/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "import/translate.h"

/* After the last record: the machine, setup, events, kernel symbols, and what the reader is to
 * know. */
void import_facts_write(struct translation *translation, const char *flaw);
