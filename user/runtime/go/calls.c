// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/go/calls.h"

#include "runtime/exports.h"

#define X86_CALL 0xe8
#define X86_CALL_SIZE 5
#define X86_LEA_SIZE 7
#define ARM64_BL_MASK 0xfc000000
#define ARM64_BL 0x94000000
/* Between taking the address of a closure's code and the call, the closure is filled in. */
#define MAX_CLOSURE_CODE_SIZE 512
#define MAX_RUNTIME_CODE_SIZE (8 * MIB)
#define SEVERAL_CALLS UINT64_MAX

static s32 s32_at(const u8 *bytes)
{
	struct cursor number = cursor_over(bytes, sizeof(u32));

	return (s32)cursor_u32(&number);
}

/* 0 unless the bytes before @return_addr read as a direct call. */
static u64 target_of(const struct go_table *table, u64 return_addr)
{
	const u8 *call;

	if (table->machine == EM_X86_64) {
		call = go_code_at(table, return_addr - X86_CALL_SIZE, X86_CALL_SIZE);
		return call && *call == X86_CALL ? return_addr + (u64)s32_at(call + 1) : 0;
	}
	call = go_code_at(table, return_addr - sizeof(u32), sizeof(u32));
	if (!call || return_addr % sizeof(u32) || ((u32)s32_at(call) & ARM64_BL_MASK) != ARM64_BL)
		return 0;
	return return_addr - sizeof(u32) + (u64)((s32)((u32)s32_at(call) << 6) >> 4);
}

static bool function_starts_at(const struct go_table *table, u64 addr, struct go_function *function)
{
	return go_function_find(table, addr, function) && function->addr == addr;
}

bool go_callee_find(const struct go_table *table, u64 return_addr, struct go_function *callee)
{
	return function_starts_at(table, target_of(table, return_addr), callee);
}

u64 go_call_find(const struct go_table *table, const struct go_function *caller, u64 addr,
		 u64 callee_addr)
{
	while (addr++ < caller->next_addr && addr - table->module.text_addr < MAX_RUNTIME_CODE_SIZE)
		if (target_of(table, addr) == callee_addr)
			return addr;
	return 0;
}

/*
 * The function whose address the instruction at @addr takes, or 0. That of a closure without
 * variables is in a constant, which is where the instruction points then.
 */
static u64 function_taken_at(const struct go_table *table, u64 addr)
{
	const u8 *lea = go_code_at(table, addr, X86_LEA_SIZE);
	struct go_function function;
	u64 target;

	if (!lea || (lea[0] & ~4) != 0x48 || lea[1] != 0x8d || (lea[2] & 0xc7) != 5)
		return 0;
	target = addr + X86_LEA_SIZE + (u64)s32_at(lea + 3);
	if (function_starts_at(table, target, &function))
		return target;
	return elf_loaded_read((struct elf_input){ -1, table->file }, table->headers, target,
			       &target, sizeof(target)) &&
			       function_starts_at(table, target, &function) ?
		       target :
		       0;
}

static void calls_add(struct go_system_calls *calls, const struct go_table *table,
		      const struct go_function *caller, u64 systemstack_addr)
{
	for (u64 start = caller->addr, call;
	     (call = go_call_find(table, caller, start, systemstack_addr)); start = call) {
		u64 callee = 0;

		for (u64 at = call; !callee && at-- > start && call - at < MAX_CLOSURE_CODE_SIZE;)
			callee = function_taken_at(table, at);
		if (callee)
			table_put(&calls->by_callee, callee,
				  table_get(&calls->by_callee, callee) ? SEVERAL_CALLS : call);
	}
}

static void calls_list(struct go_system_calls *calls, const struct go_table *table)
{
	struct go_function systemstack, caller;
	u64 done_addr = 0;

	calls->is_listed = true;
	if (!go_function_named(table, "runtime.systemstack", GO_IS_ASSEMBLY, &systemstack))
		return;
	/* Its callers are in the same package, whose assembly comes after the rest. */
	for (u32 i = 0; i < MIN(table->module.function_count, GO_MAX_RUNTIME_FUNCTIONS); i++) {
		if (!go_function_at(table, i, &caller) || caller.addr < done_addr)
			continue;
		if (caller.addr >= systemstack.addr)
			break;
		calls_add(calls, table, &caller, systemstack.addr);
		done_addr = caller.next_addr;
	}
}

u64 go_system_call_find(struct go_system_calls *calls, const struct go_table *table, u64 addr)
{
	u64 call;

	if (!calls->is_listed)
		calls_list(calls, table);
	call = table_get(&calls->by_callee, addr);
	return call == SEVERAL_CALLS ? 0 : call;
}
