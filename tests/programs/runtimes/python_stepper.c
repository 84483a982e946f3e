// SPDX-License-Identifier: GPL-2.0-only
/*
 * python_stepper COMMAND...: single-steps Python between two SIGSTOPs that it raises, and does at
 * each instruction what the module and the collector do for a sample. It prints each stack that
 * differs from the last: its count, its end, and its frames from the leaf on, between tabs.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../../unit/support/walk_run.h"
#include "base/file.h"
#include "base/table.h"
#include "linux/proc.h"
#include "resolve/binary.h"
#include "runtime/live_runtime.h"
#include "runtime/runtime.h"
#include "unwind/rule_cache.h"
#include "unwind/walk.h"

#define MAX_STACK_SIZE (256 * KIB)
#define CACHED_PAGES 64
#define CACHED_SIZE 1024

struct mapped_file {
	struct proc_mapping mapping;
	struct binary *binary;
};

/* A system call for each word would take most of the time. */
struct cached_page {
	u64 addr;
	u64 step;
	u8 bytes[CACHED_SIZE];
};

struct stepper {
	struct runtime_host host;
	struct process_memory memory;
	u64 step;
	struct cached_page pages[CACHED_PAGES];
	int memory_fd;
	GArray *files;
	GPtrArray *names; /* by id and by location */
	struct table found[PC_KIND_COUNT];
	struct rule_cache rule_cache;
	struct backtrace backtrace;
	struct walk_program program;
	struct walk_runner *runner;
	void *state;
};

static struct stepper *stepper_of(const struct runtime_host *host)
{
	return (struct stepper *)host;
}

static size_t bytes_read(const struct stepper *stepper, u64 addr, void *to, size_t size)
{
	ssize_t count = pread(stepper->memory_fd, to, size, (off_t)addr);

	return MAX(count, 0);
}

static size_t memory_pread(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	struct stepper *stepper = (void *)memory - offsetof(struct stepper, memory);
	u64 start = addr - addr % CACHED_SIZE;
	struct cached_page *page = &stepper->pages[start / CACHED_SIZE % CACHED_PAGES];

	if (addr - start + size > CACHED_SIZE)
		return bytes_read(stepper, addr, to, size);
	if (page->addr != start || page->step != stepper->step) {
		if (!bytes_read(stepper, start, page->bytes, CACHED_SIZE))
			return 0;
		page->addr = start;
		page->step = stepper->step;
	}
	memcpy(to, page->bytes + (addr - start), size);
	return size;
}

static u32 name_add(struct stepper *stepper, char *name)
{
	g_ptr_array_add(stepper->names, name);
	return stepper->names->len - 1;
}

static u32 frame_id(const struct runtime_host *host, struct record_runtime_frame frame)
{
	return name_add(stepper_of(host),
			g_strdup_printf("py:%s:%s:%u", frame.function, frame.file, frame.line));
}

static u32 gap_id(const struct runtime_host *host, struct record_runtime_gap gap)
{
	return name_add(stepper_of(host), g_strconcat("gap:", gap.key, NULL));
}

static bool describe(const struct runtime_host *host, const struct walk_program *program)
{
	stepper_of(host)->program = *program;
	return true;
}

static bool has_log(const struct runtime_host *host)
{
	return false;
}

static void mapping_add(void *context, const struct proc_mapping *mapping)
{
	const struct live_runtime_ops *live = runtimes[RUNTIME_CPYTHON]->live;
	auto_close int fd = file_open_regular(mapping->path, NULL);
	struct mapped_file file = { *mapping };
	struct stepper *stepper = context;
	g_auto(ElfHeaders) headers = {};
	struct file_id id;
	void *image;
	u64 elf_addr;

	if (fd < 0 || !elf_headers_init(&headers, (struct elf_input){ fd }))
		return;
	id = file_id_of_fd(fd);
	file.binary = binary_new_alone(
		elf_file_new(g_mapped_file_get_bytes(g_mapped_file_new_from_fd(fd, false, NULL)),
			     ""),
		&id);
	g_array_append_val(stepper->files, file);
	image = live->image_new(mapping->path, (struct elf_input){ fd }, &headers);
	if (image && binary_elf_addr(file.binary, mapping->file_offset + 4095, &elf_addr)) {
		stepper->host.bias = mapping->addr + 4095 - elf_addr;
		stepper->state = live->attach(image, &stepper->host);
	}
}

static struct binary *binary_at(const struct stepper *stepper, u64 addr, u64 *offset)
{
	array_for_each(const struct mapped_file, file, stepper->files) {
		*offset = addr - file->mapping.addr + file->mapping.file_offset;
		if (addr >= file->mapping.addr && addr < file->mapping.end_addr)
			return file->binary;
	}
	return NULL;
}

static struct pc_info *pc_learn(struct stepper *stepper, u64 pc, enum pc_kind kind)
{
	struct pc_info *info = g_new0(struct pc_info, 1);
	const struct elf_symbol *symbol = NULL;
	struct frame_rule rule;
	u64 offset, elf_addr;
	struct binary *binary = binary_at(stepper, pc, &offset);

	if (binary) {
		binary_rule(binary, offset, kind, &rule);
		info->rule = g_memdup2(&rule, sizeof(rule));
		if (binary_elf_addr(binary, offset - pc_bias(kind), &elf_addr))
			symbol = binary_symbol(binary, elf_addr);
	}
	info->location = name_add(stepper, g_strdup(symbol ? symbol->name : "?"));
	return info;
}

