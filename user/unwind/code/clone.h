/* SPDX-License-Identifier: GPL-2.0-only */
/* Recognises the code that a new thread runs on leaving clone(), whoever wrote it. */
#pragma once

#include "unwind/isa.h"

enum clone_side {
	CLONE_NEITHER,
	CLONE_BOTH,  /* the system call's result has yet to part the parent from the child */
	CLONE_CHILD, /* nothing is above this on the new stack */
};

enum clone_side clone_side_at(const struct code_span *code, u64 pc);
