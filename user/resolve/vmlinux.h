/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the ELF image of the recorded kernel, whose code no capture holds, and functions in it. */
#pragma once

#include "resolve/resolver.h"

struct vmlinux {
	char *path;
	struct file_id id;
	struct binary *binary; /* NULL if there is none */
};

/*
 * Opens @path, which must be of the kernel @release. If @path is NULL, it looks where debug
 * packages put the image, below @sysroot if that is given, and finding none is no failure.
 */
bool vmlinux_open(struct vmlinux *vmlinux, struct resolver *resolver, const char *path,
		  const char *release, const char *sysroot, GError **error);
void vmlinux_close(struct vmlinux *vmlinux);

/* The ELF address of @function, which ran at @runtime_addr; 0 if the image has it elsewhere. */
u64 vmlinux_find(const struct vmlinux *vmlinux, const char *function, u64 runtime_addr);
