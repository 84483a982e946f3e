/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds who or what ended a wait, and tells interrupts apart by the kernel's stack at the time. */
#pragma once

#include "analyze/dataset.h"

/* All but the first two members start as 0. */
struct waker_finder {
	struct dataset *data;
	GError **error;		/* is set if a capture cannot be opened for a second look */
	struct table signs;	/* enum sign by location */
	GArray *long_waits;	/* struct long_wait, sorted by TID and time */
	u32 long_waits_capture; /* 1 + the index of the capture that @long_waits are from */
};

void waker_finder_deinit(struct waker_finder *finder);

/* Returns a waker's id. Only a long wait's last piece has the waker, so this may read ahead. */
u32 waker_find(struct waker_finder *finder, const struct resolved_sample *resolved);
/* Returns @id, but refines WAKER_INTERRUPT if only one kind of interrupt ends a wait of @kind. */
u32 waker_infer(u32 id, enum wait_kind kind);
