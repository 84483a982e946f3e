/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "record/source/source.h"

/* Checks what the settings name. For SCOPE_COMMAND, the caller adds the held process. */
bool target_init(struct target *target, const struct record_settings *settings, GError **error);
void target_deinit(struct target *target);

/* The u32 PIDs that matter to @target now: all of them, or its own with their descendants. */
GArray *target_list_processes(const struct target *target);
/* Also those that this user may not sample. */
GArray *processes_with_descendants(GArray *roots);

/* Of the processes that it had at the start. */
u64 target_count_threads(const struct target *target);

/* In words, for the capture. */
char *target_describe(const struct record_settings *settings);
/* NULL-terminated @arguments, quoted where a shell would need it. */
char *arguments_quote(char *const *arguments);
