/* SPDX-License-Identifier: GPL-2.0-only */
/* One function's samples on its instructions and source lines: what `blip annotate` shows. */
#pragma once

#include "analyze/annotate/address_counts.h"
#include "analyze/annotate/excerpts.h"
#include "analyze/annotate/function_choice.h"
#include "analyze/trust/trust.h"

struct annotation_options {
	const char *function; /* as for function_match(); NULL for the hottest */
	const char *vmlinux;  /* or NULL */
	bool in_intel_syntax;
	struct sources *sources;
};

struct annotation {
	struct annotation_options options;
	struct dataset *data;
	u32 event;
	struct function_choice choice;
	struct function_code code; /* its ranges are analyzed, and sorted heaviest first */
	GArray *excerpts;

	struct cost cost;
	struct tally lineless; /* samples in code that has no source line */
	GPtrArray *notes;      /* of strings: what is missing, and the remedy */
	struct trust trust;
};

/* After a pass with GRAIN_FUNCTION. The dataset and the sources must outlive the result. */
struct annotation *annotation_new(const struct address_profile *profile,
				  const struct annotation_options *options, GError **error);
void annotation_free(struct annotation *annotation);

typedef struct annotation Annotation;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotation, annotation_free)

static inline const struct event_summary *annotation_event(const struct annotation *annotation)
{
	return summary_event(&annotation->data->summary, annotation->event);
}

static inline bool annotation_is_exact(const struct annotation *annotation)
{
	return annotation->cost.exact.samples == annotation->cost.self.samples;
}

/* Ignores calls of up to 2%: even a leaf function has those, from interrupts. */
static inline bool annotation_has_calls(const struct annotation *annotation)
{
	return annotation->cost.calls.samples > annotation->cost.self.samples / 50;
}
