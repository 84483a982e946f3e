/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/* Each takes its own name as @argv[0] and returns the exit status. */
int list_command(int argc, char **argv);
int report_command(int argc, char **argv);
int annotate_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int export_command(int argc, char **argv);
int info_command(int argc, char **argv);
int archive_command(int argc, char **argv);
int record_command(int argc, char **argv);
int control_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
