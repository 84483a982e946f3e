/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the remedies that a capture keeps by topic, and why metrics are missing, into text. */
#pragma once

#include "capture/types/record.h"

/*
 * What could be changed about a recording. Only the collector knows its options, rights and limits,
 * so the capture keeps an instruction for each topic. These numbers are stored.
 */
enum advice_topic {
	ADVICE_NONE,
	ADVICE_LARGER_RINGS,
	ADVICE_LARGER_MAPPING_RINGS,
	ADVICE_LOWER_RATE,
	ADVICE_SHORTER_STACKS, /* that are stored raw */
	ADVICE_FASTER_OUTPUT,
	ADVICE_KERNEL_RATE_LIMIT,
	ADVICE_MODULE_COST_LIMIT,
	ADVICE_LONGER_STACKS,	   /* than the size that was given or chosen */
	ADVICE_SOURCE_STACK_LIMIT, /* longer than the source takes */
	ADVICE_PAST_ABSENT_PAGES,
	ADVICE_RESIDENT_STACKS,
	ADVICE_FRAME_POINTERS,
	ADVICE_KERNEL,
	ADVICE_KERNEL_NAMES,
	ADVICE_FILE_IDENTITY,
	ADVICE_FEWER_EVENTS,
	ADVICE_PRECISE,
	ADVICE_ONE_PRECISE_EVENT,
	ADVICE_WHOLE_CPUS, /* events of CPUs in place of those of tasks */
	ADVICE_WAKEUPS,
	ADVICE_SWITCH_STACKS,  /* in place of those from /proc */
	ADVICE_SHORTER_COPIES, /* of stacks that are unwound; the capture does not shrink */
	ADVICE_OTHER_STACKS,   /* than the one that a thread is on: a goroutine's */
	ADVICE_TOPIC_COUNT,
};

/* A list of alternatives, which ends with ADVICE_NONE. */
#define TOPICS(...) ((const enum advice_topic[]){ __VA_ARGS__, ADVICE_NONE })
/* For such a list: what eases a ring, whether its stacks are stored or unwound. */
#define ADVICE_LESS_STACK ADVICE_SHORTER_STACKS, ADVICE_SHORTER_COPIES

/* Joins the texts for @topics with ", or "; NULL if none helps. @advice: struct record_advice. */
char *advice_join(const GArray *advice, const enum advice_topic *topics);
/* advice_join() with the topics that help against one cause of missing samples. */
char *advice_for_loss(const GArray *advice, enum loss_cause cause);
/* "CPI, IPC: OBSTACLE", once for each obstacle in an array of struct record_metric. */
GStrv metric_obstacles_describe(const GArray *metrics);
