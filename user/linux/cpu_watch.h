/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells when CPUs have come online, by hotplug or after a suspend. */
#pragma once

#include "base/quantity.h"

/*
 * The kernel refuses an event on a CPU that is offline, and ends those on a CPU that goes offline,
 * as all but one do in a suspend.
 */
struct cpu_watch {
	int fd; /* readable after any of the kernel's device events; -1 where they cannot be had */
	bool hears_all;
	struct cpu_list online; /* at the last change that was heard of */
	u64 suspends;
	u64 counted_ns; /* when those were */
	s64 slept_ns;
	u64 checked_ns;
};

struct cpu_arrivals {
	struct cpu_list cpus;
	u64 since_ns; /* none of them ran a task before this */
};

/* @online are those whose events are about to be opened. */
void cpu_watch_init(struct cpu_watch *watch, const struct cpu_list *online);
void cpu_watch_deinit(struct cpu_watch *watch);

/* Whether any has come since the last call. @was_woken if that is made because of the fd. */
bool cpu_watch_check(struct cpu_watch *watch, bool was_woken, struct cpu_arrivals *arrivals);
