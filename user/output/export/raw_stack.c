// SPDX-License-Identifier: GPL-2.0-only
#include "output/export/raw_stack.h"

#define BYTES_PER_LINE 32

struct register_names {
	const char *set;
	const char *names[SAMPLE_MAX_REGISTERS];
};

/* clang-format off */
static const struct register_names register_names[] = {
	[REGISTERS_NONE] = { "unknown" },
	[REGISTERS_X86_64] = { "x86_64", {
		"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11",
		"r12", "r13", "r14", "r15", "rip" } },
	[REGISTERS_ARM64] = { "arm64", {
		"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",
		"x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",
		"x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc", "pac_mask" } },
	[REGISTERS_I386] = { "i386", {
		"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip" } },
	[REGISTERS_ARM] = { "arm", { [13] = "sp", "lr", "pc" } },
};
/* clang-format on */

static const char *const cut_names[] = {
	[STACK_WHOLE] = "none",	       [STACK_CUT_REQUEST] = "request",
	[STACK_CUT_SOURCE] = "source", [STACK_CUT_RING] = "ring",
	[STACK_CUT_FAULT] = "fault",   [STACK_CUT_UNKNOWN_TOP] = "unknown_top",
};

static void registers_append(GString *text, const struct sample_stack *stack)
{
	bool is_known = stack->register_set < G_N_ELEMENTS(register_names);
	const struct register_names *names =
		&register_names[is_known ? stack->register_set : REGISTERS_NONE];

	if (!stack->register_count)
		return;
	g_string_append_printf(text, "# registers %s", names->set);
	for (u32 i = 0; i < MIN(stack->register_count, SAMPLE_MAX_REGISTERS); i++) {
		if (names->names[i])
			g_string_append_printf(text, " %s", names->names[i]);
		else
			g_string_append_printf(text, " r%u", i);
		g_string_append_printf(text, "=0x%" PRIx64, stack->registers[i]);
	}
	g_string_append_c(text, '\n');
}

static void chain_append(GString *text, const char *name, const u64 *chain, u32 length)
{
	if (!length)
		return;
	g_string_append_printf(text, "# %s", name);
	for (u32 i = 0; i < length; i++)
		g_string_append_printf(text, " 0x%" PRIx64, chain[i]);
	g_string_append_c(text, '\n');
}

static void extent_append(GString *text, const struct stack_extent *extent)
{
	static const char digits[] = "0123456789abcdef";

	g_string_append_printf(text, "# extent addr=0x%" PRIx64 " size=%u\n", extent->addr,
			       extent->size);
	for (u64 line = 0; line < extent->size; line += BYTES_PER_LINE) {
		g_string_append_printf(text, "# 0x%" PRIx64 ":", extent->addr + line);
		for (u64 i = line; i < MIN(line + BYTES_PER_LINE, extent->size); i++) {
			if (i % 8 == 0)
				g_string_append_c(text, ' ');
			g_string_append_c(text, digits[extent->bytes[i] >> 4]);
			g_string_append_c(text, digits[extent->bytes[i] & 0xf]);
		}
		g_string_append_c(text, '\n');
	}
}

void raw_stack_append(GString *text, const struct sample_stack *stack)
{
	u64 size = 0;

	registers_append(text, stack);
	chain_append(text, "kernel_chain", stack->kernel_chain, stack->kernel_chain_length);
	chain_append(text, "user_chain", stack->user_chain, stack->user_chain_length);
	for (u32 i = 0; i < stack->extent_count; i++)
		size += stack->extents[i].size;
	g_string_append_printf(
		text, "# snapshot size=%" PRIu64 " extents=%u cut=%s\n", size, stack->extent_count,
		stack->cut < G_N_ELEMENTS(cut_names) ? cut_names[stack->cut] : "unknown");
	for (u32 i = 0; i < stack->extent_count; i++)
		extent_append(text, &stack->extents[i]);
}
