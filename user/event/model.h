/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "event/event.h"

/* The events of one processor model: the vendor's table, and libpfm's where that has more. */

/* Names another processor than this one, by libpfm's name or by its ID. */
#define FORCE_VARIABLE "LIBPFM_FORCE_PMU"

struct model {
	const char *name;	 /* libpfm's, or NULL */
	const char *table;	 /* the name of the vendor's, or NULL */
	const char *description; /* NULL without either */
	bool is_forced;
	struct core core; /* the first kind */
	u32 kinds;	  /* of core: a bit for each */
};

/* Fails if FORCE_VARIABLE names no model. The first call of any function here settles the model. */
bool model_identify(struct model *model, GError **error);

enum model_result {
	MODEL_FOUND,
	MODEL_NO_EVENT,
	MODEL_NEEDS_UMASK,
	MODEL_BAD_ATTRIBUTE,
};

/* @name is in libpfm's syntax. Fills the name, the type, the vendor and the bits of @event. */
enum model_result model_find(const char *name, struct event *event);

/* @description is empty where libpfm has none. */
typedef void model_visitor(void *context, const char *name, const char *description,
			   bool is_precise);

/* Visits every name, possibly more than once. */
void model_visit(model_visitor *visit, void *context);
