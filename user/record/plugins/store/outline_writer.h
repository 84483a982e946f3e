/* SPDX-License-Identifier: GPL-2.0-only */
/* Writes the outline of a binary. */
#pragma once

#include "record/plugins/store/outline_plan.h"

/* False with errno set. If @from has shrunk, what is missing is written as zeros. */
bool outline_write(const struct outline_plan *plan, int from, int to);
