/* SPDX-License-Identifier: GPL-2.0-only */
/* Numbers the functions or lines, and the modules, that the resolver's locations stand for. */
#pragma once

#include "analyze/filter.h"
#include "analyze/interner.h"
#include "resolve/resolver.h"

/* What tells two frames apart. */
enum frame_grain {
	GRAIN_FUNCTION,
	GRAIN_LINE,   /* the line, or without a symbol the address */
	GRAIN_SOURCE, /* the line, or without a symbol the function in the unwind table */
};

/* The frame that stands for the callers that a cut stack lacks. Its module is MODULE_NONE. */
#define FRAME_TRUNCATED 0
#define MODULE_NONE 0

struct module {
	const char *name;
	const char *path;
	const struct file_id *file_id; /* or NULL */
	bool kept;		       /* passes the module filter */
	u32 location;		       /* the first that was met */
	bool is_runtime;	       /* it has generated or interpreted code */
	u32 claimant;		       /* of the source files that such code names */
};

/* A function of a module, or with a finer grain one of its lines. */
struct frame {
	const char *function; /* as shown, with any tag; a tag may be added during the pass */
	const char *name;     /* without the tag that tells it from its twins */
	const struct function_identity *identity; /* or NULL */
	const char *file;			  /* NULL if unknown, and with GRAIN_FUNCTION */
	u32 line;
	u32 module;
	u8 unnamed;   /* enum unnamed_cause */
	bool inlined; /* every occurrence so far was an inlined call */
};

/* The frames of one location, innermost first: none if the filter drops its module. */
struct expansion {
	u32 first; /* an index in frames.expanded; 0 until the location is met */
	u32 count;
};

struct frames {
	struct resolver *resolver;
	const struct name_filter *filter;
	enum frame_grain grain;
	bool inlines;
	u32 name_changes; /* resolver_name_changes() when the frames were last named */

	GArray *all;	     /* struct frame, by id */
	GArray *modules;     /* struct module, by id */
	GArray *expansions;  /* struct expansion, by location */
	GArray *expanded;    /* frame ids */
	struct table plain;  /* by a function's location: its expansion, as first << 32 | count */
	struct table pseudo; /* by the address of a name: 1 + the frame's id */
	struct interner frame_ids;
	struct interner module_ids;
};

void frames_init(struct frames *frames, struct resolver *resolver, const struct name_filter *filter,
		 enum frame_grain grain, bool inlines);
void frames_deinit(struct frames *frames);

/* A pseudo-frame has no module, like FRAME_TRUNCATED. The address of @name identifies it. */
u32 frames_add_pseudo(struct frames *frames, const char *name);

/* The slow path of frames_expand(). */
struct expansion frames_learn(struct frames *frames, u32 location);

/* Zeros for a location that has not been met. */
static inline struct expansion frames_known(const struct frames *frames, u32 location)
{
	return G_LIKELY(location < frames->expansions->len) ?
		       g_array_index(frames->expansions, struct expansion, location) :
		       (struct expansion){};
}

static inline struct expansion frames_expand(struct frames *frames, u32 location)
{
	struct expansion known = frames_known(frames, location);

	return G_LIKELY(known.first) ? known : frames_learn(frames, location);
}

static inline u32 expansion_frame(const struct frames *frames, struct expansion expansion, u32 i)
{
	return g_array_index(frames->expanded, u32, expansion.first + i);
}

/* What frame_get() and module_get() return is valid until a new location is expanded. */
static inline const struct frame *frame_get(const struct frames *frames, u32 id)
{
	return &g_array_index(frames->all, struct frame, id);
}

/* What sources_get() takes for its binary. */
static inline struct file_id module_source_id(const struct module *module)
{
	return module->file_id ? *module->file_id :
				 (struct file_id){ .claimant = module->claimant };
}

static inline const struct module *module_get(const struct frames *frames, u32 id)
{
	return &g_array_index(frames->modules, struct module, id);
}
