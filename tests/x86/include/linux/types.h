/* SPDX-License-Identifier: GPL-2.0-only */
/* This directory has as much of the kernel's interfaces as the x86 driver uses. */
#pragma once

#include_next <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

/* Where the order of memory accesses matters, an NMI gets its chance. */
void barrier(void);

#define READ_ONCE(x) (x)
#define WRITE_ONCE(x, value) ((x) = (value))
