/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "output/json/json.h"

/* One line: the keys of the object @fields, or its values. No name can become a formula. */
void csv_print(FILE *out, json_t *fields, bool is_header);
