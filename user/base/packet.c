// SPDX-License-Identifier: GPL-2.0-only
#include "base/packet.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shortage.h"

union one_descriptor {
	struct cmsghdr header;
	u8 bytes[CMSG_SPACE(sizeof(int))];
};

bool packet_send(int socket, const void *bytes, size_t size, int fd)
{
	union one_descriptor control = { .bytes = {} };
	struct msghdr message = { .msg_iov = &(struct iovec){ (void *)bytes, size },
				  .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

ssize_t packet_receive(int socket, void *bytes, size_t size, int *fd)
{
	union one_descriptor control;
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = fd ? &control : NULL,
				  .msg_controllen = fd ? CMSG_LEN(sizeof(*fd)) : 0 };
	ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));

	if (!fd)
		return received;
	*fd = -1;
	if (received < 0)
		return received;
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	/* The kernel drops a descriptor for which there is no room. A trial notes that shortage. */
	else if (message.msg_flags & MSG_CTRUNC)
		fd_close(&(int){ fd_checked(fcntl(socket, F_DUPFD_CLOEXEC, 0)) });
	return received;
}
