// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <string.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/file.h"
#include "base/packet.h"
#include "base/shortage.h"
#include "record/plugins/regions/packet_listener.h"

/* Past this many connections that have sent nothing yet, the oldest is dropped. */
#define MAX_WAITING 256
#define CONNECT_WAIT_US 10000

struct listener {
	struct loop *loop;
	const struct listener_ops *ops;
	void *context;
	int fd;
	GQueue waiting; /* of struct connection */
};

struct connection {
	struct listener *listener;
	struct ucred peer;
	int fd;
};

static socklen_t address_fill(struct sockaddr_un *address, const char *name)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	g_strlcpy(address->sun_path + 1, name, sizeof(address->sun_path) - 1);
	return offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address->sun_path + 1);
}

static bool peer_get(int fd, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size);
}

/* False if nothing has come yet. The room for the NUL tells a packet that is too long. */
static bool packet_read(int fd, struct packet *packet)
{
	ssize_t size = packet_receive(fd, packet->text, sizeof(packet->text), &packet->fd);

	if (size < 0 && errno == EAGAIN)
		return false;
	packet->connection = fd;
	packet->size = size < 0 || size > PACKET_MAX_SIZE ? 0 : (size_t)size;
	packet->text[packet->size] = '\0';
	return true;
}

static void packet_deliver(const struct listener *listener, struct packet *packet)
{
	listener->ops->receive(listener->context, packet);
	fd_close(&packet->fd);
	fd_close(&packet->connection);
}

/* Frees @connection, and returns its descriptor, still open. */
static int connection_forget(struct connection *connection)
{
	int fd = connection->fd;

	loop_unwatch(connection->listener->loop, fd);
	g_queue_remove(&connection->listener->waiting, connection);
	g_free(connection);
	return fd;
}

static void connection_ready(void *context)
{
	struct connection *connection = context;
	const struct listener *listener = connection->listener;
	struct packet packet = { .peer = connection->peer };

	if (packet_read(connection->fd, &packet)) {
		connection_forget(connection);
		packet_deliver(listener, &packet);
	}
}

static void connection_wait(struct listener *listener, int fd, const struct ucred *peer)
{
	struct connection *connection = g_new(struct connection, 1);

	*connection = (struct connection){ listener, *peer, fd };
	if (listener->waiting.length == MAX_WAITING)
		close(connection_forget(g_queue_peek_head(&listener->waiting)));
	g_queue_push_tail(&listener->waiting, connection);
	loop_watch(listener->loop, fd, connection_ready, connection);
}

/* The bound lets the event loop go on under a flood. */
static void connections_accept(void *context)
{
	struct listener *listener = context;

	for (int i = 0; i < SOMAXCONN; i++) {
		int fd =
			fd_checked(accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
		struct packet packet;

		if (fd < 0)
			return;
		if (!peer_get(fd, &packet.peer) ||
		    !listener->ops->admits(listener->context, &packet.peer))
			close(fd);
		else if (packet_read(fd, &packet))
			packet_deliver(listener, &packet);
		else
			connection_wait(listener, fd, &packet.peer);
	}
}

void listener_poll(struct listener *listener)
{
	for (GList *link = listener->waiting.head, *next; link; link = next) {
		next = link->next;
		connection_ready(link->data);
	}
	connections_accept(listener);
}

struct listener *listener_open(struct loop *loop, const char *name, const struct listener_ops *ops,
			       void *context, GError **error)
{
	auto_close int fd =
		fd_checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	struct sockaddr_un address;
	socklen_t size = address_fill(&address, name);
	struct listener *listener;

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)) {
		fail_errno(error, errno, "cannot listen on the socket @%s", name);
		return NULL;
	}
	listener = g_new(struct listener, 1);
	*listener = (struct listener){ loop, ops, context, g_steal_fd(&fd), G_QUEUE_INIT };
	loop_watch(loop, listener->fd, connections_accept, listener);
	return listener;
}

void listener_close(struct listener *listener)
{
	while (listener->waiting.length)
		close(connection_forget(g_queue_peek_head(&listener->waiting)));
	loop_unwatch(listener->loop, listener->fd);
	close(listener->fd);
	g_free(listener);
}

int listener_connect(const char *name, struct ucred *peer)
{
	/* The wait is bounded, since anyone can take a name and then accept nothing. */
	static const struct timeval patience = { .tv_usec = CONNECT_WAIT_US };
	auto_close int fd = fd_checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
	struct sockaddr_un address;
	socklen_t size = address_fill(&address, name);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) ||
	    connect(fd, (struct sockaddr *)&address, size) || !peer_get(fd, peer))
		return -1;
	return g_steal_fd(&fd);
}
