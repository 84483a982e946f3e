/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps a wait's first argument out of a capture that is to hold none of the program's data. */
#pragma once

#include "capture/types/sched_interval.h"

/* @argument if the registers show it to be a futex's address; otherwise only whether it is 0. */
u64 wait_argument_censor(u64 argument, const struct sample_stack *stack);
