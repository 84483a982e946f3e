// SPDX-License-Identifier: GPL-2.0-only
/*
 * stepper CAPTURE exec|stop|bursts|COUNT COMMAND...: writes a sample for each instruction.
 *
 * It single-steps from the first instruction to the exit, between two SIGSTOPs that the command
 * raises, or through the first COUNT instructions. With "bursts" it lets a long command run between
 * short stretches, and takes each address once. Each sample's user chain holds the true callers
 * since the start of the stepping, as known from watching the calls and returns.
 *
 * With SKID=KIND:COUNT in the environment the samples are exact instead. Each gets its stack COUNT
 * instructions after its own has run, in the way that KIND in skid_kinds[] describes.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/table.h"
#include "capture/writer.h"

#define MAX_DEPTH 256
#define MAX_SKID 512
#define BURSTS 100
#define BURST_STEPS 3000
#define BURST_GAP_US 2000

struct state {
	u64 registers[SAMPLE_MAX_REGISTERS];
	u32 register_count;
	u8 register_set;
	u8 word_size;
	u64 pc;
	u64 sp;
	u64 fp;
};

static const struct skid_kind {
	const char *name;
	bool has_record_registers; /* as the instruction left them, and not the interrupt's */
	bool hides_interrupt;	   /* its program counter */
	bool is_chain;
	u8 traits;
} skid_kinds[] = {
	{ "interrupt" },
	{ "no-skid", .traits = STACK_NO_SKID },
	{ "frame-pointers", .is_chain = true },
	{ "record", .has_record_registers = true, .traits = STACK_MIXED_REGISTERS },
	{ "perf-interrupt", .hides_interrupt = true, .traits = STACK_MIXED_REGISTERS },
	{ "perf-ibs", .hides_interrupt = true, .traits = STACK_MIXED_REGISTERS | STACK_LONG_SKID },
	{ "perf-record", true, true, .traits = STACK_MIXED_REGISTERS },
};

struct stepper {
	pid_t pid;
	int memory;
	struct capture_writer *writer;
	struct capture_stream *stream;
	u64 time_ns;
	u64 stack_top;
	/* The innermost caller is at @first. */
	u64 return_pcs[MAX_DEPTH];
	u64 return_sps[MAX_DEPTH];
	u32 first;
	struct table *seen; /* the addresses that have a sample; or NULL */

	const struct skid_kind *skid_kind; /* or NULL */
	u64 skid;
	u64 steps;
	struct state past[MAX_SKID];
};

static u64 read_word(const struct stepper *stepper, u64 addr, size_t size)
{
	u64 value = 0;

	if (!file_read_at(stepper->memory, &value, size, addr))
		errx(1, "cannot read %#" PRIx64, addr);
	return value;
}

static void push(struct stepper *stepper, u64 pc, u64 sp)
{
	if (!stepper->first--)
		errx(1, "too deep");
	stepper->return_pcs[stepper->first] = pc;
	stepper->return_sps[stepper->first] = sp;
}

#ifdef __aarch64__
#define MACHINE EM_AARCH64

static struct state read_state(pid_t pid)
{
	struct state state = { .register_count = 33, REGISTERS_ARM64, 8 };

	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){ state.registers, 34 * 8 });
	state.sp = state.registers[31];
	state.pc = state.registers[32];
	return state;
}

static void push_fresh_return(struct stepper *stepper, const struct state *state)
{
	push(stepper, state->registers[30], state->sp);
}

static bool was_call(const struct stepper *stepper, const struct state *old,
		     const struct state *new)
{
	u32 word = (u32)read_word(stepper, old->pc, 4);

	return word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000;
}

static bool is_system_call(const struct stepper *stepper, u64 pc)
{
	return read_word(stepper, pc, 4) == 0xd4000001;
}
#else
#define MACHINE EM_X86_64
#define I386_CODE_SEGMENT 0x23

static struct state read_state(pid_t pid)
{
	struct user_regs_struct r;

	ptrace(PTRACE_GETREGS, pid, NULL, &r);
	if (r.cs == I386_CODE_SEGMENT)
		return (struct state){ { (u32)r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi,
					 r.rdi, r.rip },
				       9,
				       REGISTERS_I386,
				       4,
				       r.rip,
				       r.rsp,
				       r.rbp };
	return (struct state){ { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
				 r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip },
			       17,
			       REGISTERS_X86_64,
			       8,
			       r.rip,
			       r.rsp,
			       r.rbp };
}

static void push_fresh_return(struct stepper *stepper, const struct state *state)
{
	push(stepper, read_word(stepper, state->sp, state->word_size),
	     state->sp + state->word_size);
}

static bool was_call(const struct stepper *stepper, const struct state *old,
		     const struct state *new)
{
	u64 pushed = new->sp == old->sp - new->word_size ?
			     read_word(stepper, new->sp, new->word_size) :
			     0;

	return pushed - old->pc - 2 < 8 && new->pc != pushed;
}

