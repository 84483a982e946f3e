// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "base/table.h"
#include "linux/cpus.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/target.h"

static bool cpus_choose(struct target *target, const struct cpu_list *wanted, GError **error)
{
	if (!cpus_read_online(&target->online, error) ||
	    !cpus_read_present(&target->present, error))
		return false;
	for (u32 cpu = 0; wanted && cpu < CPU_LIMIT; cpu++)
		if (cpu_list_has(wanted, cpu) && !cpu_list_has(&target->online, cpu))
			return fail(error, "CPU %u is offline or does not exist; lscpu lists them",
				    cpu);
	target->cpus = wanted ? *wanted : target->present;
	target->present_count = cpus_count(&target->present);
	target->cpu_count = cpus_count(&target->cpus);
	return true;
}

static bool cgroup_open(struct target *target, const char *name, GError **error)
{
	static const char *const roots[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified", "" };

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *path = g_build_filename(roots[i], name, NULL);
		auto_close int fd = fd_checked(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
		struct statfs status;

		if (fd >= 0 && !fstatfs(fd, &status) && status.f_type == CGROUP2_SUPER_MAGIC) {
			target->cgroup_fd = g_steal_fd(&fd);
			return true;
		}
	}
	return fail(error,
		    "there is no cgroup '%s'; name a version 2 cgroup, as /proc/PID/cgroup does",
		    name);
}

static bool pids_have(const GArray *pids, u32 wanted)
{
	array_for_each(const u32, pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

/* Tries /proc/PID/maps, since reading it takes the same permission as profiling the process. */
static bool may_inspect(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/maps", pid);
	auto_close int fd = fd_checked(open(path, O_RDONLY | O_CLOEXEC));

	return fd >= 0 || (errno != EACCES && errno != EPERM);
}

static bool process_add(struct target *target, u32 named, GError **error)
{
	u32 pid = proc_read_process_of(named);

	if (!pid)
		return fail(error, "there is no process %u; check the PID with ps", named);
	if (!may_inspect(pid))
		return fail_advising(error,
				     REMEDIES(remedy_sudo(), { "give blip CAP_SYS_PTRACE",
							       !rights_have(CAP_SYS_PTRACE) }),
				     "no permission for process %u, which is not yours", named);
	if (!pids_have(target->pids, pid))
		g_array_append_val(target->pids, pid);
	return true;
}

static bool descends_from(const struct table *parents, u32 pid, const GArray *roots)
{
	/* A reused PID can close a circle. */
	for (size_t steps = 0; pid && steps <= parents->count; steps++) {
		if (pids_have(roots, pid))
			return true;
		pid = (u32)table_get(parents, pid);
	}
	return false;
}

static void descendants_add(GArray *family, const GArray *roots, bool takes_any)
{
	g_autoptr(GArray) all = proc_list_processes();
	struct table parents = {};
	struct proc_task task;

	array_for_each(const u32, pid, all)
		if (proc_read_task(*pid, *pid, &task) && task.parent_pid)
			table_put(&parents, *pid, task.parent_pid);
	array_for_each(const u32, pid, all)
		if (*pid != (u32)getpid() && !pids_have(roots, *pid) &&
		    descends_from(&parents, *pid, roots) && (takes_any || may_inspect(*pid)))
			g_array_append_val(family, *pid);
	table_deinit(&parents);
}

GArray *target_list_processes(const struct target *target)
{
	GArray *family;

	if (target->scope == SCOPE_SYSTEM || target->scope == SCOPE_CGROUP)
		return proc_list_processes();
	family = g_array_copy(target->pids);
	if (target->follows_children)
		descendants_add(family, target->pids, false);
	return family;
}

GArray *processes_with_descendants(GArray *roots)
{
	GArray *family = g_array_copy(roots);

	descendants_add(family, roots, true);
	return family;
}

u64 target_count_threads(const struct target *target)
{
	u64 count = 0;

	/* /proc may be that of another namespace. */
	if (target->scope == SCOPE_COMMAND)
		return 1;
	array_for_each(const u32, pid, target->pids) {
		g_autoptr(GArray) tids = proc_list_threads(*pid);

		count += tids->len;
	}
	return count;
}

static bool processes_add(struct target *target, const GArray *named, GError **error)
{
	GArray *family;

	array_for_each(const u32, pid, named)
		if (!process_add(target, *pid, error))
			return false;
	family = target_list_processes(target);
	g_array_unref(target->pids);
	target->pids = family;
	return true;
}

bool target_init(struct target *target, const struct record_settings *settings, GError **error)
{
	*target = (struct target){
		.scope = settings->cgroup      ? SCOPE_CGROUP :
			 settings->system_wide ? SCOPE_SYSTEM :
			 settings->pids	       ? SCOPE_PROCESSES :
						 SCOPE_COMMAND,
		.pids = g_array_new(FALSE, FALSE, sizeof(u32)),
		.cgroup_fd = -1,
		.follows_children = !settings->no_follow_child,
	};
	if (!cpus_choose(target, settings->cpus, error))
		return false;
	if (target->scope != SCOPE_COMMAND && !proc_is_ours())
		return fail(error, "/proc does not show this PID namespace; mount its own there");
	if (target->scope == SCOPE_CGROUP)
		return cgroup_open(target, settings->cgroup, error);
	return target->scope != SCOPE_PROCESSES || processes_add(target, settings->pids, error);
}

void target_deinit(struct target *target)
{
	if (target->pids)
		fd_close(&target->cgroup_fd);
	g_clear_pointer(&target->pids, g_array_unref);
}

char *arguments_quote(char *const *arguments)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=@_";
	GString *line = g_string_new(NULL);

	for (char *const *word = arguments; *word; word++) {
		g_autofree char *quoted = g_shell_quote(*word);
		bool is_plain = **word && !(*word)[strspn(*word, plain)];

		g_string_append_printf(line, "%s%s", line->len ? " " : "",
				       is_plain ? *word : quoted);
	}
	return g_string_free(line, FALSE);
}

char *target_describe(const struct record_settings *settings)
{
	GString *text;

	if (settings->cgroup)
		return g_strconcat("cgroup ", settings->cgroup, NULL);
	if (settings->system_wide)
		return g_strdup("the whole system");
	if (!settings->pids)
		return arguments_quote(settings->command);
	text = g_string_new(settings->pids->len > 1 ? "processes" : "process");
	array_for_each(const u32, pid, settings->pids)
		g_string_append_printf(text, " %u", *pid);
	return g_string_free(text, FALSE);
}
