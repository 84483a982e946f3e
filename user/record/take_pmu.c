// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <blip/abi.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "record/situation.h"
#include "record/take_pmu.h"

#define WATCHDOG_PATH "/proc/sys/kernel/nmi_watchdog"
/* Without "blip" in it, so that it survives a killall. */
#define KEEPER_NAME "watchdog-keeper"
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
	int dismissal_fd; /* an eventfd: the keeper is no longer needed */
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

static void close_all_but(int a, int b, int c)
{
	int last = MAX(a, MAX(b, c));

	for (int fd = 0; fd < last; fd++) {
		if (fd != a && fd != b && fd != c)
			close(fd);
	}
	closefrom(last + 1);
}

/* A pidfd is readable only when the process has closed its files, and with them the device. */
static G_GNUC_NORETURN void keep(const struct loan *loan, int collector_fd)
{
	struct pollfd fds[] = { { loan->dismissal_fd, POLLIN }, { collector_fd, POLLIN } };

	close_all_but(loan->watchdog_fd, loan->dismissal_fd, collector_fd);
	while (poll(fds, G_N_ELEMENTS(fds), -1) <= 0)
		continue;
	if (fds[0].revents)
		_exit(0);
	while (counters_are_taken())
		poll(NULL, 0, BUSY_RETRY_MS);
	_exit(!set_watchdog(loan->watchdog_fd, true));
}

/* Out of reach of what is sent to the collector's group, before the collector goes on. */
static G_GNUC_NORETURN void detach_keeper(const struct loan *loan, int collector_fd)
{
	sigset_t all;
	pid_t pid;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	prctl(PR_SET_NAME, KEEPER_NAME);
	if (setsid() < 0 || chdir("/"))
		_exit(errno);
	pid = fork();
	if (!pid)
		keep(loan, collector_fd);
	_exit(pid < 0 ? errno : 0);
}

/* Starts the process that turns the watchdog on if the collector does not. Returns an errno. */
static int start_keeper(struct loan *loan)
{
	auto_close int collector_fd = fd_checked((int)syscall(SYS_pidfd_open, getpid(), 0));
	int status;
	pid_t pid;

	if (collector_fd < 0)
		return errno;
	loan->dismissal_fd = fd_checked(eventfd(0, EFD_CLOEXEC));
	if (loan->dismissal_fd < 0)
		return errno;
	pid = process_fork();
	if (!pid)
		detach_keeper(loan, collector_fd);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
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
	int failure;

	loan->watchdog_fd = fd_checked(open(WATCHDOG_PATH, O_WRONLY | O_CLOEXEC));
	if (loan->watchdog_fd < 0)
		return fail_unwritable(errno, error);
	failure = start_keeper(loan);
	if (failure)
		return fail_errno(
			error, failure,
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
		fd_close(&loan->dismissal_fd);
	}
	if (loan->is_off && !set_watchdog(loan->watchdog_fd, true))
		notice(notices, "cannot turn the NMI watchdog back on: %s; write 1 to %s",
		       g_strerror(errno), WATCHDOG_PATH);
	loan->is_off = false;
	if (loan->dismissal_fd >= 0)
		eventfd_write(loan->dismissal_fd, 1);
	fd_close(&loan->dismissal_fd);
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
	*loan = (struct loan){ .recording = recording, .watchdog_fd = -1, .dismissal_fd = -1 };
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

const struct part_ops take_pmu_part = {
	.open = take_pmu_open,
	.start = take_pmu_start,
	.close = take_pmu_close,
};
