/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "event/event.h"

/* The tables of libpfm, for this processor or the one that LIBPFM_FORCE_PMU names. */

struct model {
	const char *name; /* NULL if libpfm does not know the processor */
	const char *description;
	bool is_forced;
	struct core core;
};

/* Fails if LIBPFM_FORCE_PMU names no model. */
bool model_identify(struct model *model, GError **error);

enum model_result {
	MODEL_FOUND,
	MODEL_NO_EVENT,
	MODEL_NEEDS_UMASK,
	MODEL_BAD_ATTRIBUTE,
};

/* @name is in libpfm's syntax. Fills the name, the type, the vendor and the bits of @event. */
enum model_result model_find(const char *name, struct event *event);

typedef void model_visitor(void *context, const char *name, const char *description,
			   bool is_precise);

/* Visits every event, once for each of its unit masks. */
void model_visit(model_visitor *visit, void *context);
