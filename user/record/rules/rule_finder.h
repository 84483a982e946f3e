/* SPDX-License-Identifier: GPL-2.0-only */
/* The rule finder: a process without rights that parses binaries and answers questions on them. */
#pragma once

#include <sys/stat.h>

#include "capture/types/record.h"

#define FINDER_MAX_QUESTIONS 512
#define FINDER_MAX_REPLY_SIZE (64 * KIB)

/*
 * One packet, which ends after its last question. It may come with a descriptor of the file. The
 * reply is a byte, which is 0 if the finder lacks that file. Otherwise the file's stamp follows as
 * a varint, 0 for the vDSO, and then a row and an answer for each of the first questions.
 */
struct finder_request {
	struct file_id id;
	u32 register_set;  /* unless 0, the file is no binary, but bare code for such registers */
	u64 member_offset; /* where the binary starts in that file */
	u64 questions[FINDER_MAX_QUESTIONS];
};

/*
 * Tells apart files of one build ID: strip and patchelf keep it, and some builds fix it. Packages
 * and images keep a file's time, so their copies have one stamp. It is never 0.
 */
u64 file_stamp(const struct stat *status);

/* Gives up the process's rights, and serves @socket until its other end is closed. */
void rule_finder_run(int socket, const struct record_image *vdso);
