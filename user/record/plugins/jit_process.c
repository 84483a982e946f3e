// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>

#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/jit_process.h"

/* Start times and file times are both rounded down to a clock tick. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

static void symbol_submit(void *context, struct record_jit_symbol *symbol)
{
	const struct jit_process *jit = context;

	if (!symbol->name[0] || symbol->addr + symbol->size <= symbol->addr)
		return;
	symbol->pid = jit->pid;
	symbol->start_ns = jit->start_ns;
	symbol->exec_count = jit->exec_count;
	recording_submit(jit->recording,
			 &(struct record){ RECORD_JIT_SYMBOL, .jit_symbol = *symbol });
}

/* For a process that has exited, what was known stays. */
static void credentials_read(struct jit_process *jit)
{
	jit->inner_pid = proc_read_status(jit->pid, "NSpid", jit->inner_pid);
	jit->uid = proc_read_status(jit->pid, "Uid", jit->uid);
}

static int private_tmp_open(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/root/tmp", pid);
	auto_close int fd = fd_checked(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	struct stat theirs, ours;

	if (fd < 0 || (!fstat(fd, &theirs) && !stat("/tmp", &ours) &&
		       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
		return -1;
	return g_steal_fd(&fd);
}

struct jit_process *jit_process_new(struct recording *recording, const struct process *process)
{
	struct jit_process *jit = g_new(struct jit_process, 1);
	u64 birth_ns = process->exec_count ? process->since_ns : process->start_ns;

	birth_ns -= MIN(birth_ns, CLOCK_SLACK_NS);
	*jit = (struct jit_process){
		.recording = recording,
		.pid = process->pid,
		.start_ns = process->start_ns,
		.exec_count = process->exec_count,
		.birth_ns = birth_ns,
		.inner_pid = process->pid,
		.uid = recording_command_user(recording)->uid,
		.tmp_fd = private_tmp_open(process->pid),
		.map = { -1, birth_ns, symbol_submit, jit },
		.dump = { -1, birth_ns, symbol_submit, jit, .birth_ns = birth_ns },
	};
	credentials_read(jit);
	return jit;
}

void jit_process_free(struct jit_process *jit)
{
	jit_log_close(&jit->map);
	jit_log_close(&jit->dump);
	fd_close(&jit->tmp_fd);
	g_free(jit);
}

/* Anyone can put a file with the right name in /tmp, or a link to one that only root may read. */
static bool is_trustworthy(const struct jit_process *jit, const struct stat *status)
{
	return S_ISREG(status->st_mode) && status->st_nlink <= 1 &&
	       (status->st_uid == jit->uid || !status->st_uid);
}

static int log_open(struct jit_process *jit, int dir_fd, const char *path)
{
	auto_close int fd = -1;
	struct stat status;

	if (fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW) ||
	    file_time_ns(status.st_mtim) < jit->birth_ns)
		return -1;
	credentials_read(jit);
	if (is_trustworthy(jit, &status))
		fd = fd_checked(openat(dir_fd, path,
				       O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	if (fd >= 0 && !fstat(fd, &status) && is_trustworthy(jit, &status))
		return g_steal_fd(&fd);
	if (!jit->was_refused)
		recording_warn(
			jit->recording,
			"JIT code of process %u has no names: %s is not a readable, plain file of that process's user",
			jit->pid, path);
	jit->was_refused = true;
	return -1;
}

void jit_process_seek_map(struct jit_process *jit)
{
	g_autofree char *path = NULL;

	if (jit->map.fd >= 0)
		return;
	path = g_strdup_printf("%sperf-%u.map", jit->tmp_fd < 0 ? "/tmp/" : "", jit->inner_pid);
	jit->map.fd = log_open(jit, jit->tmp_fd, path);
}

/* A JIT announces its dump by mapping it. */
void jit_process_seek_dump(struct jit_process *jit, const char *path)
{
	g_autofree char *name = NULL, *inner_path = NULL;

	if (jit->dump.fd >= 0 || !g_str_has_suffix(path, ".dump"))
		return;
	name = g_strdup_printf("/jit-%u.dump", jit->inner_pid);
	if (!g_str_has_suffix(path, name))
		return;
	inner_path = g_strdup_printf("/proc/%u/root%s", jit->pid, path);
	jit->dump.fd = log_open(jit, AT_FDCWD, access(inner_path, F_OK) ? path : inner_path);
}
