/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks an event's name up in the vendor's table, and in libpfm's where that has more. */
#pragma once

#include "event/libpfm.h"

struct model {
	const char *name;	 /* libpfm's, or NULL */
	const char *table;	 /* the name of the vendor's table, or NULL */
	const char *description; /* NULL if neither libpfm nor the vendor has a table */
	bool is_forced;
	struct core core; /* the first kind of core */
	u32 kinds;	  /* a bit for each enum core_kind that it has */
};

/* Fails if FORCE_VARIABLE names no model. The first call of any function here settles the model. */
bool model_identify(struct model *model, GError **error);

/* @name is in libpfm's syntax. Fills the name, the type, the vendor and the bits of @event. */
enum model_result model_find(const char *name, struct event *event);

/* Visits every name, possibly more than once. */
void model_visit(model_visitor *visit, void *context);
