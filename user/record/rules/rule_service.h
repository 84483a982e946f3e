/* SPDX-License-Identifier: GPL-2.0-only */
/* Gets the unwind rules of mapped files for a recording, without reading a file on a worker. */
#pragma once

#include "base/notice.h"
#include "capture/types/record.h"

/* One for a recording. Its functions are for the recording's thread. */
struct rule_service;

/* Before any worker starts. @vdso and @notices must outlive it. */
struct rule_service *rule_service_new(const struct record_image *vdso,
				      const struct notices *notices);
/* After its clients. Saves what it has learnt for later recordings. */
void rule_service_free(struct rule_service *service);

/* Comes before any question about that file. @fd is as in a plugin's file_mapped(). */
void rule_service_file_mapped(struct rule_service *service, const struct record_mapping *mapping,
			      int fd);
/* At each tick of the recording. */
void rule_service_tick(struct rule_service *service, u64 now_ns);
