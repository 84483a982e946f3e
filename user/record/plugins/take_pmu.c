// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/syscall.h>

#include <blip/abi.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/rights.h"
#include "record/plugins/keeper.h"
#include "record/plugins/take_pmu.h"

#define WATCHDOG_PATH "/proc/sys/kernel/nmi_watchdog"
#define BUSY_RETRY_MS 200

/* On arm64 the kernel's driver keeps the PMU whether it is used or not. */
#ifdef __x86_64__
#define WATCHDOG_IS_THE_OBSTACLE true
#else
#define WATCHDOG_IS_THE_OBSTACLE false
#endif

struct loan {
	struct recording *recording;
	int watchdog_fd;
	int keeper;
	bool is_off;
};

static bool set_watchdog(int fd, bool on)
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
	auto_close int fd = fd_checked(
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));

	return fd < 0 && errno == EBUSY;
}

/* In the keeper. */
static void turn_on_when_free(void *context)
{
	const struct loan *loan = context;

	while (counters_are_taken())
		poll(NULL, 0, BUSY_RETRY_MS);
	set_watchdog(loan->watchdog_fd, true);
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

static bool turn_off(struct loan *loan, GError **error)
{
	loan->watchdog_fd = fd_checked(open(WATCHDOG_PATH, O_WRONLY | O_CLOEXEC));
	if (loan->watchdog_fd < 0)
		return fail_unwritable(errno, error);
	loan->keeper = keeper_start(&(struct keeper_job){
		"watchdog-keeper", { loan->watchdog_fd, -1 }, turn_on_when_free, loan });
	if (loan->keeper < 0)
		return fail_errno(
			error, errno,
			"--take-pmu cannot start the process that guards the NMI watchdog");
	loan->is_off = set_watchdog(loan->watchdog_fd, false);
	return loan->is_off || fail_errno(error, errno, "cannot write to %s", WATCHDOG_PATH);
}

static void turn_on(struct loan *loan)
{
	const struct notices *notices = recording_notices(loan->recording);

	if (loan->is_off && counters_are_taken()) {
		notice(notices, "another recording has the PMU; the NMI watchdog returns after it");
		loan->is_off = false;
		fd_close(&loan->keeper);
	}
	if (loan->is_off && !set_watchdog(loan->watchdog_fd, true))
		notice(notices, "cannot turn the NMI watchdog back on: %s; write 1 to %s",
		       g_strerror(errno), WATCHDOG_PATH);
	loan->is_off = false;
	keeper_dismiss(&loan->keeper);
	fd_close(&loan->watchdog_fd);
}

static void take_pmu_close(void *part)
{
	turn_on(part);
	g_free(part);
}

/* Where it would not, the choice of a source explains why that is not pmu. */
static bool would_help(void)
{
	g_autofree char *text = NULL;

	return WATCHDOG_IS_THE_OBSTACLE && file_read_whole(WATCHDOG_PATH, &text, NULL) &&
	       text[0] == '1' && !faccessat(AT_FDCWD, BLIP_DEVICE, R_OK | W_OK, AT_EACCESS);
}

static bool take_pmu_open(struct recording *recording, void **part, GError **error)
{
	const struct record_settings *settings = recording_settings(recording);
	struct loan *loan;

	if (!settings->take_pmu)
		return true;
	if (settings->source && !g_str_equal(settings->source, "pmu"))
		return fail_usage(error, "--take-pmu is of no use to --source %s; leave one out",
				  settings->source);
	if (!would_help())
		return true;

	loan = g_new(struct loan, 1);
	*loan = (struct loan){ .recording = recording, .watchdog_fd = -1, .keeper = -1 };
	if (!turn_off(loan, error)) {
		take_pmu_close(loan);
		return false;
	}
	*part = loan;
	return true;
}

static bool take_pmu_start(void *part, GError **error)
{
	struct loan *loan = part;

	if (g_str_equal(recording_source_name(loan->recording), "pmu"))
		notice(recording_notices(loan->recording),
		       "the NMI watchdog is off until the recording ends");
	else
		turn_on(loan);
	return true;
}

const struct recorder_plugin take_pmu_plugin = {
	.open = take_pmu_open,
	.start = take_pmu_start,
	.close = take_pmu_close,
};
