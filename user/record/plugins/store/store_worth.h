/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides when the store copies a binary whole, and not just its outline. */
#pragma once

#include "base/types.h"

/* How many samples in the file @fd, which was mapped as @path, make it worth that. */
u64 store_samples_needed(int fd, const char *path, bool samples_everybody);
