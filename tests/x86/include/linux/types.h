/* SPDX-License-Identifier: GPL-2.0-only */
/* Adds the kernel's own short names of integers to its header for user space. */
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
