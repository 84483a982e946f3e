/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The rules that all workers share, for the files of one finder, and the thread that gets those
 * that they lack: from earlier recordings, or else from the finder. The files take turns.
 */
#pragma once

#include "base/account.h"
#include "base/notice.h"
#include "record/rules/finder_spawner.h"
#include "record/rules/rule_answer.h"

struct rule_lane;
struct lane_file;

/* One who asks. */
struct lane_waiter {
	_Atomic bool has_news;
	_Atomic bool is_eager;		   /* it wants @fd written after that */
	int fd;				   /* an eventfd */
	bool is_listed[FINDER_KIND_COUNT]; /* each is its lane's */
};

/* The arguments must outlive it. */
struct rule_lane *rule_lane_new(struct finder_spawner *spawner, enum finder_kind kind,
				const struct account *owner, const struct notices *notices);
bool rule_lane_start(struct rule_lane *lane);
/* Once nobody asks: has the thread save what was learnt. */
void rule_lane_stop(struct rule_lane *lane);
void rule_lane_free(struct rule_lane *lane);

/* The rest is for any thread, and never waits for a file or a finder. */

/* The file of @mapping, which is noted as a way to it. Answers live until it is released. */
struct lane_file *rule_lane_file(struct rule_lane *lane, const struct record_mapping *mapping);
/* The same for generated code, which is known by @id and is for such registers. */
struct lane_file *rule_lane_code(struct rule_lane *lane, const struct file_id *id, GBytes *code,
				 enum register_set register_set);
void rule_lane_release(struct rule_lane *lane, struct lane_file *file);
/* With &answer_pending, @waiter gets news some time after the next rule_lane_wake(). */
const struct rule_answer *rule_lane_find(struct rule_lane *lane, struct lane_file *file,
					 u64 question, struct lane_waiter *waiter);
void rule_lane_wake(struct rule_lane *lane);
void rule_lane_unlist(struct rule_lane *lane, struct lane_waiter *waiter);
/* Grows when the lane has dropped its files for their memory, which comes back on release. */
u32 rule_lane_generation(const struct rule_lane *lane);
