/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds up a profile by the rows' grouping, and sorts the rows by their self or total weight. */
#pragma once

#include "analyze/report/rows.h"

struct row_list ranking_make(const struct row_request *request);
