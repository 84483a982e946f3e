/* SPDX-License-Identifier: GPL-2.0-only */
/* Who or what ended each wait. */
#pragma once

#include "analyze/scan.h"

/* The ids of the wakers that are no thread. Those of threads follow. */
enum waker_id {
	WAKER_UNKNOWN,
	WAKER_INTERRUPT, /* none of the next three, as far as is known */
	WAKER_TIMER,
	WAKER_DISK,
	WAKER_NETWORK,
	WAKER_FIRST_THREAD,
};

struct waker {
	const char *name;   /* "postgres" or "[timer]"; NULL for WAKER_UNKNOWN */
	const char *phrase; /* "postgres" or "a timer" */
	const char *label;  /* its frame in a stack: "[woken by a timer]" */
	u32 pid;
	u32 tid;
};

struct wakers *wakers_new(struct scan *scan);
void wakers_free(struct wakers *wakers);

/* The id of what ends the wait of the scan's present hit, which may be many pieces later. */
u32 wakers_find(struct wakers *wakers, const struct resolved_sample *resolved);
/* The same with WAKER_INTERRUPT replaced, if only one kind of interrupt ends a wait of @kind. */
u32 waker_infer(u32 id, enum wait_kind kind);

/* Valid until the next hit. Its strings live as long as the scan. */
const struct waker *wakers_get(const struct wakers *wakers, u32 id);
