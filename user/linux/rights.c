// SPDX-License-Identifier: GPL-2.0-only
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux/proc.h"
#include "linux/rights.h"

/* The kernel gives its first user namespace this fixed number. */
#define FIRST_USER_NAMESPACE_INODE 0xeffffffdU

bool rights_are_namespaced(void)
{
	struct stat status;

	return !stat("/proc/self/ns/user", &status) && status.st_ino != FIRST_USER_NAMESPACE_INODE;
}

bool rights_are_root(void)
{
	return !geteuid();
}

bool rights_have(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, data) &&
	       (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool rights_have_on_host(unsigned int capability)
{
	return !rights_are_namespaced() && rights_have(capability);
}

bool rights_are_privileged(void)
{
	return rights_have_on_host(CAP_PERFMON) || rights_have_on_host(CAP_SYS_ADMIN);
}

const char *rights_sudo(void)
{
	return rights_are_root() ? "" : "sudo ";
}

struct remedy remedy_sudo(void)
{
	return (struct remedy){ "use sudo", !rights_are_root() && !rights_are_namespaced() };
}

struct remedy remedy_perfmon(void)
{
	return (struct remedy){ "give blip CAP_PERFMON (in Docker, --cap-add PERFMON)",
				!rights_are_privileged() && !rights_are_namespaced() };
}

struct remedy remedy_leave_sandbox(void)
{
	return (struct remedy){ "record from outside the container or sandbox",
				rights_are_privileged() || rights_are_namespaced() };
}

char *rights_advise_sampling(int level)
{
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.perf_event_paranoid=%d`",
						 rights_sudo(), level);

	if (rights_are_privileged() || proc_read_setting("perf_event_paranoid", -1) <= level)
		return NULL;
	return remedies_join(REMEDIES(remedy_sudo(), remedy_perfmon(), { lower, true }));
}

/* At 0, kptr_restrict shows addresses to whoever may sample the kernel; at 1, to CAP_SYSLOG. */
char *rights_advise_kernel_names(void)
{
	bool has_right = rights_have_on_host(CAP_SYSLOG);
	bool zero_helps = proc_read_setting("perf_event_paranoid", 2) <= 1;
	s64 restriction = proc_read_setting("kptr_restrict", 0);
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.kptr_restrict=%d`",
						 rights_sudo(), has_right || !zero_helps);
	g_autofree char *rights = remedies_join(REMEDIES(
		remedy_sudo(), { "give blip CAP_SYSLOG", !has_right && !rights_are_namespaced() },
		{ "record from outside the container or sandbox",
		  has_right || rights_are_namespaced() }));

	if (restriction < 2)
		return remedies_join(REMEDIES({ rights, true },
					      { lower, restriction && zero_helps && !has_right }));
	if (has_right || zero_helps)
		return g_steal_pointer(&lower);
	return g_strdup_printf("%s, and then %s", lower, rights);
}
