/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/* Copies the names that JIT compilers write into the capture. */
extern const struct recorder_plugin jit_plugin;
