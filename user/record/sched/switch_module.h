/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads context switches from the rings that the module keeps for them. */
#pragma once

#include "record/source/source.h"

struct source *module_switches_open(int device, u64 ring_size, const struct source_request *request,
				    GError **error);
