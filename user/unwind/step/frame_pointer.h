/* SPDX-License-Identifier: GPL-2.0-only */
/* Steps to a caller by the frame pointer, where nothing shows that this would skip one. */
#pragma once

#include "unwind/step/walk_state.h"

/* JIT compilers keep frame pointers. Code in a binary has to show that it does. */
bool step_by_frame_pointer(struct walk *walk);
/* If the frame pointer is really a caller's, the return address to that caller lies below it. */
bool frame_pointer_may_hide_caller(struct walk *walk, u64 fp);
/* Whether the frame pointer leads up the stack to a record of a call, maybe through others. */
bool frame_pointer_leads_on(struct walk *walk);
