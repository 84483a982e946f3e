/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes unwind rules from Go's frame sizes, and from what its runtime's assembly is known to do. */
#pragma once

#include "runtime/go/calls.h"

/* As in struct code_table_ops. */
bool go_rule_find(const struct go_table *table, struct go_system_calls *system_calls, u64 pc,
		  enum pc_kind kind, struct frame_rule *rule, struct addr_range *same);
