// SPDX-License-Identifier: GPL-2.0-only
#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <string.h>

#include "linux/platform.h"
#include "linux/proc.h"
#include "linux/stack/stack_top.h"
#include "perf/stack.h"

#define FIRST_SIXTEEN 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

/* clang-format off */
static const struct register_order orders[] = {
	{ EM_X86_64, PERF_SAMPLE_REGS_ABI_64, REGISTERS_X86_64, 17, 7, 16,
	  { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 } },
	{ EM_X86_64, PERF_SAMPLE_REGS_ABI_32, REGISTERS_I386, 9, 4, 8,
	  { 0, 2, 3, 1, 7, 6, 4, 5, 8 } },
	{ EM_AARCH64, PERF_SAMPLE_REGS_ABI_64, REGISTERS_ARM64, 33, 31, 32,
	  { FIRST_SIXTEEN, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 } },
	{ EM_AARCH64, PERF_SAMPLE_REGS_ABI_32, REGISTERS_ARM, 16, 13, 15, { FIRST_SIXTEEN } },
};
/* clang-format on */

const struct register_order *register_order_find(u32 elf_machine, u64 abi)
{
	for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
		if (orders[i].elf_machine == elf_machine && orders[i].abi == abi)
			return &orders[i];
	return NULL;
}

#if defined(__x86_64__)

/* ax bx cx dx si di bp sp ip, r8 to r15 */
#define REGISTER_MASK 0xff01ffULL

static u64 authentication_mask_find(void)
{
	return 0;
}

/*
 * Linux hands out the registers of adaptive PEBS records, which came with version 5 of Intel's
 * PMU. A hypervisor may offer them under version 2.
 */
static struct perf_precision precision_find(void)
{
	unsigned int eax, ebx, ecx, edx, version;

	__cpuid(0, eax, ebx, ecx, edx);
	if (ebx != signature_INTEL_ebx)
		return (struct perf_precision){ .is_ibs = true };
	version = platform_perfmon_version();
	return (struct perf_precision){ .may_have_record_registers = version != 3 && version != 4 };
}

#elif defined(__aarch64__)

/* x0 to x30, sp, pc */
#define REGISTER_MASK 0x1ffffffffULL

/* XPACLRI strips the pointer authentication code from x30, and does nothing on an older core. */
static u64 authentication_mask_find(void)
{
	const u64 all_bits = ((u64)1 << 55) - 1;
	register u64 link __asm__("x30") = all_bits;

	__asm__("hint #7" : "+r"(link));
	return all_bits ^ link;
}

static struct perf_precision precision_find(void)
{
	return (struct perf_precision){};
}

#endif

static bool is_cut_by_request(u32 stack_size)
{
	return stack_size && stack_size < PERF_MAX_STACK_SIZE;
}

