/* SPDX-License-Identifier: GPL-2.0-only */
/* Names a parallel region after the function and the line that the programmer wrote it in. */
#pragma once

#include "resolve/resolver.h"

struct region_name {
	const char *function; /* that holds it */
	const char *outlined; /* the function that was made from it, or NULL */
	const char *module;   /* NULL in the one row for regions that cannot be told apart */
	const char *file;     /* or NULL */
	u32 line;
};

/*
 * @site is the call that starts it and @body the function that was made from it, as a sighting has
 * them. One may be 0. The strings live as long as @resolver and @texts.
 */
void region_name_find(struct region_name *region, struct resolver *resolver, u32 site, u32 body,
		      GStringChunk *texts);
