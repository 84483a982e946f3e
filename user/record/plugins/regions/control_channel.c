// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "record/plugins/regions/control_channel.h"
#include "record/plugins/regions/packet_listener.h"

#define REPLY_PREFIX "ok "
/* Retry for a second: a script may start a recording and control it on its very next line. */
#define CONNECT_ATTEMPTS 100
#define CONNECT_INTERVAL_US 10000
#define REPLY_TIMEOUT_S 60

const char *const control_verbs[] = { "pause", "resume", "mark", "stop", NULL };

char *control_channel_name(const struct stat *capture)
{
	return g_strdup_printf("blip/control/%ju/%ju", (uintmax_t)capture->st_dev,
			       (uintmax_t)capture->st_ino);
}

bool control_request_parse(const char *text, size_t size, enum control_verb *verb,
			   const char **mark)
{
	if (strlen(text) != size)
		return false;
	if (g_str_has_prefix(text, "mark ")) {
		*verb = CONTROL_MARK;
		*mark = text + strlen("mark ");
		return strlen(*mark) <= CONTROL_MAX_MARK_LENGTH;
	}
	*mark = "";
	for (*verb = 0; control_verbs[*verb]; (*verb)++)
		if (!strcmp(text, control_verbs[*verb]))
			return true;
	return false;
}

void control_reply(int connection, u32 paused_processes)
{
	g_autofree char *reply = g_strdup_printf(REPLY_PREFIX "%u", paused_processes);

	send(connection, reply, strlen(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int channel_try(const char *capture, GError **error)
{
	g_autofree char *name = NULL;
	auto_close int fd = -1;
	struct stat status;
	struct ucred peer;

	if (stat(capture, &status)) {
		fail(error,
		     "cannot find the capture '%s': %s; name the file that 'blip record' is writing",
		     capture, g_strerror(errno));
		return -1;
	}
	name = control_channel_name(&status);
	fd = listener_connect(name, &peer);
	if (fd < 0 || (peer.uid && peer.uid != geteuid() && peer.uid != status.st_uid)) {
		fail(error,
		     "no recording on this machine is writing '%s'; start one with 'blip record'",
		     capture);
		return -1;
	}
	return g_steal_fd(&fd);
}

static int channel_connect(const char *capture, GError **error)
{
	for (int attempt = 1; attempt < CONNECT_ATTEMPTS; attempt++) {
		int fd = channel_try(capture, NULL);

		if (fd >= 0)
			return fd;
		g_usleep(CONNECT_INTERVAL_US);
	}
	return channel_try(capture, error);
}

static bool fail_unanswered(const char *capture, GError **error)
{
	struct stat status;

	if (!stat(capture, &status) && geteuid() && status.st_uid != geteuid())
		return fail(
			error,
			"the recording of '%s' belongs to another user; run this as that user or as root",
			capture);
	return fail(error, "the recording of '%s' ended before it answered", capture);
}

static void hang_up_await(int fd)
{
	char byte;

	while (recv(fd, &byte, 1, 0) < 0 && (errno == EINTR || errno == EAGAIN))
		;
}

bool control_send(const char *capture, enum control_verb verb, const char *mark,
		  u32 *paused_processes, GError **error)
{
	static const struct timeval timeout = { .tv_sec = REPLY_TIMEOUT_S };
	g_autofree char *request = g_strjoin(" ", control_verbs[verb], mark, NULL);
	auto_close int fd = channel_connect(capture, error);
	char reply[32] = {};
	ssize_t size;

	if (fd < 0)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	if (send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		return fail_unanswered(capture, error);
	size = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof(reply) - 1, 0));
	if (size < 0 && errno == EAGAIN)
		return fail(
			error,
			"the recording of '%s' has not answered for %d s; it may be suspended, and will %s when it continues",
			capture, REPLY_TIMEOUT_S, control_verbs[verb]);
	if (!g_str_has_prefix(reply, REPLY_PREFIX))
		return fail_unanswered(capture, error);
	*paused_processes = (u32)strtoul(reply + strlen(REPLY_PREFIX), NULL, 10);
	if (verb == CONTROL_STOP)
		hang_up_await(fd);
	return true;
}
