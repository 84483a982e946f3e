// SPDX-License-Identifier: GPL-2.0-only
/* Finds out what the user has done already, so that no message advises it again. */
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "linux/environment.h"
#include "linux/proc.h"

/* The kernel gives its first user namespace this fixed number. */
#define FIRST_USER_NAMESPACE_INODE 0xeffffffdU

#define SKIP_OPTION "initcall_blacklist"
#define PMU_DRIVER_INIT "armv8_pmu_driver_init"
#define PMU_ACPI_INIT "arm_pmu_acpi_init"

bool environment_is_in_user_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/user", &status) && status.st_ino != FIRST_USER_NAMESPACE_INODE;
}

bool environment_is_root(void)
{
	return !geteuid();
}

bool environment_has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};

	return !syscall(SYS_capget, &header, data) &&
	       (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool environment_may_lock_memory(void)
{
	return !environment_is_in_user_namespace() && environment_has_capability(CAP_IPC_LOCK);
}

bool environment_may_raise_priority(void)
{
	return !environment_is_in_user_namespace() && environment_has_capability(CAP_SYS_NICE);
}

bool environment_is_privileged(void)
{
	return !environment_is_in_user_namespace() && (environment_has_capability(CAP_PERFMON) ||
						       environment_has_capability(CAP_SYS_ADMIN));
}

bool environment_has_module(void)
{
	return !access("/sys/module/blip", F_OK);
}

bool environment_takes_modules(void)
{
	return !proc_read_setting("modules_disabled", 1);
}

bool environment_is_swapping(void)
{
	struct sysinfo memory;

	return !sysinfo(&memory) && memory.freeswap < memory.totalswap;
}

bool environment_has_boot_option(const char *name, const char *value)
{
	g_autofree char *pattern =
		g_strdup_printf("(^|\\s)%s=\"?([^\\s,]*,)*%s([\\s,\"]|$)", name, value);
	g_autofree char *options = NULL;

	return file_read_whole("/proc/cmdline", &options, NULL) &&
	       g_regex_match_simple(pattern, options, G_REGEX_RAW, 0);
}

const char *environment_sudo(void)
{
	return environment_is_root() ? "" : "sudo ";
}

struct remedy remedy_sudo(void)
{
	return (struct remedy){ "use sudo",
				!environment_is_root() && !environment_is_in_user_namespace() };
}

struct remedy remedy_perfmon(void)
{
	return (struct remedy){ "give blip CAP_PERFMON (in Docker, --cap-add PERFMON)",
				!environment_is_privileged() &&
					!environment_is_in_user_namespace() };
}

struct remedy remedy_leave_sandbox(void)
{
	return (struct remedy){ "record from outside the container or sandbox",
				environment_is_privileged() || environment_is_in_user_namespace() };
}

char *environment_advise_rights(int level)
{
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.perf_event_paranoid=%d`",
						 environment_sudo(), level);

	if (environment_is_privileged() || proc_read_setting("perf_event_paranoid", -1) <= level)
		return NULL;
	return remedies_join(REMEDIES(remedy_sudo(), remedy_perfmon(), { lower, true }));
}

/* At 0, kptr_restrict shows them to whoever may sample the kernel; at 1, to CAP_SYSLOG. */
char *environment_advise_kernel_names(void)
{
	bool has_right =
		!environment_is_in_user_namespace() && environment_has_capability(CAP_SYSLOG);
	bool zero_helps = proc_read_setting("perf_event_paranoid", 2) <= 1;
	s64 restriction = proc_read_setting("kptr_restrict", 0);
	g_autofree char *lower = g_strdup_printf("run `%ssysctl kernel.kptr_restrict=%d`",
						 environment_sudo(), has_right || !zero_helps);
	g_autofree char *rights = remedies_join(REMEDIES(
		remedy_sudo(),
		{ "give blip CAP_SYSLOG", !has_right && !environment_is_in_user_namespace() },
		{ "record from outside the container or sandbox",
		  has_right || environment_is_in_user_namespace() }));

	if (restriction < 2)
		return remedies_join(REMEDIES({ rights, true },
					      { lower, restriction && zero_helps && !has_right }));
	if (has_right || zero_helps)
		return g_steal_pointer(&lower);
	return g_strdup_printf("%s, and then %s", lower, rights);
}

bool environment_lacks_pmu_driver(void)
{
	return environment_has_boot_option(SKIP_OPTION, PMU_DRIVER_INIT);
}

/* With ACPI, Linux 6.1 takes the PMU's interrupt before its driver starts, and without it too. */
static bool acpi_takes_interrupt(void)
{
	struct utsname system;

	uname(&system);
	return !access("/sys/firmware/acpi", F_OK) && strverscmp(system.release, "6.2") < 0 &&
	       !environment_has_boot_option(SKIP_OPTION, PMU_ACPI_INIT);
}

struct remedy remedy_free_pmu(void)
{
	if (environment_lacks_pmu_driver())
		return (struct remedy){ "add " PMU_ACPI_INIT " to the boot option " SKIP_OPTION,
					acpi_takes_interrupt() };
	if (acpi_takes_interrupt())
		return (struct remedy){ "boot with " SKIP_OPTION "=" PMU_DRIVER_INIT
					"," PMU_ACPI_INIT,
					true };
	return (struct remedy){ "boot with " SKIP_OPTION "=" PMU_DRIVER_INIT, true };
}
