/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads another process's memory through /proc, which neither stops it nor writes to it. */
#pragma once

#include "runtime/process_memory.h"

struct proc_memory {
	struct process_memory memory;
	u32 pid;
	int fd; /* opened by the first read; it stays with the program that ran then */
};

void proc_memory_init(struct proc_memory *memory, u32 pid);
void proc_memory_deinit(struct proc_memory *memory);
