// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"

#define DELETED_SUFFIX " (deleted)"
#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU
#define PF_EXITING 4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

/* Counted as in proc(5). */
enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_REAPED_USER = 16,
	STAT_REAPED_SYSTEM = 17,
	STAT_START_TIME = 22,
	STAT_CPU = 39,
};

static u64 decimal(const char *text)
{
	return strtoull(text, NULL, 10);
}

G_GNUC_PRINTF(1, 0) static char *text_read(const char *format, va_list args)
{
	g_autofree char *path = g_strdup_vprintf(format, args);
	char *text;

	return file_read_whole(path, &text, NULL) ? g_strstrip(text) : NULL;
}

char *proc_read_text(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = text_read(format, args);
	va_end(args);
	return text;
}

s64 proc_read_number(s64 if_missing, const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list args;

	va_start(args, format);
	text = text_read(format, args);
	va_end(args);
	return text ? strtoll(text, NULL, 0) : if_missing;
}

bool proc_is_ours(void)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	return self && decimal(self) == (u64)getpid();
}

bool proc_is_in_first_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == FIRST_PID_NAMESPACE_INODE;
}

bool process_has_ended(u32 pid)
{
	return kill((pid_t)pid, 0) && errno == ESRCH;
}

int pidfd_new(pid_t pid)
{
	return fd_checked((int)syscall(SYS_pidfd_open, pid, 0));
}

static GArray *ids_list(const char *path)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(u32));
	g_autoptr(GDir) dir = directory_open(path);

	for (const char *name; dir && (name = g_dir_read_name(dir));) {
		u32 id = (u32)decimal(name);

		if (id)
			g_array_append_val(ids, id);
	}
	return ids;
}

GArray *proc_list_processes(void)
{
	return ids_list("/proc");
}

GArray *proc_list_threads(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);

	return ids_list(path);
}

static u64 boot_ticks_to_monotonic(u64 ticks)
{
	u64 boot_ns = ticks * (NS_PER_S / (u64)sysconf(_SC_CLK_TCK));
	s64 lead_ns = boot_clock_lead_ns();

	return (u64)MAX((s64)boot_ns - lead_ns, 0);
}

bool proc_read_task(u32 pid, u32 tid, struct proc_task *task)
{
	g_autofree char *text = proc_read_text("/proc/%u/task/%u/stat", pid, tid);
	/* The name may hold any character, brackets included. */
	char *name = text ? strchr(text, '(') : NULL;
	char *at = name ? strrchr(name, ')') : NULL;
	u64 fields[STAT_CPU + 1];

	if (!at)
		return false;
	*at++ = '\0';
	g_strlcpy(task->name, name + 1, sizeof(task->name));
	for (enum stat_field field = STAT_STATE; field <= STAT_CPU; field++) {
		at = strchr(at, ' ');
		if (!at)
			return false;
		fields[field] = decimal(++at);
		if (field == STAT_STATE)
			task->state = *at;
	}
	task->is_kernel = fields[STAT_FLAGS] & PF_KTHREAD;
	task->cpu = (u16)fields[STAT_CPU];
	task->parent_pid = (u32)fields[STAT_PARENT];
	task->is_exiting = fields[STAT_FLAGS] & PF_EXITING;
	task->has_execed = !(fields[STAT_FLAGS] & PF_FORKNOEXEC);
	task->start_ns = boot_ticks_to_monotonic(fields[STAT_START_TIME]);
	task->reaped_ticks = fields[STAT_REAPED_USER] + fields[STAT_REAPED_SYSTEM];
	return true;
}

bool proc_read_same_task(u32 pid, u32 tid, u64 seen_ns, struct proc_task *task)
{
	return proc_read_task(pid, tid, task) && task->start_ns <= seen_ns;
}

u32 proc_read_status(u32 tid, const char *key, u32 if_missing)
{
	g_autofree char *text = proc_read_text("/proc/%u/status", tid);
	g_autofree char *start = g_strdup_printf("\n%s:\t", key);
	char *line = text ? strstr(text, start) : NULL;

	if (!line)
		return if_missing;
	*strchrnul(line + 1, '\n') = '\0';
	return (u32)decimal(strrchr(line, '\t'));
}

u32 proc_read_process_of(u32 tid)
{
	return proc_read_status(tid, "Tgid", 0);
}

/* 55d0c0a00000-55d0c0a21000 r-xp 00002000 fe:01 1234    /usr/bin/name */
static bool mapping_parse(char *line, bool only_code, struct proc_mapping *mapping)
{
	unsigned int major, minor;
	char *at;

	mapping->addr = strtoull(line, &at, 16);
	mapping->end_addr = strtoull(at + (*at == '-'), &at, 16);
	if (strlen(at) < sizeof(" rwxp") || (only_code && at[3] != 'x'))
		return false;
	mapping->file_offset = strtoull(at + strlen(" rwxp"), &at, 16);
	major = (unsigned int)strtoul(at, &at, 16);
	minor = (unsigned int)strtoul(at + (*at == ':'), &at, 16);
	mapping->device = makedev(major, minor);
	mapping->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	mapping->path = at + strspn(at, " ");
	return true;
}

static void mappings_read(u32 pid, u32 tid, bool only_code,
			  void (*visit)(void *context, const struct proc_mapping *mapping),
			  void *context)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/maps", pid, tid);
	g_autofree char *line = NULL;
	FILE *file = file_open_stream(path);
	struct proc_mapping mapping;
	size_t capacity = 0;

	if (!file)
		return;
	while (getline(&line, &capacity, file) > 0)
		if (mapping_parse(line, only_code, &mapping))
			visit(context, &mapping);
	fclose(file);
}

void proc_read_mappings(u32 pid, u32 tid,
			void (*visit)(void *context, const struct proc_mapping *mapping),
			void *context)
{
	mappings_read(pid, tid, true, visit, context);
}

void proc_read_all_mappings(u32 pid,
			    void (*visit)(void *context, const struct proc_mapping *mapping),
			    void *context)
{
	mappings_read(pid, pid, false, visit, context);
}

bool mapped_path_is_deleted(const char *path)
{
	return g_str_has_suffix(path, DELETED_SUFFIX);
}

bool mapped_path_is_memory(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/memfd:", "/dev/zero", "/SYSV",
						"/anon_hugepage" };

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
		if (g_str_has_prefix(path, prefixes[i]))
			return true;
	return *path != '/';
}

char *mapped_path_clean(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", NULL };
	char *clean = g_strdup(path);

	if (mapped_path_is_deleted(clean))
		clean[strlen(clean) - strlen(DELETED_SUFFIX)] = '\0';
	if (g_strv_contains(anonymous, clean))
		*clean = '\0';
	return clean;
}

u64 proc_count_runnable(void)
{
	g_autofree char *text = proc_read_text("/proc/loadavg");
	g_auto(GStrv) fields = g_strsplit(text ?: "", " ", 0);

	return g_strv_length(fields) > 3 ? decimal(fields[3]) : 0;
}

u64 proc_own_limit(int resource)
{
	struct rlimit limit = {};

	getrlimit(resource, &limit);
	return limit.rlim_cur;
}

u64 proc_count_free_fds(int new_fd)
{
	return new_fd < 0 ? 0 : proc_own_limit(RLIMIT_NOFILE) - (u64)new_fd;
}

u64 rusage_cpu_ns(const struct rusage *usage)
{
	return (u64)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_S +
	       (u64)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
}

s64 proc_read_setting(const char *name, s64 if_missing)
{
	return proc_read_number(if_missing, "/proc/sys/kernel/%s", name);
}
