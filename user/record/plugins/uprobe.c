// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "linux/rights.h"
#include "record/perf_events/perf_attr.h"
#include "record/plugins/uprobe.h"

/* libbpf 0.5, as in Ubuntu 22.04, has the two calls under their old names. 0.6 has the new. */
#ifndef LIBBPF_MAJOR_VERSION
#define bpf_map_create(type, name, key_size, value_size, count, options) \
	bpf_create_map(type, key_size, value_size, count, 0)
#define bpf_prog_load(type, name, license, code, length, options) \
	bpf_load_program(type, code, length, license, 0, NULL, 0)
#endif

#define MAP_ENTRIES 65536
#define TRIAL_CALLS 100
#define KERNEL_MINOR_BITS 20
#define KERNEL_ENOTSUPP 524

/*
 * Offsets in the BPF program's stack. bpf_get_ns_current_pid_tgid() fills the first two; the second
 * and third are a struct uprobe_key.
 */
#define AT_TID (-12)
#define AT_PID (-8)
#define AT_COUNTER (-4)
#define AT_ZERO (-24)

/* clang-format off */
#define SET(reg, value)		 { BPF_ALU64 | BPF_MOV | BPF_K, reg, 0, 0, value }
#define SET_WIDE(reg, kind, low, high) \
	{ BPF_LD | BPF_DW | BPF_IMM, reg, kind, 0, (s32)(low) }, { .imm = (s32)(high) }
#define POINT(reg, at)		 { BPF_ALU64 | BPF_MOV | BPF_X, reg, BPF_REG_10 }, \
				 { BPF_ALU64 | BPF_ADD | BPF_K, reg, 0, 0, at }
#define STORE(size, at, value)	 { BPF_ST | BPF_MEM | (size), BPF_REG_10, 0, at, value }
#define CALL(helper)		 { BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper }
#define SKIP_IF(test, count)	 { BPF_JMP | (test) | BPF_K, BPF_REG_0, 0, count, 0 }
#define RETURN			 SET(BPF_REG_0, 0), { BPF_JMP | BPF_EXIT }
#define WITH_KEY(map)		 SET_WIDE(BPF_REG_1, BPF_PSEUDO_MAP_FD, map, 0), \
				 POINT(BPF_REG_2, AT_PID)
#define COUNT_IF_FOUND(map)	 WITH_KEY(map), CALL(map_lookup_elem), SKIP_IF(BPF_JEQ, 4), \
				 SET(BPF_REG_1, 1), \
				 { BPF_STX | BPF_XADD | BPF_DW, BPF_REG_0, BPF_REG_1 }, RETURN

/* Stores the caller's PID as blip's namespace numbers it, and returns if it has none there. */
static void pid_fetch_append(GArray *program)
{
	struct stat namespace = {};
	bool is_nested = !proc_is_in_first_namespace() && !stat("/proc/self/ns/pid", &namespace);
	const struct bpf_insn plain[] = {
		CALL(get_current_pid_tgid),
		{ BPF_ALU64 | BPF_RSH | BPF_K, BPF_REG_0, 0, 0, 32 },
		{ BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, BPF_REG_0, AT_PID },
	};
	const struct bpf_insn nested[] = {
		SET_WIDE(BPF_REG_1, 0,
			 major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev), 0),
		SET_WIDE(BPF_REG_2, 0, namespace.st_ino, namespace.st_ino >> 32),
		POINT(BPF_REG_3, AT_TID),
		SET(BPF_REG_4, sizeof(struct bpf_pidns_info)),
		CALL(get_ns_current_pid_tgid),
		SKIP_IF(BPF_JEQ, 2),
		RETURN,
	};

	if (is_nested)
		g_array_append_vals(program, nested, G_N_ELEMENTS(nested));
	else
		g_array_append_vals(program, plain, G_N_ELEMENTS(plain));
}

/* Adds 1 to the process's entry, which it creates if need be; in a full map, to that of PID 0. */
static void count_append(GArray *program, int map, u32 counter)
{
	const struct bpf_insn count[] = {
		STORE(BPF_W, AT_COUNTER, (s32)counter),
		COUNT_IF_FOUND(map),

		STORE(BPF_DW, AT_ZERO, 0),
		WITH_KEY(map),
		POINT(BPF_REG_3, AT_ZERO),
		SET(BPF_REG_4, BPF_NOEXIST),
		CALL(map_update_elem),
		COUNT_IF_FOUND(map),

		STORE(BPF_W, AT_PID, 0),
		COUNT_IF_FOUND(map),
		RETURN,
	};

	g_array_append_vals(program, count, G_N_ELEMENTS(count));
}
/* clang-format on */

