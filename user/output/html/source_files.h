/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the source text around the sampled lines into the payload. */
#pragma once

#include "output/html/code.h"
#include "resolve/source_files.h"

/* Sets "files". @code has a site for each frame. Without @sources, files have only their names. */
void sources_put(struct payload *payload, const struct code *code, const struct profile *profile,
		 struct sources *sources);
