/* SPDX-License-Identifier: GPL-2.0-only */
/* Listens on an abstract Unix socket, and takes one packet from each connection. */
#pragma once

#include <sys/socket.h>

#include "record/loop.h"

/*
 * Such a socket leaves no file behind and is found the same way under sudo. Anyone can connect to
 * it, so the peer's credentials decide, before a byte is read.
 */
struct listener;

#define PACKET_MAX_SIZE 1024

struct packet {
	struct ucred peer;
	int connection; /* for a reply; take it with g_steal_fd() to keep it open */
	int fd;		/* a passed descriptor, or -1; g_steal_fd() keeps it too */
	size_t size;	/* 0 if the peer just hung up, or sent too much */
	char text[PACKET_MAX_SIZE + 1];
};

struct listener_ops {
	bool (*admits)(void *context, const struct ucred *peer);
	void (*receive)(void *context, struct packet *packet);
};

struct listener *listener_open(struct loop *loop, const char *name, const struct listener_ops *ops,
			       void *context, GError **error);
void listener_close(struct listener *listener);
/* Handles whatever has arrived, without waiting for the event loop. */
void listener_poll(struct listener *listener);

/* The other end: a blocking socket, or -1 with errno set. */
int listener_connect(const char *name, struct ucred *peer);
