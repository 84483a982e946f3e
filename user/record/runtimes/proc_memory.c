// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "linux/proc.h"
#include "record/runtimes/proc_memory.h"

static bool memory_open(struct proc_memory *proc)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", proc->pid);

	if (!proc_is_ours()) {
		proc->memory.is_denied = true;
		return false;
	}
	proc->fd = open(path, O_RDONLY | O_CLOEXEC);
	if (proc->fd >= 0)
		return true;
	proc->memory.is_denied = errno == EACCES || errno == EPERM;
	proc->memory.is_gone = errno == ENOENT || errno == ESRCH;
	return false;
}

/* Unlike process_vm_readv(), this does not wait for the process's own userfaultfd handler. */
static size_t read_from_proc(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	struct proc_memory *proc = (struct proc_memory *)memory;
	ssize_t got;

	if (memory->is_denied || memory->is_gone || !size || (proc->fd < 0 && !memory_open(proc)))
		return 0;
	got = pread(proc->fd, to, size, (off_t)addr);
	memory->is_gone = !got;
	return (size_t)MAX(got, 0);
}

void proc_memory_init(struct proc_memory *memory, u32 pid)
{
	*memory = (struct proc_memory){ { read_from_proc }, pid, -1 };
}

void proc_memory_deinit(struct proc_memory *memory)
{
	fd_close(&memory->fd);
}