void perf_stack_request(struct perf_event_attr *attr, enum call_graph call_graph, u32 stack_size)
{
	if (call_graph == CALL_GRAPH_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = REGISTER_MASK;
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (!call_graph_takes_snapshots(call_graph))
		return;
	/* The chain carries on past a partial copy, and says where a precise sample's interrupt
	 * came. */
	attr->exclude_callchain_user = call_graph == CALL_GRAPH_RAW && !attr->precise_ip;
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user =
		is_cut_by_request(stack_size) ? (stack_size + 7) & ~7U : PERF_MAX_STACK_SIZE;
}

struct perf_stack *perf_stack_new(enum call_graph call_graph, u32 stack_size)
{
	struct perf_stack *decoder = g_new0(struct perf_stack, 1);

	decoder->call_graph = call_graph;
	decoder->full_cut = is_cut_by_request(stack_size) ? STACK_CUT_REQUEST : STACK_CUT_SOURCE;
	decoder->max_size = stack_size ?: UINT32_MAX;
	decoder->max_chain_length =
		(u64)proc_read_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
	decoder->authentication_mask = authentication_mask_find();
	decoder->precision = precision_find();
	decoder->precision.has_snapshot = call_graph_takes_snapshots(call_graph);
	decoder->precision.joins_chains = call_graph == CALL_GRAPH_UNWIND;
	for (u64 abi = PERF_SAMPLE_REGS_ABI_32; abi < G_N_ELEMENTS(decoder->orders); abi++) {
		struct register_order *order = &decoder->orders[abi];

		*order = *register_order_find(ELF_MACHINE, abi);
		for (u8 *at = order->numbers; at < order->numbers + order->count; at++)
			*at = (u8)__builtin_popcountll(REGISTER_MASK & ((1ULL << *at) - 1));
	}
	return decoder;
}

/* Puts the interrupted address before its callers, plus 1 so that it is looked up as they are. */
static void kernel_chain_complete(struct sample_stack *stack, u64 *storage,
				  struct perf_interrupt interrupt)
{
	u32 length = MIN(stack->kernel_chain_length, SAMPLE_MAX_KERNEL_CHAIN - 1);

	stack->traits |= STACK_KERNEL_INTERRUPT;
	if (!interrupt.kernel_depth)
		return;
	memmove(storage + 1, stack->kernel_chain, length * sizeof(u64));
	storage[0] = interrupt.kernel_pc + 1;
	stack->kernel_chain = storage;
	stack->kernel_chain_length = length + 1;
}

void perf_stack_untangle(const struct sample *sample, struct sample_stack *stack, u64 *registers,
			 u64 *kernel_chain, struct perf_interrupt interrupt,
			 struct perf_precision precision)
{
	const struct register_order *order = register_order_find(
		EM_X86_64, stack->register_set == REGISTERS_I386 ? PERF_SAMPLE_REGS_ABI_32 :
								   PERF_SAMPLE_REGS_ABI_64);
	bool has_kernel_sp, is_in_entry;

	if (sample->mode == MODE_KERNEL)
		kernel_chain_complete(stack, kernel_chain, interrupt);
	if (sample->mode != MODE_USER || !stack->register_set)
		return;
	has_kernel_sp = (s64)registers[order->sp] < 0;
	is_in_entry = (interrupt.kernel_depth || has_kernel_sp) &&
		      interrupt.kernel_depth < KERNEL_DEPTH_PAST_ENTRY;
	stack->kernel_chain_length = 0;
	registers[order->pc] = interrupt.user_pc && !is_in_entry ? interrupt.user_pc : sample->ip;
	if (precision.has_snapshot) {
		if (precision.may_have_record_registers || registers[order->pc] == sample->ip)
			stack->traits |=
				STACK_MIXED_REGISTERS | (precision.is_ibs ? STACK_LONG_SKID : 0);
		if (!precision.joins_chains || stack->traits & STACK_MIXED_REGISTERS)
			stack->user_chain_length = 0;
	}
	/* The registers are the kernel's, or they and the chain are those of an earlier entry. */
	if (precision.has_snapshot ?
		    has_kernel_sp || (interrupt.kernel_depth && !stack->extent_count) ||
			    (is_in_entry && !precision.may_have_record_registers) :
		    is_in_entry && !(stack->traits & STACK_CHAIN_OF_CALLS))
		*stack = (struct sample_stack){ .traits = STACK_MIXED_REGISTERS };
}

/* A chain has, for the kernel and then user space: a marker, the PC, and return addresses. */
static const u64 *chains_decode(struct perf_stack *decoder, const u64 *at,
				struct perf_interrupt *interrupt)
{
	struct sample_stack *stack = &decoder->stack;
	const u64 *end = at + 1 + *at;
	u64 length = 0;

	for (at++; at < end;) {
		u64 context = *at++;
		const u64 *first = at;

		while (at < end && *at < PERF_CONTEXT_MAX)
			at++;
		length += (u64)(at - first);
		if (context == PERF_CONTEXT_KERNEL && at > first) {
			interrupt->kernel_depth = (u32)(at - first);
			interrupt->kernel_pc = *first;
			stack->kernel_chain = first + 1;
			stack->kernel_chain_length =
				(u32)MIN(at - first - 1, SAMPLE_MAX_KERNEL_CHAIN);
		} else if (context == PERF_CONTEXT_USER && at > first) {
			interrupt->user_pc = *first;
			if (decoder->call_graph == CALL_GRAPH_RAW)
				continue;
			stack->user_chain = first + 1;
			stack->user_chain_length = (u32)(at - first - 1);
			stack->cut = length < decoder->max_chain_length ? STACK_CUT_FAULT :
									  STACK_CUT_SOURCE;
		}
	}
	return end;
}

static void registers_decode(struct perf_stack *decoder, const struct register_order *order,
			     const u64 *values)
{
	u64 width_mask = order->abi == PERF_SAMPLE_REGS_ABI_64 ? UINT64_MAX : UINT32_MAX;
	u32 count = order->count;

	for (u32 i = 0; i < count; i++)
		decoder->registers[i] = values[order->numbers[i]] & width_mask;
	if (order->set == REGISTERS_ARM64 && decoder->authentication_mask)
		decoder->registers[count++] = decoder->authentication_mask;
	decoder->stack.registers = decoder->registers;
	decoder->stack.register_count = count;
	decoder->stack.register_set = order->set;
}

/* perf writes the size of the copy, that many bytes, and how many of them the kernel could read. */
static void bytes_decode(struct perf_stack *decoder, const struct register_order *order,
			 const u64 *at)
{
	struct stack_extent *extent = &decoder->extent;
	u64 room = *at++;
	u64 valid = room ? at[room / sizeof(u64)] : 0;

	decoder->copied = valid;
	*extent = (struct stack_extent){
		.addr = decoder->registers[order->sp],
		.bytes = (const u8 *)at,
		.size = (u32)MIN(valid, decoder->max_size),
	};
	decoder->stack.cut = room && valid == room ? decoder->full_cut : STACK_CUT_FAULT;
	decoder->stack.extents = extent;
	decoder->stack.extent_count = extent->size > 0;
}

static void stack_trim(struct perf_stack *decoder, const struct sample *sample)
{
	struct sample_stack *stack = &decoder->stack;

	if (!decoder->precision.has_snapshot)
		stack_top_trim(sample, stack, &decoder->extent, true);
	else if (decoder->leaves_trim && stack->extent_count && !sample->exact)
		stack->is_untrimmed = true;
	else
		stack_top_trim_snapshot(sample, stack, &decoder->extent);
}

void perf_stack_decode(struct perf_stack *decoder, const u64 *fields, struct sample *sample)
{
	struct perf_interrupt interrupt = {};
	u64 abi;

	decoder->copied = 0;
	decoder->stack = (struct sample_stack){};
	sample->stack = &decoder->stack;
	fields = chains_decode(decoder, fields, &interrupt);
	abi = *fields++;
	if (abi != PERF_SAMPLE_REGS_ABI_NONE && abi < G_N_ELEMENTS(decoder->orders)) {
		registers_decode(decoder, &decoder->orders[abi], fields);
		if (decoder->precision.has_snapshot)
			bytes_decode(decoder, &decoder->orders[abi],
				     fields + __builtin_popcountll(REGISTER_MASK));
		stack_trim(decoder, sample);
	}
	if (sample->exact)
		perf_stack_untangle(sample, &decoder->stack, decoder->registers,
				    decoder->kernel_chain, interrupt, decoder->precision);
}
