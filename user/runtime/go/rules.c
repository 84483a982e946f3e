// SPDX-License-Identifier: GPL-2.0-only
/*
 * On x86-64, a frame has the caller's frame pointer just below the return address. On arm64, it has
 * the return address at its bottom, and the caller's frame pointer below that, outside the frame.
 */
#include "runtime/go/rules.h"

#include "unwind/isa_list.h"
#include "unwind/crossing/switch_rule.h"

#define WORD_SIZE 8
#define X86_R12 12
#define X86_PUSH_FP "\x55"
#define X86_SAVE_FP_NEAR "\x48\x89\x6c\x24"
#define X86_SAVE_FP_FAR "\x48\x89\xac\x24"
#define X86_LOAD_FP_NEAR "\x48\x8b\x6c\x24"
#define X86_LOAD_FP_FAR "\x48\x8b\xac\x24"
#define X86_NEAR_SIZE 5
#define X86_FAR_SIZE 8
#define X86_MOVE_SIZE 3
#define X86_NEAR_ADD_SIZE 4
#define X86_FAR_ADD_SIZE 7
#define ARM64_INSTRUCTION_SIZE 4
#define ARM64_R3 3
#define ARM64_INJECTED_SIZE 16
#define ARM64_CROSSCALL_RECORD (-16)
#define ARM64_SAVE_RECORD "\xfd\x7b\x0b\xa9"
#define MAX_SOUGHT_SIZE 512

#define code_is(site, addr, bytes) code_equals(site, addr, bytes, sizeof(bytes) - 1)

/* The address that a rule is asked for. */
struct site {
	const struct go_table *table;
	const struct isa *isa;
	struct go_function function;
	u64 pc;
	bool is_return;
	struct go_row row;   /* of the frame size */
	struct go_row frame; /* the function's first row with a size; all zero if there is none */
};

static bool is_x86(const struct site *site)
{
	return !isa_has_link(site->isa);
}

static bool code_equals(const struct site *site, u64 addr, const char *bytes, size_t size)
{
	const u8 *code = go_code_at(site->table, addr, size);

	return code && !memcmp(code, bytes, size);
}

/* The address behind the first @bytes in the function from @addr on; or 0. */
static u64 code_seek(const struct site *site, u64 addr, const char *bytes, size_t size)
{
	u64 room = MIN(site->function.next_addr - addr, MAX_SOUGHT_SIZE);
	const u8 *code = go_code_at(site->table, addr, room);
	const u8 *found = code ? memmem(code, room, bytes, size) : NULL;

	return found ? addr + (u64)(found - code) + size : 0;
}

static bool is_named(const struct site *site, const char *name)
{
	return g_str_equal(site->function.name, name);
}

/* Assembly may move the stack pointer and yet make no frame. An outline's zeros tell nothing. */
static bool has_frame(const struct site *site)
{
	u64 addr = site->frame.addr;

	if (site->frame.value <= 0)
		return false;
	return !is_x86(site) || !(site->function.flags & GO_IS_ASSEMBLY) ||
	       (site->frame.value == WORD_SIZE && code_is(site, addr - 1, X86_PUSH_FP)) ||
	       code_is(site, addr, X86_SAVE_FP_NEAR) || code_is(site, addr, X86_SAVE_FP_FAR) ||
	       code_is(site, addr, "\0\0\0\0");
}

static bool is_in_frame(const struct site *site)
{
	return site->row.value > 0 && has_frame(site);
}

/* From here on the frame pointer is the function's own, and no longer its caller's. */
static u64 fp_set_addr(const struct site *site)
{
	u64 start = site->frame.addr;

	if (!is_x86(site))
		return start + 2 * ARM64_INSTRUCTION_SIZE;
	if (site->frame.value == WORD_SIZE && code_is(site, start - 1, X86_PUSH_FP))
		return start + X86_MOVE_SIZE;
	if (code_is(site, start, X86_SAVE_FP_FAR))
		return start + 2 * X86_FAR_SIZE;
	return start + (code_is(site, start, X86_SAVE_FP_NEAR) ? 2 * X86_NEAR_SIZE : 1);
}

/* Up to Go 1.20, it is the caller's again for the instruction that gives up the frame. */
static u64 fp_restored_addr(const struct site *site)
{
	u64 end = site->row.end_addr;

	for (u64 add = end - X86_NEAR_ADD_SIZE; is_x86(site) && end - add <= X86_FAR_ADD_SIZE;
	     add -= X86_FAR_ADD_SIZE - X86_NEAR_ADD_SIZE)
		if (code_is(site, add - X86_NEAR_SIZE, X86_LOAD_FP_NEAR) ||
		    code_is(site, add - X86_FAR_SIZE, X86_LOAD_FP_FAR))
			return add;
	return end;
}

