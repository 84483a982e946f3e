/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds who or what ended a wait, and tells interrupts apart by the kernel's stack at the time. */
#pragma once

#include "analyze/dataset.h"

/* @error is set later, if a capture cannot be opened for a second look. */
struct waker_finder *waker_finder_new(struct dataset *data, GError **error);
void waker_finder_free(struct waker_finder *finder);

/* An id in the thread table. A long wait comes in pieces, of which only the last has the waker. */
u32 waker_find(struct waker_finder *finder, const struct resolved_sample *resolved);
/* The same with WAKER_INTERRUPT replaced, if only one kind of interrupt ends a wait of @kind. */
u32 waker_infer(u32 id, enum wait_kind kind);
