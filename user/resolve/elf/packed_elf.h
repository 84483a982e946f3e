/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens the two kinds of ELF file that come compressed as a whole, within limits on their size. */
#pragma once

#include "resolve/elf/elf_file.h"

/* Opens an outline (see capture/outline.h). Otherwise like elf_file_new(). */
struct elf_file *outline_open(GBytes *packed, const char *origin);

/* The symbol file that @file carries in .gnu_debugdata. */
struct elf_file *minidebug_open(const struct elf_file *file, GError **error);