static bool has_own_fp(const struct site *site)
{
	u64 addr = site->pc - site->is_return;

	return is_in_frame(site) && addr >= fp_set_addr(site) && addr < fp_restored_addr(site);
}

static void saved_add(struct frame_rule *rule, u8 reg, s32 offset)
{
	rule_add(rule, (struct register_rule){ REGISTER_SAVED, reg, .offset = offset });
}

static void ordinary_make(const struct site *site, struct frame_rule *rule)
{
	const struct isa *isa = site->isa;
	s32 size = site->frame.value;

	*rule = (struct frame_rule){
		.kind = RULE_STATED,
		.return_register = isa->link,
		.flags = RULE_KEEPS_FP,
		.cfa = { REGISTER_IN_REGISTER, .base = isa->sp,
			 .offset = site->row.value + isa_call_size(isa) },
	};
	if (is_x86(site)) {
		if (has_own_fp(site))
			saved_add(rule, isa->fp, -2 * WORD_SIZE);
		saved_add(rule, isa->pc, -WORD_SIZE);
		return;
	}
	/* In the first form the slot makes no frame record, so that no chain is followed
	 * from it. */
	if (has_own_fp(site) && site->table->has_stale_fps &&
	    !(site->function.flags & GO_IS_ASSEMBLY))
		rule_add(rule,
			 (struct register_rule){ REGISTER_LOADED, isa->fp, isa->sp,
						 .offset = site->row.value - size - WORD_SIZE });
	else if (has_own_fp(site))
		rule_add(rule, (struct register_rule){ REGISTER_IN_RED_ZONE, isa->fp,
						       .offset = -size - WORD_SIZE });
	if (is_in_frame(site))
		saved_add(rule, isa->link, -size);
	else if (site->is_return && !(site->function.flags & GO_IS_ASSEMBLY))
		rule->return_register = ARM64_R3; /* at the call of morestack() */
}

static void root_make(const struct site *site, struct frame_rule *rule)
{
	*rule = (struct frame_rule){ .kind = RULE_ROOT, .flags = RULE_KEEPS_FP };
}

/* A signal handler has made the interrupted code seem to call this function. */
static void injected_make(const struct site *site, struct frame_rule *rule)
{
	const struct isa *isa = site->isa;
	int link = rule_find(rule, isa->link);

	rule->kind = RULE_SIGNAL;
	if (is_x86(site))
		return;
	if (link < 0)
		rule_add(rule, (struct register_rule){ REGISTER_IN_REGISTER, isa->pc, isa->link });
	else
		rule->registers[link].reg = isa->pc;
	rule->return_register = isa->pc;
	rule->cfa.offset += ARM64_INJECTED_SIZE;
	for (u8 i = 0; i < rule->count; i++)
		if (rule->registers[i].kind <= REGISTER_IN_RED_ZONE)
			rule->registers[i].offset -= ARM64_INJECTED_SIZE;
	saved_add(rule, isa->link, -ARM64_INJECTED_SIZE);
}

/* C calls this on its way into Go. On arm64 it has the frame of a C function. */
static void crosscall_make(const struct site *site, struct frame_rule *rule)
{
	u64 saved = code_seek(site, site->function.addr, ARM64_SAVE_RECORD, ARM64_INSTRUCTION_SIZE);

	if (is_x86(site) || !site->row.value)
		return;
	rule->count = 0;
	if (!site->is_return && site->pc < saved)
		return;
	saved_add(rule, site->isa->fp, ARM64_CROSSCALL_RECORD);
	saved_add(rule, site->isa->link, ARM64_CROSSCALL_RECORD + WORD_SIZE);
}

/* After the system call come a test and a branch, the parent's return, and the child's code. */
static void clone_make(const struct site *site, struct frame_rule *rule)
{
	u64 start = site->function.addr;
	u64 forked = is_x86(site) ? code_seek(site, start, "\x0f\x05", 2) :
				    code_seek(site, start, "\x01\x00\x00\xd4", 4);
	u64 child = is_x86(site) ? code_seek(site, forked, "\xc3", 1) :
				   code_seek(site, forked, "\xc0\x03\x5f\xd6", 4);

	if (site->is_return || (child && site->pc >= child))
		root_make(site, rule);
	else if (child && site->pc >= forked)
		rule->flags |= RULE_ROOT_IF_CHILD;
}