static struct pc_info find(void *context, u64 pc, enum pc_kind kind)
{
	struct stepper *stepper = context;

	if (!table_get(&stepper->found[kind], pc))
		table_put(&stepper->found[kind], pc, (uintptr_t)pc_learn(stepper, pc, kind));
	return *(struct pc_info *)table_get(&stepper->found[kind], pc);
}

static enum call_kind call_before(void *context, u64 addr)
{
	u64 offset;
	struct binary *binary = binary_at(context, addr, &offset);

	return binary ? binary_call_before(binary, offset) : 0;
}

/* Returns the thread pointer. */
#ifdef __aarch64__
#define ISA isa_arm64

static u64 registers_read(pid_t pid, u64 *registers)
{
	u64 thread_pointer;

	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ registers, 34 * 8 });
	ptrace(PTRACE_GETREGSET, pid, NT_ARM_TLS, &(struct iovec){ &thread_pointer, 8 });
	return thread_pointer;
}
#else
#define ISA isa_x86_64

static u64 registers_read(pid_t pid, u64 *registers)
{
	struct user_regs_struct r;

	ptrace(PTRACE_GETREGS, pid, NULL, &r);
	memcpy(registers,
	       (u64[]){ r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
			r.r11, r.r12, r.r13, r.r14, r.r15, r.rip },
	       17 * sizeof(u64));
	return r.fs_base;
}
#endif

static char *stack_describe(struct stepper *stepper)
{
	static u8 bytes[MAX_STACK_SIZE];
	const struct live_runtime_ops *live = runtimes[RUNTIME_CPYTHON]->live;
	u64 registers[SAMPLE_MAX_REGISTERS];
	struct walked_thread thread = { &stepper->memory,
					registers_read(stepper->host.pid, registers) };
	u64 sp = registers[ISA.sp];
	struct stack_extent extent = { sp, bytes, bytes_read(stepper, sp, bytes, sizeof(bytes)) };
	struct sample_stack stack = { registers, .register_count = ISA.register_count,
				      .extents = &extent, .extent_count = 1 };
	struct sample sample = { .stack = &stack };
	struct pc_lookup lookup = { find, call_before,		stepper,
				    1,	  &stepper->rule_cache, .wants_sps = true };
	struct backtrace *backtrace = &stepper->backtrace;
	struct runtime_stack whole = { &sample, backtrace, registers[ISA.pc] };
	GString *text;

	stepper->step++;
	if (stepper->program.length &&
	    !walk_runner_run(stepper->runner, &stepper->program, &thread, &stack))
		errx(1, "the walk is refused");
	live->absorb(stepper->state, &sample);
	backtrace->depth = 0;
	whole.end = walk_from_leaf(&stack, &ISA, &lookup, backtrace);
	live->complete(stepper->state, &whole);
	text = g_string_new(stack_end_text(whole.end)->key);
	for (u32 i = 0; i < backtrace->depth; i++) {
		bool is_runtime = i && (backtrace->addrs[i] & CHAIN_RUNTIME);

		g_string_append_c(text, '\t');
		g_string_append(text, stepper->names->pdata[is_runtime ? (u32)backtrace->addrs[i] :
									 backtrace->locations[i]]);
	}
	return g_string_free(text, false);
}

/* Returns the signal that stopped the process, or 0 once it has exited. */
static int resume(pid_t pid, int request)
{
	int status;

	if (ptrace(request, pid, NULL, 0) || waitpid(pid, &status, 0) < 0)
		err(1, "ptrace");
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static void step_through(struct stepper *stepper)
{
	g_autofree char *last = stack_describe(stepper);
	u64 count = 1;

	for (bool goes_on = true; goes_on; count++) {
		g_autofree char *text = NULL;

		goes_on = resume(stepper->host.pid, PTRACE_SINGLESTEP) == SIGTRAP;
		text = goes_on ? stack_describe(stepper) : NULL;
		if (!g_strcmp0(text, last))
			continue;
		printf("%" PRIu64 "\t%s\n", count, last);
		g_free(last);
		last = g_steal_pointer(&text);
		count = 0;
	}
}

int main(int argc, char **argv)
{
	static struct stepper stepper;
	g_autofree char *memory_path = NULL;
	pid_t pid = fork();

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
	if (resume(pid, PTRACE_CONT) != SIGSTOP)
		errx(1, "%s did not stop", argv[1]);
	memory_path = g_strdup_printf("/proc/%d/mem", pid);
	stepper.host = (struct runtime_host){
		.pid = pid,
		.memory = &stepper.memory,
		.unwinds = true,
		.has_module = true,
		.frame_id = frame_id,
		.gap_id = gap_id,
		.describe = describe,
		.has_log = has_log,
	};
	stepper.memory.read = memory_pread;
	stepper.memory_fd = open(memory_path, O_RDONLY);
	stepper.files = g_array_new(false, false, sizeof(struct mapped_file));
	stepper.names = g_ptr_array_new();
	stepper.runner = walk_runner_new();
	name_add(&stepper, "");
	proc_read_mappings(pid, pid, mapping_add, &stepper);
	if (!stepper.state)
		errx(1, "%s is not known for Python", argv[1]);
	step_through(&stepper);
	return 0;
}
