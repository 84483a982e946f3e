// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "linux/proc.h"
#include "linux/stack/stack_top.h"
#include "record/sched/proc_stack.h"

#define MAX_STACK_SIZE (256 * KIB)
#define MIN_PAGE_SIZE (4 * KIB)

/* The line of /proc/PID/syscall, after the call's number. */
enum call_field {
	CALL_SP = 6, /* after the arguments */
	CALL_PC,
	CALL_FIELD_COUNT,
};

/* The DWARF number of each field. */
#if defined(__x86_64__)
#define REGISTER_SET REGISTERS_X86_64
#define REGISTER_COUNT 17
static const u8 register_numbers[CALL_FIELD_COUNT] = { 5, 4, 1, 10, 8, 9, 7, 16 };
#else
#define REGISTER_SET REGISTERS_ARM64
#define REGISTER_COUNT 33
static const u8 register_numbers[CALL_FIELD_COUNT] = { 0, 1, 2, 3, 4, 5, 31, 32 };
#endif

struct proc_stack {
	enum call_graph call_graph;
	u32 stack_size;
	bool can_look;
	struct sample_stack stack;
	struct stack_extent extent;
	u64 registers[REGISTER_COUNT];
	u8 bytes[MAX_STACK_SIZE];
};

struct proc_stack *proc_stack_new(enum call_graph call_graph, u32 stack_size)
{
	struct proc_stack *proc_stack = g_new0(struct proc_stack, 1);

	proc_stack->call_graph = call_graph;
	proc_stack->stack_size = (u32)MIN(stack_size ?: MAX_STACK_SIZE, MAX_STACK_SIZE);
	proc_stack->can_look = proc_is_ours();
	return proc_stack;
}

/* The call's number, or -1. Outside a call the line has only the last two fields. */
static long call_read(const struct sample *who, u64 *fields)
{
	g_autofree char *text = proc_read_text("/proc/%u/task/%u/syscall", who->pid, who->tid);
	char *at = text;
	long number = text ? strtol(text, &at, 10) : -1;

	for (size_t i = number < 0 ? CALL_SP : 0; at != text && i < CALL_FIELD_COUNT; i++)
		fields[i] = strtoull(at, &at, 16);
	return number;
}

/* The kernel stops at the first iovec that it cannot read, so each page is one. */
static u32 memory_read(u32 tid, u64 addr, u8 *bytes, u32 size)
{
	struct iovec local = { bytes, size }, remote[MAX_STACK_SIZE / MIN_PAGE_SIZE + 1];
	size_t count = 0;
	ssize_t done;

	for (u64 left = size, step; left; left -= step, addr += step) {
		step = MIN(left, MIN_PAGE_SIZE - addr % MIN_PAGE_SIZE);
		remote[count++] = (struct iovec){ GSIZE_TO_POINTER(addr), step };
	}
	done = process_vm_readv((pid_t)tid, &local, 1, remote, count, 0);
	return (u32)MAX(done, 0);
}

static void stack_read(struct proc_stack *proc_stack, struct sample *sample, const u64 *fields)
{
	struct stack_extent *extent = &proc_stack->extent;

	for (size_t i = 0; i < CALL_FIELD_COUNT; i++)
		proc_stack->registers[register_numbers[i]] = fields[i];
	proc_stack->stack = (struct sample_stack){
		.registers = proc_stack->registers,
		.register_count = REGISTER_COUNT,
		.register_set = REGISTER_SET,
		.extents = extent,
		.cut = STACK_CUT_FAULT,
	};
	sample->stack = &proc_stack->stack;
	if (!call_graph_takes_snapshots(proc_stack->call_graph))
		return;
	*extent = (struct stack_extent){ .addr = fields[CALL_SP], .bytes = proc_stack->bytes };
	extent->size =
		memory_read(sample->tid, extent->addr, proc_stack->bytes, proc_stack->stack_size);
	if (extent->size == proc_stack->stack_size)
		proc_stack->stack.cut =
			extent->size < MAX_STACK_SIZE ? STACK_CUT_REQUEST : STACK_CUT_SOURCE;
	proc_stack->stack.extent_count = extent->size > 0;
	/* The thread is in the kernel, and may have run an exec since its registers were read. */
	stack_top_trim(
		&(struct sample){ .pid = sample->pid, .tid = sample->tid, .mode = MODE_KERNEL },
		&proc_stack->stack, extent, true);
}

/* Only a file on a disk makes a read or a write I/O. */
static enum wait_kind kind_of_descriptor(const struct sample *who, u64 fd)
{
	g_autofree char *path =
		g_strdup_printf("/proc/%u/task/%u/fd/%d", who->pid, who->tid, (int)fd);
	g_autofree char *name = g_file_read_link(path, NULL);
	struct statx status;

	if (!g_strcmp0(name, "anon_inode:[timerfd]") || !g_strcmp0(name, "anon_inode:[signalfd]"))
		return WAIT_SLEEP;
	/* Without a sync, since the file's system may be the very one that hangs. */
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status))
		return WAIT_NONE;
	return S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode) ? WAIT_IO : WAIT_EVENT;
}

static bool call_polls(long number)
{
#ifdef SYS_poll
	if (number == SYS_poll || number == SYS_select)
		return true;
#endif
	return number == SYS_ppoll || number == SYS_pselect6;
}

static enum wait_kind kind_of_call(const struct sample *who, long number, u64 argument)
{
	switch (number) {
	case SYS_futex:
	case SYS_flock:
	case SYS_semtimedop:
		return WAIT_LOCK;
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
	case SYS_wait4:
	case SYS_waitid:
		return WAIT_SLEEP;
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
	case SYS_accept:
	case SYS_accept4:
	case SYS_connect:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_recvmmsg:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendmmsg:
	case SYS_msgrcv:
	case SYS_mq_timedreceive:
		return WAIT_EVENT;
	case SYS_read:
	case SYS_readv:
	case SYS_write:
	case SYS_writev:
	case SYS_sendfile:
		return kind_of_descriptor(who, argument);
	case SYS_pread64:
	case SYS_pwrite64:
	case SYS_fsync:
	case SYS_fdatasync:
	case SYS_io_getevents:
		return WAIT_IO;
	default:
		return WAIT_NONE;
	}
}

bool proc_stack_read(struct proc_stack *proc_stack, struct record_sched_interval *wait)
{
	struct sample *sample = &wait->sample;
	u64 fields[CALL_FIELD_COUNT] = {};
	g_autofree char *function = NULL;
	long number;

	if (!proc_stack->can_look)
		return false;
	function = proc_read_text("/proc/%u/task/%u/wchan", sample->pid, sample->tid);
	number = call_read(sample, fields);
	/* A 32-bit task has other call numbers and registers, so ignore them. */
	if (fields[CALL_SP] <= UINT32_MAX) {
		number = -1;
		fields[CALL_PC] = 0;
	}
	if (call_polls(number))
		wait->kind = fields[0] ? WAIT_EVENT : WAIT_SLEEP; /* a poll of no descriptors */
	else
		wait->kind = (function ? wait_kind_of_function(function) : WAIT_NONE) ?:
				     kind_of_call(sample, number, fields[0]);
	wait->argument = number == SYS_futex ? fields[0] : 0;
	sample->ip = fields[CALL_PC];
	sample->mode = MODE_USER;
	sample->stack = NULL;
	if (sample->ip && proc_stack->call_graph)
		stack_read(proc_stack, sample, fields);
	return sample->ip || wait->kind;
}