static void switch_make(const struct site *site, struct frame_rule *rule, enum switch_kind kind)
{
	switch_rule_begin(rule, kind);
	switch_rule_note(rule, SWITCH_OWN_ENTRY, site->pc, site->function.addr);
}

static void systemstack_make(const struct site *site, struct frame_rule *rule)
{
	if (has_frame(site) && !is_in_frame(site))
		return;
	switch_make(site, rule, SWITCH_OFF_TASK);
}

/* Notes the first call that the function @name makes of the one at @callee_addr. */
static void call_note(const struct site *site, struct frame_rule *rule, const char *name, u8 flags,
		      u64 callee_addr)
{
	struct go_function caller;

	if (!go_function_named(site->table, name, flags, &caller))
		return;
	switch_rule_note(rule, SWITCH_CALLEE_ENTRY, site->pc, caller.addr);
	switch_rule_note(rule, SWITCH_HIDDEN_CALL, site->pc,
			 go_call_find(site->table, &caller, caller.addr, callee_addr));
}

/* Called on the system stack, it stays there, and keeps its stack pointer in its new frame. */
static void asmcgocall_make(const struct site *site, struct frame_rule *rule)
{
	bool stays =
		site->is_return && (code_is(site, site->pc, "\x48\x8b\x74\x24\x28\x48\x89\xf4") ||
				    code_is(site, site->pc, "\xe2\x07\x40\xf9\x5f\x00\x00\x91"));

	if (stays) {
		rule->cfa_addend = rule->cfa.offset;
		rule->cfa.kind = REGISTER_LOADED;
		rule->cfa.offset = is_x86(site) ? 5 * WORD_SIZE : WORD_SIZE;
		return;
	}
	systemstack_make(site, rule);
	if (!has_frame(site))
		call_note(site, rule, "runtime.cgocall", 0, site->function.addr);
}

static void cgocallback_make(const struct site *site, struct frame_rule *rule)
{
	struct go_function saver;

	if (!is_in_frame(site))
		return;
	switch_make(site, rule, SWITCH_ONTO_TASK);
	if (go_function_named(site->table, "gosave_systemstack_switch", GO_IS_ASSEMBLY, &saver))
		call_note(site, rule, "runtime.asmcgocall", GO_IS_ASSEMBLY, saver.addr);
}

static void morestack_make(const struct site *site, struct frame_rule *rule)
{
	switch_make(site, rule, site->is_return ? SWITCH_TO_GROW : SWITCH_UNSAVED);
}

/* As the calls of the vDSO do, and assembly that aligns its stack. */
static void sp_writer_make(const struct site *site, struct frame_rule *rule)
{
	/* On arm64, the last two instructions of a frame restore its caller's. */
	if (has_own_fp(site) && (is_x86(site) || site->is_return ||
				 site->row.end_addr - site->pc > 2 * ARM64_INSTRUCTION_SIZE))
		switch_rule_begin(rule, SWITCH_KEEPING_FP);
	else if (!has_frame(site))
		rule->kind = RULE_DERIVED;
}

/* The child of vfork() shares the stack, so the return address waits in a register. */
static void vfork_make(const struct site *site, struct frame_rule *rule)
{
	if (!is_x86(site) || site->row.value >= 0)
		return;
	rule->count = 0;
	rule->return_register = X86_R12;
}

static const struct special {
	const char *name;
	u8 flags; /* that it must have, unlike its wrapper */
	void (*make)(const struct site *site, struct frame_rule *rule);
} specials[] = {
	{ "runtime.systemstack", GO_IS_ASSEMBLY, systemstack_make },
	{ "runtime.asmcgocall", GO_IS_ASSEMBLY, asmcgocall_make },
	{ "runtime.cgocallback", GO_IS_ASSEMBLY, cgocallback_make },
	{ "runtime.morestack", GO_IS_ASSEMBLY, morestack_make },
	/* The scheduler works for no goroutine: the one that left may already run elsewhere. */
	{ "runtime.mcall", GO_IS_ASSEMBLY, root_make },
	{ "gogo", GO_IS_ASSEMBLY, root_make },
	{ "runtime.clone", GO_IS_ASSEMBLY, clone_make },
	{ "runtime.asyncPreempt", GO_IS_ASSEMBLY, injected_make },
	{ "runtime.sigpanic", 0, injected_make },
	{ "runtime.sigpanic0", GO_IS_ASSEMBLY, injected_make },
	{ "crosscall2", GO_IS_ASSEMBLY, crosscall_make },
	{ "syscall.rawVforkSyscall", GO_IS_ASSEMBLY, vfork_make },
};

