// SPDX-License-Identifier: GPL-2.0-only
#include "base/clock.h"
#include "base/file.h"
#include "runtime/jit_log.h"

#define STEP_SIZE MIB
#define FILE_SIZE_LIMIT (16 * GIB)

u64 file_time_ns(struct timespec time)
{
	u64 boot_unix_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();

	return MAX(timespec_ns(time), boot_unix_ns) - boot_unix_ns;
}

char *jit_log_name(const struct jit_format *format, u32 pid)
{
	return g_strdup_printf("%s%u%s", format->name_prefix, pid, format->name_suffix);
}

void jit_log_close(struct jit_log *log)
{
	fd_close(&log->fd);
	table_deinit(&log->loads);
	table_deinit(&log->lines);
}

/* A file's time comes from a clock that ticks with the scheduler, and lags by a tick or two. */
static void growth_date(struct jit_growth *growth, const struct stat *status, u64 checked_ns)
{
	u64 written_ns = file_time_ns(status->st_mtim), now_ns = monotonic_ns();
	struct timespec tick;

	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	growth->earliest_ns = MIN(checked_ns, now_ns);
	growth->latest_ns = CLAMP(written_ns + 2 * timespec_ns(tick), growth->earliest_ns, now_ns);
	growth->last_earliest_ns = CLAMP(written_ns, growth->earliest_ns, growth->latest_ns);
}

bool jit_log_read(struct jit_log *log)
{
	u64 before_ns = monotonic_ns(), size;
	struct jit_growth growth;
	struct stat status;

	if (log->fd < 0 || log->is_broken || fstat(log->fd, &status))
		return false;
	size = MIN((u64)status.st_size, FILE_SIZE_LIMIT);
	if (size == log->seen_size && timespec_ns(status.st_mtim) == log->seen_unix_ns) {
		log->checked_ns = before_ns;
		return false;
	}
	growth_date(&growth, &status, log->checked_ns);
	growth.size = MIN(size, log->offset + STEP_SIZE);
	growth.is_all = growth.size == size;
	if (growth.is_all) {
		log->checked_ns = before_ns;
		log->seen_size = size;
		log->seen_unix_ns = timespec_ns(status.st_mtim);
	}
	return log->format->read(log, &growth);
}
