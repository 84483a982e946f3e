/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the call tree of a profile, or the tree of one function's callers or callees. */
#pragma once

#include "analyze/report/rows.h"

/* Returns no tree, with an error, if no function has the name that the options give. */
struct row_list call_tree_make(const struct row_request *request, GError **error);