static bool is_system_call(const struct stepper *stepper, u64 pc)
{
	return read_word(stepper, pc, 2) == 0x050f || read_word(stepper, pc, 2) == 0x80cd;
}
#endif

static struct file_id write_vdso(struct stepper *stepper, u64 addr, size_t size)
{
	g_autofree char *bytes = g_malloc(size);
	struct record record = { RECORD_IMAGE, .image.contents = { bytes, size } };

	file_read_at(stepper->memory, bytes, size, addr);
	record.image.id = file_id_of_bytes(cursor_over(bytes, size));
	capture_write(stepper->writer, &record);
	return record.image.id;
}

static void write_mappings(struct stepper *stepper)
{
	g_autofree char *name = g_strdup_printf("/proc/%d/maps", stepper->pid);
	FILE *maps = fopen(name, "r");
	char line[4352], path[4096], mode[5];
	u64 addr, end_addr, offset;

	while (fgets(line, sizeof(line), maps)) {
		struct record record = { RECORD_MAPPING };
		auto_close int fd = -1;

		if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %4095[^\n]", &addr, &end_addr, mode,
			   &offset, path) != 5)
			continue;
		if (g_str_equal(path, "[stack]"))
			stepper->stack_top = end_addr;
		if (mode[2] != 'x' || g_str_equal(path, "[vsyscall]"))
			continue;
		record.mapping = (struct record_mapping){ stepper->time_ns, stepper->pid, addr,
							  end_addr - addr,  offset,	  path };
		fd = file_open_regular(path, NULL);
		record.mapping.id =
			fd < 0 ? write_vdso(stepper, addr, end_addr - addr) : file_id_of_fd(fd);
		capture_write(stepper->writer, &record);
	}
	fclose(maps);
}

static u32 read_chain(const struct stepper *stepper, const struct state *state, u64 *chain)
{
	u32 length = 0;

	for (u64 fp = state->fp; fp >= state->sp && fp < stepper->stack_top && length < MAX_DEPTH;
	     fp = read_word(stepper, fp, state->word_size))
		chain[length++] = read_word(stepper, fp + state->word_size, state->word_size);
	return length;
}

/* @now is the state at the interrupt. */
static void write_exact_sample(struct stepper *stepper, const struct state *now)
{
	const struct skid_kind *kind = stepper->skid_kind;
	u64 step = stepper->steps++, chain[MAX_DEPTH];
	u64 ip = stepper->past[(step - stepper->skid - 1) % MAX_SKID].pc;
	struct stack_extent extent;
	struct sample_stack stack;
	g_autofree u8 *bytes = NULL;
	struct state state;

	stepper->past[step % MAX_SKID] = *now;
	if (step <= stepper->skid)
		return;
	state = kind->has_record_registers ? stepper->past[(step - stepper->skid) % MAX_SKID] :
					     *now;
	state.registers[state.register_count - 1] = kind->hides_interrupt ? ip : now->pc;
	bytes = g_malloc(stepper->stack_top - state.sp);
	extent = (struct stack_extent){ state.sp, bytes, stepper->stack_top - state.sp };
	if (!file_read_at(stepper->memory, bytes, extent.size, extent.addr))
		err(1, "cannot read the stack");
	stack = (struct sample_stack){
		.registers = state.registers,
		.register_count = state.register_count,
		.register_set = state.register_set,
		.user_chain = chain,
		.user_chain_length = kind->is_chain ? read_chain(stepper, now, chain) : 0,
		.extents = &extent,
		.extent_count = !kind->is_chain,
		.traits = kind->traits,
	};
	capture_stream_sample(stepper->stream,
			      &(struct sample){ ++stepper->time_ns, ip, 1, stepper->pid,
						stepper->pid, .exact = true, .stack = &stack });
}

static void write_sample(struct stepper *stepper, const struct state *state)
{
	g_autofree u8 *bytes = g_malloc(stepper->stack_top - state->sp);
	struct stack_extent extent = { state->sp, bytes, stepper->stack_top - state->sp };
	struct sample_stack stack = {
		.registers = state->registers,
		.register_count = state->register_count,
		.register_set = state->register_set,
		.user_chain = stepper->return_pcs + stepper->first,
		.user_chain_length = MAX_DEPTH - stepper->first,
		.extents = &extent,
		.extent_count = 1,
	};

	/* The stack pointer may be ahead of the stack's growth. */
	if (!file_read_at(stepper->memory, bytes, extent.size, extent.addr))
		return;
	capture_stream_sample(stepper->stream,
			      &(struct sample){ ++stepper->time_ns, state->pc, 1, stepper->pid,
						stepper->pid, .stack = &stack });
}