static bool is_root(const struct site *site)
{
	/* Go stops at its signal handler, but the interrupted code's registers lie above that. */
	if (site->function.flags & GO_IS_TOP_FRAME)
		return !is_named(site, "runtime.sigtramp");
	return g_str_has_prefix(site->function.name, "_rt0_") &&
	       !strstr(site->function.name, "_lib");
}

/* False if the function is an ordinary one. */
static bool special_make(const struct site *site, struct frame_rule *rule)
{
	u8 flags = site->function.flags;

	for (const struct special *each = specials; each < specials + G_N_ELEMENTS(specials);
	     each++) {
		if ((flags & each->flags) == each->flags && is_named(site, each->name)) {
			each->make(site, rule);
			return true;
		}
	}
	if (is_root(site))
		root_make(site, rule);
	else if (flags & GO_WRITES_SP)
		sp_writer_make(site, rule);
	else
		return false;
	return true;
}

/* What the code around @site proves about a switch of stacks next to its frame. */
static void evidence_make(const struct site *site, struct go_system_calls *system_calls,
			  struct frame_rule *rule)
{
	static const char *const leavers[] = { "runtime.gopreempt_m", "runtime.goschedImpl",
					       "runtime.preemptPark", NULL };
	struct go_function callee;

	*rule = (struct frame_rule){};
	switch_rule_begin(rule, SWITCH_UNSAVED);
	if (is_x86(site))
		switch_rule_note(
			rule, SWITCH_HIDDEN_CALL, site->pc,
			go_system_call_find(system_calls, site->table, site->function.addr));
	if (!go_callee_find(site->table, site->pc, &callee))
		return;
	if (g_str_equal(callee.name, "runtime.morestack_noctxt") &&
	    !go_function_named(site->table, "runtime.morestack", GO_IS_ASSEMBLY, &callee))
		return;
	switch_rule_note(rule, SWITCH_CALLEE_ENTRY, site->pc, callee.addr);
	if (is_named(site, "runtime.newstack") && g_strv_contains(leavers, callee.name))
		root_make(site, rule);
}

/* A handler returns to its first byte, and its code is known to the unwinder as an idiom. */
static bool is_signal_return(const struct go_table *table, u64 pc)
{
	struct go_function function;

	return go_function_find(table, pc, &function) &&
	       g_str_has_prefix(function.name, "runtime.sigreturn");
}

static bool site_init(struct site *site, const struct go_table *table, u64 pc, enum pc_kind kind)
{
	const struct go_function *function = &site->function;
	u64 addr = pc - pc_bias(kind);

	*site = (struct site){ table, isa_of_machine(table->machine), .pc = pc,
			       .is_return = kind == PC_RETURN };
	if (is_signal_return(table, pc) || !go_function_find(table, addr, &site->function) ||
	    !go_row_find(table, function, function->frame_sizes, addr, &site->row) ||
	    !go_row_find(table, function, function->frame_sizes, function->addr, &site->frame))
		return false;
	if (!site->frame.value && !go_row_find(table, function, function->frame_sizes,
					       site->frame.end_addr, &site->frame))
		site->frame = (struct go_row){};
	return ABS((s64)site->row.value) < (s64)GIB && ABS((s64)site->frame.value) < (s64)GIB;
}

bool go_rule_find(const struct go_table *table, struct go_system_calls *system_calls, u64 pc,
		  enum pc_kind kind, struct frame_rule *rule, struct addr_range *same)
{
	struct site site;

	*same = (struct addr_range){};
	if (!site_init(&site, table, pc, kind))
		return false;
	if (kind >= PC_MISSTATED) {
		evidence_make(&site, system_calls, rule);
		return true;
	}
	ordinary_make(&site, rule);
	if (!special_make(&site, rule) && (is_x86(&site) || site.row.value)) {
		/* The last byte may be the one by which a signal's return is looked up. */
		*same = (struct addr_range){ site.row.addr,
					     MIN(site.row.end_addr, site.function.next_addr - 1) };
		if (is_in_frame(&site)) {
			same->addr = MAX(same->addr, fp_set_addr(&site));
			same->end_addr = MIN(same->end_addr, fp_restored_addr(&site));
		}
	}
	if (rule->cfa.offset < 0 || (!is_x86(&site) && site.row.value < 0))
		*rule = (struct frame_rule){ .kind = RULE_NONE };
	rule_mark_plain(rule);
	return true;
}
