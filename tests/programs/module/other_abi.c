// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded, it makes the module look like one of ABI version 99. */
#include <sys/syscall.h>
#include <unistd.h>

#include <blip/abi.h>

int ioctl(int fd, unsigned long command, void *argument);

int ioctl(int fd, unsigned long command, void *argument)
{
	int result = syscall(SYS_ioctl, fd, command, argument);

	if (command == BLIP_IOC_INFO)
		((struct blip_info *)argument)->abi_version = 99;
	return result;
}
