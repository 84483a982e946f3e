/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs one thread's event loop and writes, on io_uring or else with poll() and a writer thread. */
#pragma once

#include <sys/uio.h>

#include "base/types.h"

struct loop;

struct loop_write {
	int fd;
	const struct iovec *vectors;
	u32 vector_count;
	s64 offset; /* -1 for a pipe */
	/* @result is a number of bytes, which may fall short, or a negative errno. */
	void (*done)(void *context, ssize_t result);
	void *context;
};

struct loop_timer {
	struct loop *loop;
	void (*expired)(void *context);
	void *context;
	int fd;
	u64 period_ns;
};

/* Call both on the loop's thread. Freeing waits for a write, and ends every watch. */
struct loop *loop_new(void); /* NULL after a shortage */
void loop_free(struct loop *loop);
/* 0, or the errno with which io_uring was refused. */
int loop_refusal(const struct loop *loop);

/* Calls @ready whenever @fd is readable or hung up. */
void loop_watch(struct loop *loop, int fd, void (*ready)(void *context), void *context);
void loop_unwatch(struct loop *loop, int fd);

/* @timer must not move in memory. It is stopped until loop_timer_set(). */
bool loop_timer_init(struct loop_timer *timer, struct loop *loop, void (*expired)(void *context),
		     void *context, GError **error);
void loop_timer_deinit(struct loop_timer *timer);
/* 0 stops the timer. Setting the period that it has already leaves its next expiry alone. */
void loop_timer_set(struct loop_timer *timer, u64 period_ns);

/* Before the first turn: starts the kernel's thread that writes to @fd. False after a shortage. */
bool loop_prepare_writing(struct loop *loop, int fd);
/* Only one write may be under way. @write must last until it is done. */
void loop_write(struct loop *loop, const struct loop_write *write);
bool loop_is_writing(const struct loop *loop);
/* Makes a write that waits for a pipe's reader end soon: short, or with EINTR. */
void loop_interrupt_write(struct loop *loop);

/* Waits for something to happen, or until @deadline_ns (UINT64_MAX: for ever), and handles it. */
void loop_turn(struct loop *loop, u64 deadline_ns);
