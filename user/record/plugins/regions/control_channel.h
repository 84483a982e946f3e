/* SPDX-License-Identifier: GPL-2.0-only */
/* Carries the requests of `blip control` to a recording, and its replies. */
#pragma once

#include "base/types.h"

/*
 * The socket is named after the capture's inode. A request is one packet: a verb's name, and for a
 * mark a space and the mark's name. The reply, once the request has taken effect, is "ok" and the
 * number of processes that keep themselves paused. After a stop, the recording hangs up when the
 * capture is whole.
 */
enum control_verb {
	CONTROL_PAUSE,
	CONTROL_RESUME,
	CONTROL_MARK,
	CONTROL_STOP,
};

#define CONTROL_MAX_MARK_LENGTH 255

/* By enum control_verb, NULL-terminated. */
extern const char *const control_verbs[];

struct stat;
char *control_channel_name(const struct stat *capture);

/* False if the @size bytes of @text, which a NUL follows, are no request. */
bool control_request_parse(const char *text, size_t size, enum control_verb *verb,
			   const char **mark);
void control_reply(int connection, u32 paused_processes);

/* Sends a request to the recording that writes @capture, and waits until it has taken effect. */
bool control_send(const char *capture, enum control_verb verb, const char *mark,
		  u32 *paused_processes, GError **error);
