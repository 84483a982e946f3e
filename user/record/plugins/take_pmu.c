// SPDX-License-Identifier: GPL-2.0-only
/* For --take-pmu, turns the NMI watchdog off for as long as the recording has the counters. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include <blip/abi.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/perf_attr.h"
#include "record/plugins/plugin.h"
#include "record/plugins/setting_keeper.h"

#define WATCHDOG_PATH "/proc/sys/kernel/nmi_watchdog"
#define BUSY_RETRY_MS 200

struct watchdog {
	const struct plugin_host *host;
	int fd;
	int keeper;
	bool is_off;
};

static bool watchdog_set(int fd, bool on)
{
	return pwrite(fd, on ? "1\n" : "0\n", 2, 0) == 2;
}

/* A watchdog that is turned on while the counters are taken reads as on, and never runs. */
static bool counters_are_taken(void)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.disabled = true,
	};
	auto_close int fd = perf_open(&attr, 0, -1, 0);

	return fd < 0 && errno == EBUSY;
}

/* In the keeper. */
static void turn_on_when_free(void *context)
{
	const struct watchdog *watchdog = context;

	while (counters_are_taken())
		poll(NULL, 0, BUSY_RETRY_MS);
	watchdog_set(watchdog->fd, true);
}

static bool fail_unwritable(int errnum, GError **error)
{
	struct remedy sudo = remedy_sudo();

	return fail_advising(error,
			     REMEDIES(sudo, { "record from outside the container", !sudo.can_help },
				      { "use --source shared in place of --take-pmu", true }),
			     "--take-pmu cannot turn the NMI watchdog off: %s: %s", WATCHDOG_PATH,
			     g_strerror(errnum));
}

static bool turn_off(struct watchdog *watchdog, GError **error)
{
	watchdog->fd = fd_checked(open(WATCHDOG_PATH, O_WRONLY | O_CLOEXEC));
	if (watchdog->fd < 0)
		return fail_unwritable(errno, error);
	watchdog->keeper = keeper_start(&(struct keeper_job){
		"watchdog-keeper", { watchdog->fd, -1 }, turn_on_when_free, watchdog });
	if (watchdog->keeper < 0)
		return fail_errno(
			error, errno,
			"--take-pmu cannot start the process that guards the NMI watchdog");
	watchdog->is_off = watchdog_set(watchdog->fd, false);
	return watchdog->is_off || fail_errno(error, errno, "cannot write to %s", WATCHDOG_PATH);
}

static void turn_on(struct watchdog *watchdog)
{
	const struct notices *notices = watchdog->host->notices;

	if (watchdog->is_off && counters_are_taken()) {
		notice(notices, "another recording has the PMU; the NMI watchdog returns after it");
		watchdog->is_off = false;
		fd_close(&watchdog->keeper);
	}
	if (watchdog->is_off && !watchdog_set(watchdog->fd, true))
		notice(notices, "cannot turn the NMI watchdog back on: %s; write 1 to %s",
		       g_strerror(errno), WATCHDOG_PATH);
	watchdog->is_off = false;
	keeper_dismiss(&watchdog->keeper);
	fd_close(&watchdog->fd);
}

static void take_pmu_close(void *state)
{
	turn_on(state);
	g_free(state);
}

/* Whether the watchdog is in the way. If something else is, the source pmu's refusal says what. */
static bool would_help(void)
{
	/* On arm64 the kernel's driver keeps the PMU whether it is used or not. */
	return ELF_MACHINE == EM_X86_64 && proc_read_number(0, WATCHDOG_PATH) == 1 &&
	       !faccessat(AT_FDCWD, BLIP_DEVICE, R_OK | W_OK, AT_EACCESS);
}

static bool take_pmu_open(const struct plugin_host *host, void **state, GError **error)
{
	const struct record_settings *settings = host->settings;
	struct watchdog *watchdog;

	if (!settings->take_pmu)
		return true;
	if (settings->source && !g_str_equal(settings->source, "pmu"))
		return fail_usage(error, "--take-pmu is of no use to --source %s; leave one out",
				  settings->source);
	if (!would_help())
		return true;

	*state = watchdog = g_new(struct watchdog, 1);
	*watchdog = (struct watchdog){ .host = host, .fd = -1, .keeper = -1 };
	return turn_off(watchdog, error);
}

static bool take_pmu_start(void *state, GError **error)
{
	struct watchdog *watchdog = state;

	if (g_str_equal(watchdog->host->sampler->source->ops->name, "pmu"))
		notice(watchdog->host->notices, "the NMI watchdog is off until the recording ends");
	else
		turn_on(watchdog);
	return true;
}

const struct recorder_plugin take_pmu_plugin = {
	.open = take_pmu_open,
	.start = take_pmu_start,
	.close = take_pmu_close,
};
