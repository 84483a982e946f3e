/* SPDX-License-Identifier: GPL-2.0-only */
/* The remedies for a perf.data. */
#pragma once

#include "import/translate.h"

void perf_advice_write(struct translation *translation, const struct record_setup *setup);
/* For kernel code that got no names: writes what would give it some, and returns that. */
const char *perf_advise_kernel_names(struct translation *translation);
