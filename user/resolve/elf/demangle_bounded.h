/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/*
 * libiberty's demanglers, within bounds: a name can refer back to its own parts, so that a few
 * hundred bytes stand for more than any memory holds. NULL for such a name, or one of another kind.
 */
char *cxx_demangle_bounded(const char *linker_name);
char *rust_demangle_bounded(const char *linker_name);
