/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "analyze/sample_reservoir.h"
#include "output/html/code.h"
#include "resolve/locate/sources.h"

/*
 * Sets "files", with the lines around those that @reservoir has. The sites of @code are the frames
 * of
 * @frames. Without @sources, files have only their names.
 */
void sources_put(struct payload *payload, const struct code *code, const struct frames *frames,
		 const struct sample_reservoir *reservoir, struct sources *sources);
