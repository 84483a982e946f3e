/* SPDX-License-Identifier: GPL-2.0-only */
/* What a thread's time goes to, and how the function in which it blocks tells that. */
#pragma once

/* Stored in captures: add, never renumber. */
enum wait_kind {
	WAIT_NONE, /* it runs */
	WAIT_LOCK,
	WAIT_IO, /* storage. Old captures also have it for WAIT_EVENT */
	WAIT_SLEEP,
	WAIT_CPU,
	WAIT_OTHER,
	WAIT_EVENT, /* something that another party has yet to send, or to take */
	WAIT_KIND_COUNT,
};

/* What a thread waits for inside this kernel function; WAIT_NONE if it may be any. */
enum wait_kind wait_kind_of_function(const char *function);
/* The same for the C library's function that makes the system call. */
enum wait_kind wait_kind_of_wrapper(const char *function);
