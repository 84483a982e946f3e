// SPDX-License-Identifier: GPL-2.0-only
/* kvm_guest MILLISECONDS: makes a KVM guest, says "ready", and lets it spin. */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define MEMORY_SIZE 0x10000
#define RESET_SEGMENT 0xffff0000
#define RESET_OFFSET 0xfff0

static int check(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void finish(int number)
{
	_exit(0);
}

int main(int argc, char **argv)
{
	static const uint8_t jump_to_itself[] = { 0xeb, 0xfe };
	long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
	struct itimerval span = { .it_value = { ms / 1000, ms % 1000 * 1000 } };
	uint8_t *memory =
		mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region region = {
		.guest_phys_addr = RESET_SEGMENT,
		.memory_size = MEMORY_SIZE,
		.userspace_addr = (uintptr_t)memory,
	};
	int kvm = check(open("/dev/kvm", O_RDWR), "/dev/kvm");
	int vm = check(ioctl(kvm, KVM_CREATE_VM, 0), "the machine");
	int cpu;

	memcpy(memory + RESET_OFFSET, jump_to_itself, sizeof(jump_to_itself));
	check(ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region), "the memory");
	check(ioctl(vm, KVM_CREATE_IRQCHIP, 0), "the interrupt controller");
	cpu = check(ioctl(vm, KVM_CREATE_VCPU, 0), "the CPU");
	puts("ready");
	fflush(stdout);
	signal(SIGALRM, finish);
	setitimer(ITIMER_REAL, &span, NULL);
	check(ioctl(cpu, KVM_RUN, 0), "the run");
	errx(1, "the guest has stopped");
}
