/* SPDX-License-Identifier: GPL-2.0-only */
/* Parses a command's options from tables, which also give its --help and its completion. */
#pragma once

#include "base/types.h"

/* The completion scripts in packaging/ run `blip --complete` and `blip COMMAND --complete WORD`. */
#define COMPLETION_OPTION "--complete"
/* The value of --limit while it is not given, and its default on a terminal. */
#define LIMIT_UNSET UINT64_MAX
#define TERMINAL_LIMIT 30

struct option_spec;

/* Stores @value (NULL for a flag) in @field. An error gets the option's name put before it. */
typedef bool option_setter(const struct option_spec *spec, void *field, const char *value,
			   GError **error);

struct option_spec {
	const char *name;
	char letter;		/* or 0 */
	const char *value_name; /* NULL for a flag */
	const char *help;
	option_setter *set;
	size_t offset;		     /* of the field within the group's settings */
	const char *const *choices;  /* for option_choice() and completion; ends with NULL */
	GStrv (*choices_make)(void); /* replaces @choices where they come from another table */
};

option_setter option_flag;    /* @field is a bool */
option_setter option_string;  /* const char *, not empty */
option_setter option_strings; /* GPtrArray * of const char *, made at first use; each use appends */
option_setter option_choice;  /* int: the index in @choices */
option_setter option_format;  /* enum format; @choices are some of format_names */
option_setter option_time;    /* u64 nanoseconds */
option_setter option_count;   /* u64 */
option_setter option_percent; /* double: a fraction of 1 */
option_setter option_growth;  /* double: a fraction, which may exceed 1 */

extern const char *const format_names[];
extern const char *const text_or_json[];

/* Options that fill one structure. Several commands can share a group. */
struct option_group {
	const char *title;
	const struct option_spec *specs; /* ends with a spec whose name is NULL */
	void *settings;
};

struct usage {
	const char *synopsis; /* lines that start with "blip NAME" */
	const char *description;
	const char *examples;
	bool takes_command; /* options end at the first operand */
};

/*
 * Parses the arguments of a command, whose name is @argv[0], against @groups, whose last has NULL
 * specs. Returns the NULL-terminated operands, or NULL with a usage error. For --help it prints the
 * help and exits.
 */
char **options_parse(char **argv, const struct usage *usage, const struct option_group *groups,
		     GError **error);
