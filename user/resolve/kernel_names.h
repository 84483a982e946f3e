/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the kernel's function or module at an address, from the symbols in a capture. */
#pragma once

#include "capture/facts.h"

struct kernel_names;

struct kernel_names *kernel_names_new(const struct capture_facts *facts);
void kernel_names_free(struct kernel_names *names);

/*
 * The symbol that holds @addr, under its readable name; or else the module that does, whose name
 * is ""; or NULL. It lives as long as @names.
 */
const struct record_kernel_symbol *kernel_names_find(const struct kernel_names *names, u64 addr);
