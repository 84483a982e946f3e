/* SPDX-License-Identifier: GPL-2.0-only */
/* Sends and receives a packet on a Unix socket, with a descriptor or without. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* @fd may be -1. False with errno set. */
bool packet_send(int socket, const void *bytes, size_t size, int fd);
/* As recv(). Sets @fd to the first descriptor that came along, or -1. With NULL, it takes none. */
ssize_t packet_receive(int socket, void *bytes, size_t size, int *fd);
