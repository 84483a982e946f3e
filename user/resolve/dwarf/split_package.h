/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "resolve/dwarf/dwarf_file.h"
#include "resolve/locate/debug_file.h"

/* The .dwp file of a binary, which is looked for on first use. Zero it to start. */
struct split_package {
	bool was_sought;
	struct elf_file *file;
	struct dwarf_file dwarf;
};

void split_package_deinit(struct split_package *package);

/* Opens the unit @unit_id as if it were a .dwo file. False if there is no package with it. */
bool split_package_extract(struct split_package *package, const struct debug_owner *owner,
			   u64 unit_id, struct dwarf_file *unit);
