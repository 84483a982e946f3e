/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks libpfm for the names, codes and descriptions of events; no other file calls it. */
#pragma once

#include "event/event.h"

/* Names another processor than this one, by libpfm's name or by its ID. */
#define FORCE_VARIABLE "LIBPFM_FORCE_PMU"

enum model_result {
	MODEL_FOUND,
	MODEL_NO_EVENT,
	MODEL_NEEDS_UMASK,
	MODEL_BAD_ATTRIBUTE,
};

/* @description is empty where libpfm has none. */
typedef void model_visitor(void *context, const char *name, const char *description,
			   bool is_precise);

struct libpfm_table {
	const char *name; /* NULL if libpfm has none */
	const char *description;
	enum pmu_vendor vendor;
	int first_event;
	int event_count;
};

/*
 * Finds the table for each kind of core, once in a program. With @like, finds the tables of that
 * processor instead of this machine's, if libpfm has any.
 */
void libpfm_start(const struct core *like, struct libpfm_table tables[CORE_KIND_COUNT]);

/* A processor that has @table. Its family is 0 if blip knows none. */
struct core libpfm_example(const struct libpfm_table *table);

/* The names that FORCE_VARIABLE can give libpfm, each after a space. */
char *libpfm_model_names(void);

/*
 * @name is in libpfm's syntax. @plain_name, if wanted, gets the event and unit masks that it comes
 * to, without attributes; or NULL if it names another table's event.
 */
enum model_result libpfm_encode(const struct libpfm_table *table, const char *name,
				struct event_bits *bits, char **plain_name);

/* Visits every event, once for each of its unit masks. */
void libpfm_visit(const struct libpfm_table *table, model_visitor *visit, void *context);
