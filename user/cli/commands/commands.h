/* SPDX-License-Identifier: GPL-2.0-only */
/* Declares the commands, which cli/main.c has a table of. */
#pragma once

#include "base/types.h"

/* A command gets its name as @argv[0]. If it returns true, blip exits with @status, at first 0. */
typedef bool command_run(char **argv, int *status, GError **error);

command_run annotate_command, archive_command, control_command, diff_command, doctor_command,
	export_command, info_command, list_command, record_command, report_command;
