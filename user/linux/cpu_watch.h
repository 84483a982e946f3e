/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells when CPUs have come online, by hotplug or after a suspend. */
#pragma once

#include "base/quantity.h"

/*
 * The kernel refuses a perf event on an offline CPU, and ends the events of a CPU that goes
 * offline, as all but one do in a suspend. So a CPU that comes online needs new events.
 */
struct cpu_watch {
	int fd; /* readable after any of the kernel's uevents; -1 where they cannot be had */
	bool hears_all;
	struct cpu_list online; /* at the last change that was heard of */
	u64 suspends;
	u64 counted_ns; /* when @suspends was read */
	s64 slept_ns;
	u64 checked_ns;
};

struct cpu_arrivals {
	struct cpu_list cpus;
	u64 since_ns; /* none of them ran a task before this */
};

/* @online are the CPUs whose events are about to be opened. */
void cpu_watch_init(struct cpu_watch *watch, const struct cpu_list *online);
void cpu_watch_deinit(struct cpu_watch *watch);

/* Whether a CPU has come online since the last call. @was_woken: the fd became readable. */
bool cpu_watch_check(struct cpu_watch *watch, bool was_woken, struct cpu_arrivals *arrivals);
