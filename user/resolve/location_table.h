/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "base/table.h"
#include "capture/record.h"
#include "resolve/binary.h"
#include "resolve/location.h"

/* Numbers locations, and names them when asked. */
struct atlas {
	GArray *entries;
	GPtrArray *functions; /* of struct location */
	GStringChunk *strings;
	struct function_table kernel_twins;
	u32 label_changes;
};

/* What the locations in one binary share. It must outlive the atlas's use of it. */
struct atlas_module {
	struct binary *binary;
	struct file_id id;
	const char *name; /* interned, like the path */
	const char *path;
	struct table functions; /* by the symbol's pointer, or else the complement of the start */
	u32 label_changes;	/* those of the binary that the atlas has counted */
};

/* The first ids: one each for all the addresses of which nothing more can be said. */
enum {
	ATLAS_NO_MAPPING,
	ATLAS_DOUBT, /* this and the next three follow enum doubt_cause */
	ATLAS_DAMAGED,
	ATLAS_UNWRITTEN,
	ATLAS_OVERWRITTEN,
	ATLAS_GUEST,
	ATLAS_NOT_SAMPLED,
	ATLAS_UNNAMED_JIT,
	ATLAS_UNLISTED_JIT,
	ATLAS_UNNAMED_KERNEL,
};

void atlas_init(struct atlas *atlas);
void atlas_deinit(struct atlas *atlas);

const char *atlas_intern(struct atlas *atlas, const char *text);

/* Each returns a new id. */
u32 atlas_add_in_binary(struct atlas *atlas, struct atlas_module *module, u64 addr);
u32 atlas_add_named(struct atlas *atlas, enum location_kind kind, const char *module,
		    const char *function, u64 addr);
u32 atlas_add_in_kernel(struct atlas *atlas, const char *module,
			const struct record_kernel_symbol *symbol, u64 addr);
/* In a module, but in no known function. */
u32 atlas_add_in_kernel_module(struct atlas *atlas, const char *module, u64 addr);

const struct location *atlas_location(struct atlas *atlas, u32 id, enum location_detail detail);
const struct location *atlas_function(struct atlas *atlas, u32 id);
bool atlas_has_source(const struct atlas *atlas, u32 id);
