/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the kernel's exact counts of a command's task switches and page faults. */
#pragma once

#include "record/part.h"

extern const struct part_ops usage_part;
