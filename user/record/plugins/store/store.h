/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/plugins/plugin.h"

/* Keeps the binaries of sampled processes in the store. */
extern const struct recorder_plugin store_plugin;
