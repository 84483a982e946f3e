// SPDX-License-Identifier: GPL-2.0-only
/* Fuzzes the reader of HotSpot, with samples in a forged process whose memory changes. */
#include "base/clock.h"
#include "capture/types/jit_lines.h"
#include "fuzz.h"
#include "runtime/hotspot/layout.h"
#include "runtime/live_runtime.h"
#include "runtime/runtime.h"

/* As in seeds_hotspot.py. The memory begins with the variables that libjvm.so exports. */
#define BASE 0x100000
#define IMAGE_SIZE 0x2000
#define STACK_SIZE 512
#define MOST_FRAMES 64

enum {
	IS_ARM64 = 1,
	UNWINDS = 2
};

struct forged_memory {
	struct process_memory memory;
	u8 *bytes;
	size_t size;
};

/* Zeros lie below it, as the rest of a library's variables would. */
static size_t forged_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	const struct forged_memory *forged = (struct forged_memory *)memory;
	size_t zeros = addr < BASE ? MIN(size, BASE - addr) : 0;
	u64 offset = addr + zeros - BASE;

	if (memory->is_gone || addr < BASE / 2 || !size)
		return 0;
	memset(to, 0, zeros);
	if (offset >= forged->size)
		return zeros;
	size = MIN(size - zeros, forged->size - offset);
	memcpy((u8 *)to + zeros, forged->bytes + offset, size);
	return zeros + size;
}

static u32 frame_id(const struct runtime_host *host, struct record_runtime_frame frame)
{
	text_touch(frame.function);
	text_touch(frame.file);
	return 1;
}

static u32 gap_id(const struct runtime_host *host, struct record_runtime_gap gap)
{
	g_assert(*gap.key && *gap.cause && gap.remedy);
	return 2;
}

static void name_code(const struct runtime_host *host, struct record_jit_symbol symbol)
{
	struct cursor table = cursor_over(symbol.lines.bytes, symbol.lines.size);
	struct jit_line lines[JIT_MAX_INLINE_DEPTH];

	g_assert(*symbol.name && symbol.size && symbol.uncertainty_ns <= symbol.time_ns);
	g_assert(!symbol.lines.size || jit_lines_find(table, symbol.size - 1, lines));
}

static struct jvm_image image_of(const struct isa *isa)
{
	return (struct jvm_image){ isa->elf_machine,
				   IMAGE_SIZE,
				   { { 8, 16, 24, 32, 40, 48, 56 }, { 64, 72, 80, 88 } } };
}

/* The registers point into the memory, and so does the stack. */
static void sample_walk(void *state, const struct isa *isa, const struct forged_memory *forged,
			struct cursor *input)
{
	struct unwind_frame frame = { isa, REGISTER_BIT(isa->register_count) - 1,
				      .interrupted = true };
	u64 sp_offset = cursor_u16(input), other = BASE + cursor_u16(input);
	struct stack_extent extent = { BASE + sp_offset };
	struct sample_stack stack = { frame.registers, .extents = &extent, .extent_count = 1 };
	struct sample sample = { monotonic_ns(), .stack = &stack };
	struct snapshot snapshot = snapshot_of(&stack);
	struct backtrace backtrace = {};
	struct generated_frame generated = { &stack, &snapshot, &frame, &backtrace };

	if (sp_offset >= forged->size)
		return;
	extent.bytes = forged->bytes + sp_offset;
	extent.size = (u32)MIN(STACK_SIZE, forged->size - sp_offset);
	for (u8 reg = 0; reg < isa->register_count; reg++)
		frame.registers[reg] = other;
	frame.registers[isa->sp] = extent.addr;
	frame.registers[isa->link] = BASE + cursor_u16(input);
	frame.registers[isa->fp] = BASE + cursor_u16(input);
	frame.registers[isa->pc] = BASE + cursor_u16(input);
	for (u32 i = 0; i < MOST_FRAMES; i++) {
		backtrace_add_caller(&backtrace, frame.registers[isa->pc], PC_INTERRUPTED,
				     (struct pc_info){});
		if (runtimes[RUNTIME_HOTSPOT]->live->leave_generated(state, &sample, &generated) !=
		    GENERATED_LEFT)
			break;
	}
	backtrace_deinit(&backtrace);
}

/* Flags, the size of the steps, the steps, and the memory. A step sets a byte and takes
 * a sample. */
void fuzz_hotspot(struct cursor input)
{
	const struct live_runtime_ops *ops = runtimes[RUNTIME_HOTSPOT]->live;
	u8 flags = cursor_u8(&input);
	const struct isa *isa = flags & IS_ARM64 ? &isa_arm64 : &isa_x86_64;
	struct cursor steps = cursor_split(&input, cursor_u16(&input));
	g_autofree u8 *bytes = g_memdup2(input.at, cursor_left(&input));
	struct forged_memory forged = { { forged_read }, bytes, cursor_left(&input) };
	struct runtime_host host = { .bias = BASE,
				     .memory = &forged.memory,
				     .unwinds = flags & UNWINDS,
				     .frame_id = frame_id,
				     .gap_id = gap_id,
				     .name_code = name_code };
	struct jvm_image image = image_of(isa);
	void *state = ops->attach(&image, &host);

	while (cursor_left(&steps)) {
		u16 offset = cursor_u16(&steps);
		u8 value = cursor_u8(&steps);

		if (offset < forged.size)
			bytes[offset] = value;
		forged.memory.is_gone |= offset == UINT16_MAX;
		if (host.unwinds)
			sample_walk(state, isa, &forged, &steps);
		else
			ops->sampled(state, BASE + cursor_u16(&steps), 4 * KIB);
	}
	ops->detach(state);
}
