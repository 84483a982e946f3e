/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells what each loop of an OpenMP library waits for, by the entry points that lead to it. */
#pragma once

#include "runtime/openmp/routines.h"

void wait_map_fill(struct spin_map *map, struct routines *routines);
