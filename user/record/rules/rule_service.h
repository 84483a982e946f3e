/* SPDX-License-Identifier: GPL-2.0-only */
/* Gets the unwind rules of mapped files for a recording, without reading a file on a worker. */
#pragma once

#include "record/rules/rule_lane.h"

/* One for a recording. Its functions are for the recording's thread. */
struct rule_service {
	struct account owner; /* of the saved rules */
	struct finder_spawner spawner;
	struct rule_lane *lanes[FINDER_KIND_COUNT];
};

/* Before the process has a second thread. @notices must outlive it. */
struct rule_service *rule_service_new(const struct record_image *vdso,
				      const struct notices *notices);
/* Starts its threads. False after a shortage. */
bool rule_service_start(struct rule_service *service);
/* After its clients. Saves what it has learnt for later recordings. */
void rule_service_free(struct rule_service *service);
