/* SPDX-License-Identifier: MIT */
/* Gives each name that a program passes to ITT one handle, without taking a lock. */
#pragma once

#include <stddef.h>

#include "stub.h"

/* What a name stands for. Never freed: programs keep pointers to both members. */
struct name {
	struct itt_domain domain;
	struct itt_string string;
	int number; /* positive: ITT's events are handed out as numbers */
	struct name *next;
};

/* The same for the same text, in every stub of the process. NULL without memory. Takes no lock. */
struct name *name_intern(const char *text, size_t length);
/* NULL if no name has @number. */
const struct name *name_by_number(int number);
