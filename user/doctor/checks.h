/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks this machine for what limits blip, and finds the remedies that can still help. */
#pragma once

#include "base/types.h"

struct finding {
	const char *key;
	const char *title;
	char *detail;
	char *remedy; /* NULL if the check found no problem that can be helped */
};

/* A GArray of struct finding. @probes are those of probes_run(). */
GArray *checks_run(const GArray *probes);