/* Returns the signal that stopped the process, or 0 once it has exited. */
static int resume(pid_t pid, int request, int signal)
{
	int status;

	if (ptrace(request, pid, NULL, signal) || waitpid(pid, &status, 0) < 0)
		err(1, "ptrace");
	return WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

static bool is_new(struct stepper *stepper, u64 pc)
{
	if (!stepper->seen)
		return true;
	table_increment(stepper->seen, pc);
	return table_get(stepper->seen, pc) == 1;
}

/* False if the command has stopped or ended. */
static bool step_through(struct stepper *stepper, u64 count)
{
	struct state old = read_state(stepper->pid), new;
	int signal = 0;

	write_mappings(stepper);
	for (; count--; old = new) {
		bool may_map = is_system_call(stepper, old.pc), is_delivery = signal;

		if (is_new(stepper, old.pc))
			(stepper->skid_kind ? write_exact_sample : write_sample)(stepper, &old);
		signal = resume(stepper->pid, PTRACE_SINGLESTEP, signal);
		if (!signal || signal == SIGSTOP)
			return false;
		signal = signal == SIGTRAP ? 0 : signal;
		new = read_state(stepper->pid);
		if (may_map)
			write_mappings(stepper);
		if (is_delivery)
			push(stepper, old.pc, old.sp);
		if (is_delivery || (!signal && was_call(stepper, &old, &new)))
			push_fresh_return(stepper, &new);
		else if (stepper->first < MAX_DEPTH &&
			 new.pc == stepper->return_pcs[stepper->first] &&
			 new.sp >= stepper->return_sps[stepper->first])
			stepper->first++;
	}
	return true;
}

static bool run_briefly(pid_t pid)
{
	int status;

	ptrace(PTRACE_CONT, pid, NULL, 0);
	usleep(BURST_GAP_US);
	kill(pid, SIGSTOP);
	return waitpid(pid, &status, 0) > 0 && WIFSTOPPED(status);
}

static void step_in_bursts(struct stepper *stepper)
{
	g_auto(Table) seen = {};

	stepper->seen = &seen;
	for (int i = 0;
	     i < BURSTS && run_briefly(stepper->pid) && step_through(stepper, BURST_STEPS); i++)
		stepper->first = MAX_DEPTH;
	stepper->seen = NULL;
}

static void write_bytes(void *fd, u64 offset, GBytes *bytes)
{
	size_t size;
	const void *data = g_bytes_get_data(bytes, &size);

	if (pwrite(*(int *)fd, data, size, (off_t)offset) != (ssize_t)size)
		err(1, "write");
	g_bytes_unref(bytes);
}

static pid_t launch(char **command, bool until_stop)
{
	pid_t pid = fork();

	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(command[0], command);
		err(1, "%s", command[0]);
	}
	waitpid(pid, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
	if (until_stop && resume(pid, PTRACE_CONT, 0) != SIGSTOP)
		errx(1, "%s did not stop", command[0]);
	return pid;
}

static void skid_parse(struct stepper *stepper, const char *text)
{
	g_auto(GStrv) words = g_strsplit(text, ":", 2);

	for (size_t i = 0; i < G_N_ELEMENTS(skid_kinds); i++)
		if (g_str_equal(words[0], skid_kinds[i].name))
			stepper->skid_kind = &skid_kinds[i];
	stepper->skid = words[1] ? strtoull(words[1], NULL, 10) : MAX_SKID;
	if (!stepper->skid_kind || stepper->skid >= MAX_SKID - 1)
		errx(1, "SKID is no KIND:COUNT");
}

int main(int argc, char **argv)
{
	int fd = creat(argv[1], 0600);
	struct capture_sink sink = { write_bytes, &fd };
	struct stepper stepper = {
		.pid = launch(argv + 3, g_str_equal(argv[2], "stop")),
		.writer = capture_writer_new(sink, (struct capture_limit){ 0 }),
		.time_ns = 1,
		.first = MAX_DEPTH,
	};
	struct record opening[] = {
		{ RECORD_MACHINE, .machine = { MACHINE, 1 } },
		{ RECORD_SETUP, .setup = { 1, .source = "ptrace", .call_graph = CALL_GRAPH_RAW } },
		{ RECORD_EVENT, .event = { .name = "instructions", .period = 1 } },
		{ RECORD_PROCESS, .task = { 1, stepper.pid, stepper.pid, "stepped" } },
	};
	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", stepper.pid);

	if (getenv("SKID"))
		skid_parse(&stepper, getenv("SKID"));
	if (stepper.skid_kind && stepper.skid_kind->is_chain)
		opening[1].setup.call_graph = CALL_GRAPH_FP;
	stepper.memory = open(memory, O_RDONLY);
	stepper.stream = capture_stream_new(stepper.writer, sink);
	for (size_t i = 0; i < G_N_ELEMENTS(opening); i++)
		capture_write(stepper.writer, &opening[i]);
	if (g_str_equal(argv[2], "bursts"))
		step_in_bursts(&stepper);
	else
		step_through(&stepper, strtoull(argv[2], NULL, 10) ?: UINT64_MAX);
	capture_stream_flush(stepper.stream);
	capture_writer_close(stepper.writer,
			     &(struct record_end){ stepper.time_ns + 1, END_TARGET_EXITED });
	return 0;
}
