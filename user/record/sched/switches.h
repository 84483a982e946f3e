/* SPDX-License-Identifier: GPL-2.0-only */
/* Records when the target's threads run and wait, as a second source with a worker of its own. */
#pragma once

#include "record/sched/switch_reader.h"
#include "record/source/source.h"

/* Takes @reader over. One worker reads all its rings, because a wait may end on any CPU. */
struct source *switches_open(struct switch_reader *reader, const struct source_request *request);
const struct record_switches *switches_fact(const struct source *source);
