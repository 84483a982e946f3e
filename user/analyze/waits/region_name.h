/* SPDX-License-Identifier: GPL-2.0-only */
/* Names a parallel region after the function and the line that the programmer wrote it in. */
#pragma once

#include "analyze/waits/parallel_regions.h"

/*
 * @site is the call that starts it and @body the function that was made from it, as a sighting has
 * them. One may be 0. The strings live as long as @resolver and @texts.
 */
void region_name(struct parallel_region *region, struct resolver *resolver, u32 site, u32 body,
		 GStringChunk *texts);
