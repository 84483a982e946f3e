/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs one recording, from the checks of its settings to the closed capture. */
#pragma once

#include "base/notice.h"
#include "record/settings.h"

struct record_result {
	enum end_reason end; /* END_NONE until the capture is closed */
	bool paused;
	u64 duration_ns;
	u64 samples;
	u64 lost;
	enum loss_cause loss_cause; /* of most lost samples; valid only in closed() */
	const GArray *advice;	    /* of struct record_advice; valid only in closed() */
	u64 size;		    /* of the capture, in bytes */
	char *moved_path; /* for closed(): where somebody has moved the capture, or NULL */
	u64 runs;	  /* of the command */
	bool is_closed;	  /* the capture is closed, and closed() has been called */
	bool command_is_running;
	int exit_status; /* the command's as a shell gives it, or 0 */
};

/* Any member may be NULL. */
struct record_observer {
	const struct notices *notices;
	/* A few times a second. */
	void (*progress)(void *context, const struct record_result *so_far);
	/*
	 * The capture is finished. A command that is still running is waited for afterwards.
	 * @failure is NULL, or what recording_run() will return then.
	 */
	void (*closed)(void *context, const struct record_result *result, const GError *failure);
	void *context;
};

/*
 * Makes one capture. Meanwhile SIGINT, SIGTERM and SIGHUP finish it instead of ending the process,
 * provided that the caller's other threads block them. If it fails before sampling has begun, no
 * file has changed.
 */
bool recording_run(const struct record_settings *settings, const struct record_observer *observer,
		   struct record_result *result, GError **error);
