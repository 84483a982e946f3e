// SPDX-License-Identifier: GPL-2.0-only
#include "linux/sandbox.h"

#include <errno.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"

#define NOBODY 65534

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ANSWER(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(action)
#define ALLOW(call) ANSWER(call, SECCOMP_RET_ALLOW)

/* The limit counts what the process has already. */
static void memory_limit(u64 more)
{
	g_autofree char *text = NULL;
	g_auto(GStrv) pages = NULL;
	struct rlimit limit;

	if (file_read_whole("/proc/self/statm", &text, NULL))
		pages = g_strsplit(text, " ", 0);
	if (pages && g_strv_length(pages) > 5)
		more += g_ascii_strtoull(pages[5], NULL, 10) * (u64)getpagesize();
	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, more);
	setrlimit(RLIMIT_DATA, &limit);
}

/* Root of a user namespace may have no other ID to take. */
static bool user_change(void)
{
	if (geteuid())
		return true;
	setgroups(0, NULL);
	/* Whatever fs.suid_dumpable says, that user's other processes must not trace this one. */
	return !setresgid(NOBODY, NOBODY, NOBODY) && !setresuid(NOBODY, NOBODY, NOBODY) &&
	       !prctl(PR_SET_DUMPABLE, 0);
}

static bool capabilities_drop(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capset, &header, none);
}

static bool calls_limit(void)
{
	struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD(nr),
		ALLOW(recvmsg),
		ALLOW(sendmsg),
		ALLOW(fstat),
		ALLOW(close),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(mremap),
		ALLOW(mprotect),
		ALLOW(madvise),
		ALLOW(brk),
		ALLOW(clock_gettime),
		ALLOW(sysinfo), /* by which qsort() decides whether to keep the order of ties */
		ALLOW(restart_syscall),
		ALLOW(exit_group),
		/* There is no other thread to wake, and glibc aborts on an error. */
		ANSWER(futex, SECCOMP_RET_ERRNO | 0),
		RETURN(SECCOMP_RET_ERRNO | ENOSYS),
	};

	return !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ G_N_ELEMENTS(filter), filter });
}

bool sandbox_enter(u64 memory_size)
{
	pid_t parent = getppid();
	bool is_unprivileged;

	memory_limit(memory_size);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	is_unprivileged = user_change();
	/* A change of user would clear the signal, so it comes after that. */
	if (!capabilities_drop() || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		return false;
	return calls_limit() || is_unprivileged;
}

bool sandbox_fstat(int fd, struct stat *status)
{
	return !syscall(SYS_fstat, fd, status);
}