static int program_load(const struct uprobes *uprobes, u32 counter)
{
	g_autoptr(GArray) program = g_array_new(FALSE, FALSE, sizeof(struct bpf_insn));

	pid_fetch_append(program);
	count_append(program, uprobes->map_fd, counter);
	return fd_checked(bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", (void *)program->data,
					program->len, NULL));
}

static bool fail_probe(GError **error, int errnum)
{
	if (errnum == EPERM || errnum == EACCES)
		return fail_advising(
			error,
			REMEDIES(remedy_sudo(),
				 { "give a container --privileged", !rights_have(CAP_SYS_ADMIN) },
				 remedy_leave_sandbox()),
			"uprobes need root's privileges");
	if (errnum == KERNEL_ENOTSUPP || errnum == ENOEXEC)
		return fail(error, "the kernel cannot probe its first instruction; count a caller");
	return fail(error,
		    "the kernel refuses (%s); it needs CONFIG_UPROBE_EVENTS and "
		    "CONFIG_BPF_EVENTS",
		    g_strerror(errnum));
}

bool uprobes_init(struct uprobes *uprobes, GError **error)
{
	g_autofree char *type = NULL;

	*uprobes = (struct uprobes){ .map_fd = -1, .fds = g_array_new(FALSE, FALSE, sizeof(int)) };
	if (!file_read_whole("/sys/bus/event_source/devices/uprobe/type", &type, NULL))
		return fail_probe(error, ENOSYS);
	uprobes->perf_type = (u32)strtoul(type, NULL, 10);
	uprobes->map_fd =
		fd_checked(bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(struct uprobe_key),
					  sizeof(u64), MAP_ENTRIES, NULL));
	return uprobes->map_fd >= 0 || fail_probe(error, errno);
}

void uprobes_deinit(struct uprobes *uprobes)
{
	array_for_each(int, fd, uprobes->fds)
		close(*fd);
	g_array_unref(uprobes->fds);
	fd_close(&uprobes->map_fd);
}

/* 0 or an errno. */
static int probe_open(struct uprobes *uprobes, int file_fd, u64 file_offset, int pid, u32 counter)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file_fd);
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = uprobes->perf_type,
		.uprobe_path = (uintptr_t)path,
		.probe_offset = file_offset,
	};
	auto_close int program = program_load(uprobes, counter);
	/* The program runs on every CPU, whichever the event is on. */
	int fd = program < 0 ? -1 : perf_open(&attr, pid, pid < 0 ? sched_getcpu() : -1, 0);

	if (fd < 0)
		return errno;
	g_array_append_val(uprobes->fds, fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) ? errno : 0;
}

bool uprobes_add(struct uprobes *uprobes, int file_fd, u64 file_offset, int pid, u32 counter,
		 GError **error)
{
	/* Map the page: the kernel refuses an unprobeable instruction only while it is mapped. */
	size_t size = (size_t)getpagesize();
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file_fd,
			  (off_t)(file_offset - file_offset % size));
	int errnum = probe_open(uprobes, file_fd, file_offset, pid, counter);

	if (page != MAP_FAILED)
		munmap(page, size);
	bpf_map_update_elem(uprobes->map_fd, &(struct uprobe_key){ 0, counter }, &(u64){ 0 }, 0);
	return !errnum || errnum == ESRCH || fail_probe(error, errnum);
}

GArray *uprobes_read(const struct uprobes *uprobes)
{
	GArray *counts = g_array_new(FALSE, FALSE, sizeof(struct uprobe_count));
	struct uprobe_count count = {};
	int fd = uprobes->map_fd;

	while (!bpf_map_get_next_key(fd, counts->len ? &count.key : NULL, &count.key) &&
	       !bpf_map_lookup_elem(fd, &count.key, &count.calls))
		g_array_append_val(counts, count);
	return counts;
}

void uprobes_forget(const struct uprobes *uprobes, struct uprobe_key key)
{
	bpf_map_delete_elem(uprobes->map_fd, &key);
}

/* Like most functions, it begins with an instruction that the kernel has to single-step. */
static int trial_function(int number)
{
	return number + 1;
}

static void trial_locate(void *file_offset, const struct proc_mapping *mapping)
{
	u64 addr = (uintptr_t)trial_function;

	if (addr >= mapping->addr && addr < mapping->end_addr)
		*(u64 *)file_offset = addr - mapping->addr + mapping->file_offset;
}

u64 uprobes_measure_cost(struct uprobes *uprobes, u32 counter)
{
	auto_close int self = fd_checked(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
	int (*volatile function)(int) = trial_function;
	u64 file_offset = 0, start_ns;

	proc_read_mappings((u32)getpid(), (u32)getpid(), trial_locate, &file_offset);
	if (!file_offset || probe_open(uprobes, self, file_offset, getpid(), counter))
		return 0;
	function(0);
	start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	for (int i = 0; i < TRIAL_CALLS; i++)
		function(i);
	return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / TRIAL_CALLS;
}
