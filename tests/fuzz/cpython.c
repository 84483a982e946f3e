// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes what blip reads of CPython: its binary, the output of a walk, and the names in its log. */
#include "../unit/support/walk_run.h"
#include "fuzz.h"
#include "runtime/cpython/interpreter.h"
#include "runtime/live_runtime.h"
#include "runtime/runtime.h"

#define LOOP_ADDR 0x1000
#define LOOP_SIZE 0x1000
#define STACK_ADDR 0x100000
#define MAX_DEPTH 32

enum part {
	PART_BINARY,
	PART_OUTPUT,
	PART_MEMORY,
	PART_NAME,
	PART_COUNT,
};

struct fuzzed_process {
	struct runtime_host host;
	struct process_memory memory;
	struct cursor bytes; /* at address 0 */
	struct walk_program program;
	u32 id_count;
};

static u32 frame_id(const struct runtime_host *host, struct record_runtime_frame frame)
{
	g_assert(g_utf8_validate(frame.function, -1, NULL) &&
		 g_utf8_validate(frame.file, -1, NULL));
	return ++((struct fuzzed_process *)host)->id_count;
}

static u32 gap_id(const struct runtime_host *host, struct record_runtime_gap gap)
{
	g_assert(*gap.key && *gap.cause);
	text_touch(gap.remedy);
	return ++((struct fuzzed_process *)host)->id_count;
}

static bool describe(const struct runtime_host *host, const struct walk_program *program)
{
	((struct fuzzed_process *)host)->program = *program;
	return true;
}

static bool has_log(const struct runtime_host *host)
{
	return false;
}

static size_t bytes_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	struct cursor in = ((struct fuzzed_process *)((char *)memory -
						      offsetof(struct fuzzed_process, memory)))
				   ->bytes;
	const u8 *bytes;

	cursor_take(&in, addr);
	bytes = cursor_take(&in, size);
	if (in.failed || !size)
		return 0;
	memcpy(to, bytes, size);
	return size;
}

/* Two bytes a frame: its address, in or beside the loop, and its size. */
static void natives_read(struct cursor *input, struct runtime_stack *stack)
{
	struct backtrace *backtrace = stack->backtrace;
	u32 depth = 1 + cursor_u8(input) % MAX_DEPTH;

	stack->end = cursor_u8(input) % 2 ? STACK_END_NO_RULE : STACK_END_ROOT;
	for (u64 sp = STACK_ADDR; backtrace->depth < depth; sp += cursor_u8(input)) {
		backtrace_add(backtrace, 0);
		backtrace->addrs[backtrace->depth - 1] = cursor_u8(input) * 0x100ULL;
		backtrace->sps[backtrace->depth - 1] = sp;
	}
	stack->user_pc = backtrace->addrs[0];
}

/* Whatever a process says, its native frames stay, but for trampolines, and ids are ours. */
static void chain_check(const struct backtrace *backtrace, u32 native_count, u32 id_count)
{
	u32 kept = 1;

	for (u32 i = 1; i < backtrace->depth; i++) {
		if (backtrace->addrs[i] & CHAIN_RUNTIME)
			g_assert_cmpuint((backtrace->addrs[i] & ~CHAIN_RUNTIME) - 1, <, id_count);
		else
			kept++;
	}
	g_assert(kept <= native_count + 1 && 2 * kept >= native_count);
}

static void sample_take(const struct cpython_interpreter *interpreter, enum part part,
			struct cursor input)
{
	const struct live_runtime_ops *live = runtimes[RUNTIME_CPYTHON]->live;
	struct fuzzed_process process = {
		.host = { .memory = &process.memory,
			  .unwinds = true,
			  .has_module = true,
			  .frame_id = frame_id,
			  .gap_id = gap_id,
			  .describe = describe,
			  .has_log = has_log },
		.memory.read = bytes_read,
	};
	void *state = live->attach(interpreter, &process.host);
	struct walk_runner *runner = walk_runner_new();
	struct backtrace backtrace = {};
	struct sample_stack stack = {};
	struct sample sample = { .stack = &stack };
	struct runtime_stack whole = { &sample, &backtrace };
	g_autofree u64 *words = NULL;
	u32 native_count;

	natives_read(&input, &whole);
	native_count = backtrace.depth;
	process.bytes = input;
	if (part == PART_OUTPUT) {
		stack.walked = words = g_memdup2(input.at, cursor_left(&input));
		stack.walked_count = (u32)(cursor_left(&input) / sizeof(u64));
	} else if (process.program.length) {
		g_assert(walk_runner_run(runner, &process.program,
					 &(struct walked_thread){ &process.memory }, &stack));
	}
	live->absorb(state, &sample);
	live->complete(state, &whole);
	chain_check(&backtrace, native_count, process.id_count);
	live->detach(state);
	walk_runner_free(runner);
	backtrace_deinit(&backtrace);
}

static void binary_read(struct cursor input)
{
	struct elf_input file = { -1, input };
	g_auto(ElfHeaders) headers = {};
	struct cpython_interpreter interpreter;

	if (elf_headers_init(&headers, file) &&
	    cpython_interpreter_read(file, &headers, &interpreter)) {
		interpreter.loop = (struct cpython_range){ 0, 1 };
		sample_take(&interpreter, PART_MEMORY, (struct cursor){});
	}
}

static void name_read(struct cursor input)
{
	g_autofree char *logged = text_holding(input);
	struct logged_name name;

	runtimes[RUNTIME_CPYTHON]->is_binary(logged);
	if (runtimes[RUNTIME_CPYTHON]->name_parse(logged, &name)) {
		g_assert(*name.function && strstr(logged, name.function));
		g_free(name.function);
		g_free(name.file);
	}
}

/* The first byte picks the part. For a sample, the second is the version. */
void fuzz_cpython(struct cursor input)
{
	enum part part = cursor_u8(&input) % PART_COUNT;
	struct cpython_interpreter interpreter = {
		.major = 3,
		.has_layout = true,
		.loaded = { 0, 4 * LOOP_ADDR },
		.loop = { LOOP_ADDR, LOOP_SIZE },
	};

	if (part == PART_BINARY) {
		binary_read(input);
	} else if (part == PART_NAME) {
		name_read(input);
	} else {
		interpreter.minor =
			CPYTHON_OLDEST_MINOR +
			cursor_u8(&input) % (CPYTHON_NEWEST_MINOR - CPYTHON_OLDEST_MINOR + 1);
		/* Without a description, the newer layouts have 0 for what varies. */
		cpython_layout_find(interpreter.minor, (struct cursor){}, &interpreter.layout);
		sample_take(&interpreter, part, input);
	}
}
