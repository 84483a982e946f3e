// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/cpu_watch.h"
#include "linux/cpus.h"
#include "linux/proc.h"
#include "linux/rights.h"

#define KERNEL_GROUP 1
#define ONLINE_EVENT "online@/devices/system/cpu/cpu"
/* The time allowed from a new CPU's first task until its uevent has woken blip. */
#define EVENT_DELAY_NS (10 * NS_PER_MS)
/* The boot clock's lead must grow by this to show a suspend: more than any jitter in reading it. */
#define LEAST_SLEEP_NS (500 * NS_PER_MS)
#define COUNT_INTERVAL_NS (5 * NS_PER_S)

/* A suspend sends no uevents, so count them. A failed suspend has stopped the CPUs too. */
static u64 suspends_count(void)
{
	return proc_read_number(0, "/sys/power/suspend_stats/success") +
	       proc_read_number(0, "/sys/power/suspend_stats/fail");
}

void cpu_watch_init(struct cpu_watch *watch, const struct cpu_list *online)
{
	struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };

	*watch = (struct cpu_watch){
		.fd = fd_checked(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
					NETLINK_KOBJECT_UEVENT)),
		.online = *online,
		.suspends = suspends_count(),
		.slept_ns = boot_clock_lead_ns(),
		.checked_ns = monotonic_ns(),
		.counted_ns = monotonic_ns(),
	};
	if (watch->fd >= 0 && bind(watch->fd, (struct sockaddr *)&kernel, sizeof(kernel)))
		fd_close(&watch->fd);
	/* The network of another user namespace gets no such events. */
	watch->hears_all = watch->fd >= 0 && !rights_are_namespaced();
}

void cpu_watch_deinit(struct cpu_watch *watch)
{
	fd_close(&watch->fd);
}

/* Adds to @named the CPUs that uevents say came online. Returns whether uevents were lost. */
static bool events_take(const struct cpu_watch *watch, struct cpu_list *named)
{
	bool has_lost = false;

	while (watch->fd >= 0) {
		char text[sizeof(ONLINE_EVENT) + 8] = "";
		u64 cpu;

		if (recv(watch->fd, text, sizeof(text) - 1, 0) < 0) {
			if (errno != ENOBUFS)
				break;
			has_lost = true;
		}
		cpu = strtoull(text + strlen(ONLINE_EVENT), NULL, 10);
		if (g_str_has_prefix(text, ONLINE_EVENT) && cpu < CPU_LIMIT)
			cpu_list_add(named, (u32)cpu);
	}
	return has_lost;
}

/*
 * Whether the machine was suspended since the last call. The clocks, which are cheap, show a long
 * suspend. The counts in /sys show a brief or failed one too, and are read only now and then.
 */
static bool has_slept(struct cpu_watch *watch, u64 now_ns)
{
	s64 slept_ns = boot_clock_lead_ns();
	bool has = slept_ns > watch->slept_ns + (s64)LEAST_SLEEP_NS;
	u64 suspends;

	if (!has && now_ns < watch->counted_ns + COUNT_INTERVAL_NS)
		return false;
	suspends = suspends_count();
	has |= suspends > watch->suspends;
	watch->suspends = suspends;
	watch->slept_ns = slept_ns;
	watch->counted_ns = now_ns;
	return has;
}

bool cpu_watch_check(struct cpu_watch *watch, bool was_woken, struct cpu_arrivals *arrivals)
{
	u64 now_ns = monotonic_ns(), since_ns = watch->checked_ns;
	struct cpu_list named = {}, online;
	bool has_lost = events_take(watch, &named);
	bool checks_all = has_slept(watch, now_ns) || has_lost, has_any = false;
	bool has_heard = checks_all || memcmp(&named, &(struct cpu_list){}, sizeof(named)) != 0;

	watch->checked_ns = now_ns;
	if ((!has_heard && watch->hears_all) || !cpus_read_online(&online, NULL) ||
	    (!has_heard && !memcmp(&online, &watch->online, sizeof(online))))
		return false;
	*arrivals = (struct cpu_arrivals){ .since_ns = since_ns };
	if (was_woken && !checks_all)
		arrivals->since_ns = MAX(arrivals->since_ns, now_ns - EVENT_DELAY_NS);
	cpus_for_each(cpu, &online) {
		if (checks_all || cpu_list_has(&named, cpu) || !cpu_list_has(&watch->online, cpu)) {
			/* A CPU is listed before perf accepts it. This read waits until then. */
			proc_read_number(0, "/sys/devices/system/cpu/cpu%u/online", cpu);
			cpu_list_add(&arrivals->cpus, cpu);
			has_any = true;
		}
	}
	watch->online = online;
	return has_any;
}
