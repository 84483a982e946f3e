// SPDX-License-Identifier: GPL-2.0-only
/* same_pid (PROGRAM ARGUMENT)...: runs each under the PID of the first. Exits 77 if it may not. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	pid_t pid = 0;

	for (char **next = argv + 1; *next; next += 2) {
		struct clone_args args = {
			.exit_signal = SIGCHLD,
			.set_tid = pid ? (uintptr_t)&pid : 0,
			.set_tid_size = !!pid,
		};

		pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
		if (pid < 0)
			return 77;
		if (!pid)
			return execl(next[0], next[0], next[1], NULL);
		wait(NULL);
	}
	return 0;
}
