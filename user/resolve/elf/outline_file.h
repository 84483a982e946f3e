/* SPDX-License-Identifier: GPL-2.0-only */
/* Opens an outline, from the store or an archive, as an ELF file. */
#pragma once

#include "resolve/elf/elf_file.h"

/* As elf_file_new(). NULL unless @packed is a whole outline within the limits. */
struct elf_file *outline_open(GBytes *packed, const char *origin);
