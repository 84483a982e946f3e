// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/finder_link.h"

#include <poll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/packet.h"
#include "capture/types/elf_member.h"
#include "linux/file_identity.h"

#define CHECK_INTERVAL_MS 250
/* For a finder that takes no CPU time, as on a file system that does not answer. */
#define MAX_WAIT_NS (60 * NS_PER_S)

void finder_link_init(struct finder_link *link, struct finder_spawner *spawner,
		      enum finder_kind kind)
{
	*link = (struct finder_link){ spawner, kind, .socket = -1,
				      .reply = g_malloc(FINDER_MAX_REPLY_SIZE) };
}

void finder_link_deinit(struct finder_link *link)
{
	fd_close(&link->socket);
	g_free(link->reply);
}

void finder_link_reset(struct finder_link *link)
{
	fd_close(&link->socket);
	finder_kill(link->spawner, link->kind);
}

static bool link_open(struct finder_link *link)
{
	pid_t pid;

	if (link->socket >= 0)
		return true;
	link->charged_ns = 0;
	link->socket = finder_start(link->spawner, link->kind, &pid);
	return link->socket >= 0 && !clock_getcpuclockid(pid, &link->cpu_clock);
}

static void time_charge(struct finder_link *link, struct finder_job *job)
{
	struct timespec used;

	if (clock_gettime(link->cpu_clock, &used))
		return;
	job->credit_ns -= (s64)(timespec_ns(used) - link->charged_ns);
	link->charged_ns = timespec_ns(used);
}

static bool reply_await(struct finder_link *link, struct finder_job *job)
{
	struct pollfd reply = { link->socket, POLLIN };
	u64 deadline_ns = monotonic_ns() + MAX_WAIT_NS;
	bool is_ready;

	do {
		is_ready = poll(&reply, 1, CHECK_INTERVAL_MS) > 0;
		time_charge(link, job);
		if (!is_ready && monotonic_ns() > deadline_ns)
			job->credit_ns = 0;
	} while (!is_ready && job->credit_ns > 0);
	return is_ready;
}

static enum finder_result exchange(struct finder_link *link, struct finder_job *job, int fd)
{
	size_t request_size = offsetof(struct finder_request, questions) + job->count * sizeof(u64);
	ssize_t size = 0;

	if (link_open(link) && packet_send(link->socket, &job->request, request_size, fd) &&
	    reply_await(link, job))
		size = packet_receive(link->socket, link->reply, FINDER_MAX_REPLY_SIZE, NULL);
	if (size <= 0)
		return FINDER_FAILED;
	job->answers = cursor_over(link->reply, (size_t)size);
	if (!cursor_u8(&job->answers))
		return FINDER_LACKS_FILE;
	job->stamp = cursor_varint(&job->answers);
	return FINDER_ANSWERED;
}

/* The finder checks the identity. Who could have forged that is checked here. */
static enum finder_result exchange_by(struct finder_link *link, struct finder_job *job,
				      enum route route)
{
	g_autofree char *path = route_path(route, &job->mapping);
	struct stat status;
	auto_close int fd = file_open_regular(path, &status);

	if (fd < 0 || file_claimant(&status) != job->mapping.id.claimant)
		return FINDER_LACKS_FILE;
	return exchange(link, job, fd);
}

static enum finder_result exchange_with_code(struct finder_link *link, struct finder_job *job)
{
	auto_close int fd = memfd_create("code", MFD_CLOEXEC);
	size_t size;
	const void *bytes = g_bytes_get_data(job->code, &size);

	return fd >= 0 && fd_write_whole(fd, bytes, size) ? exchange(link, job, fd) :
							    FINDER_LACKS_FILE;
}

enum finder_result finder_link_ask(struct finder_link *link, struct finder_job *job)
{
	static const enum route routes[] = { ROUTE_PATH, ROUTE_ROOT, ROUTE_EXE, ROUTE_MAP_FILES };
	enum finder_result result;

	job->request.id = job->mapping.id;
	job->request.member_offset = member_offset(job->mapping.path);
	if (job->code)
		return exchange_with_code(link, job);
	result = exchange(link, job, -1);
	for (size_t i = 0; i < G_N_ELEMENTS(routes) && result == FINDER_LACKS_FILE; i++)
		result = exchange_by(link, job, routes[i]);
	return result;
}
