/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/elf/elf_file.h"

/* The symbol file that @file carries, xz-compressed, in .gnu_debugdata. */
struct elf_file *minidebug_open(const struct elf_file *file, GError **error);
