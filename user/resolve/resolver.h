/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns samples into call stacks of locations, and names those locations. */
#pragma once

#include "base/notice.h"
#include "capture/reader.h"
#include "resolve/location.h"
#include "unwind/stack_end.h"

/*
 * Location ids are dense, start at 0 and mean the same in every capture that one resolver is given.
 * Its memory grows with the number of distinct addresses. For one thread.
 */
struct resolver;

/* The strings are copied; @notices and @imported_captures must outlive the resolver. */
struct resolver_options {
	const char *sysroot;	       /* or NULL */
	const char *const *debug_dirs; /* NULL-terminated, or NULL */
	const struct notices *notices;
	GHashTable *imported_captures; /* struct imported_capture by the path to open; or NULL */
};

struct call_stack {
	const u32 *locations; /* leaf first: kernel frames, then user frames */
	u32 depth;	      /* at least 1 */
	u8 end;		      /* enum stack_end */
	u32 gap;	      /* 0, or for resolver_gap() why frames of its language are missing */
	u32 shared; /* so many locations at the root's end are those of the stack before */
	u64 number; /* counts the resolver's stacks, from 1 */
};

/* Fails if a directory in @options does not exist. */
struct resolver *resolver_new(const struct resolver_options *options, GError **error);
void resolver_free(struct resolver *resolver);

typedef struct resolver Resolver;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Resolver, resolver_free)

/* Opens a capture or an archive, whose binaries the resolver then uses. The caller closes it. */
struct capture_reader *resolver_open(struct resolver *resolver, const char *path, GError **error);

/* The samples that follow come from @reader, which must stay open for as long as they do. */
void resolver_begin(struct resolver *resolver, const struct capture_reader *reader);

/*
 * After that, lets the threads of @reader unwind its snapshots, which its samples may then lack. It
 * must be closed before the next one begins.
 */
void resolver_unwind_ahead(struct resolver *resolver, struct capture_reader *reader);

/* The location of the sample's own address, without unwinding. */
u32 resolver_leaf(struct resolver *resolver, const struct sample *sample,
		  const struct sample_context *context);
/* The result is valid until the next call. */
struct call_stack resolver_stack(struct resolver *resolver, const struct sample *sample,
				 const struct sample_context *context);

/* For the @gap of a call stack that has one. It is valid until the next capture begins. */
const struct language_gap *resolver_gap(const struct resolver *resolver, u32 gap);

/* The binaries and debug files that have been read so far, as archive_write() takes them. */
GHashTable *resolver_files(const struct resolver *resolver);

/* The binary that a location names, or NULL if @id is NULL or the binary was not found. */
struct binary *resolver_binary(struct resolver *resolver, const char *path,
			       const struct file_id *id);

/* The UID of another user who has chosen a binary's paths, by making it or the capture; or 0. */
u32 resolver_claimant(const struct resolver *resolver, const struct file_id *id);

u32 resolver_location_count(const struct resolver *resolver);

/*
 * Names a location to at least @detail, the first time that it is asked for. The result and its
 * strings live as long as the resolver, also after the readers are closed.
 */
const struct location *resolver_location(struct resolver *resolver, u32 id,
					 enum location_detail detail);
/*
 * The location at which the function that holds @id starts, named to DETAIL_FUNCTION. Without a
 * symbol, the unwind table tells the start; failing that, or outside binaries, it is @id's own.
 */
const struct location *resolver_function(struct resolver *resolver, u32 id);
/* False if DETAIL_SOURCE has nothing to add. Opens debug information. */
bool resolver_has_source(struct resolver *resolver, u32 id);
/* Grows whenever the function of a location that was named gets another display name. */
u32 resolver_name_changes(const struct resolver *resolver);
