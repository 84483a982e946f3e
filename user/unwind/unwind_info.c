// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/unwind_info.h"

#include <gelf.h>
#include <string.h>

#include "unwind/cfi.h"
#include "unwind/code/clone.h"
#include "unwind/code/prologue_search.h"
#include "unwind/decoder.h"
#include "unwind/instruction_analysis.h"
#include "unwind/isa_list.h"

#define FUNCTION_ALIGNMENT 16
#define LANDING_PAD_SIZE 4
#define LONGEST_CALL_SIZE 8

struct unwind_info {
	struct unwind_source source;
	const u8 *file;
	const struct isa *isa;
	Dwarf_CFI *eh_frame;
	struct decoder decoder;
	GArray *segments;	/* of struct code_span */
	struct code_span piece; /* of an outline: the one that was last asked for */
	u64 entry_addr;
};

struct unwind_info *unwind_info_new(const struct unwind_source *source)
{
	size_t file_size = 0;
	struct unwind_info *info;
	GElf_Phdr segment;
	GElf_Ehdr header;

	if (!gelf_getehdr(source->elf, &header) || !isa_of_machine(header.e_machine))
		return NULL;
	info = g_new(struct unwind_info, 1);
	*info = (struct unwind_info){
		.source = *source,
		.file = (const u8 *)elf_rawfile(source->elf, &file_size),
		.isa = isa_of_machine(header.e_machine),
		.eh_frame = dwarf_getcfi_elf(source->elf),
		.segments = g_array_new(false, false, sizeof(struct code_span)),
		.entry_addr = header.e_entry,
	};
	for (int i = 0; gelf_getphdr(source->elf, i, &segment); i++) {
		struct code_span code = { info->isa, &info->decoder, .addr = segment.p_vaddr };

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    segment.p_offset >= file_size)
			continue;
		code.bytes = info->file + segment.p_offset;
		code.size = MIN(segment.p_filesz, file_size - segment.p_offset);
		g_array_append_val(info->segments, code);
	}
	return info;
}

void unwind_info_free(struct unwind_info *info)
{
	dwarf_cfi_end(info->eh_frame);
	decoder_close(&info->decoder);
	g_array_unref(info->segments);
	g_free(info);
}

const struct isa *unwind_info_isa(const struct unwind_info *info)
{
	return info->isa;
}

/* What an outline has of @segment around @elf_addr. It may be empty. */
static const struct code_span *piece_of(struct unwind_info *info, const struct code_span *segment,
					u64 elf_addr)
{
	u64 base = (u64)(segment->bytes - info->file);
	const struct addr_range *range =
		ranges_find(info->source.present, base + (elf_addr - segment->addr));
	u64 start = range ? MAX(range->addr, base) - base : 0;
	u64 end = range ? MIN(range->end_addr - base, segment->size) : 0;

	info->piece = (struct code_span){ segment->isa, segment->decoder, segment->bytes + start,
					  segment->addr + start, end - start };
	return &info->piece;
}

/* Valid until the next call. */
static const struct code_span *code_of(struct unwind_info *info, u64 elf_addr)
{
	array_for_each(const struct code_span, code, info->segments)
		if (code_at(code, elf_addr, 1))
			return info->source.present->count ? piece_of(info, code, elf_addr) : code;
	return NULL;
}

static bool matches(const struct code_span *code, u64 addr, const u16 *pattern)
{
	for (; *pattern != IDIOM_END; pattern++, addr++) {
		const u8 *byte = code_at(code, addr, 1);

		if (!byte || (!(*pattern & IDIOM_ANY) && *byte != (u8)*pattern))
			return false;
	}
	return true;
}

/* Of kind IDIOM_NONE if there is none. */
static const struct idiom *idiom_at(const struct code_span *code, u64 addr)
{
	const struct idiom *idiom;

	for (idiom = code->isa->idioms; idiom->kind; idiom++)
		for (size_t i = 0; idiom->pattern[i] != IDIOM_END; i++)
			if (idiom->pattern[i] & IDIOM_AT && matches(code, addr - i, idiom->pattern))
				return idiom;
	return idiom;
}

enum call_kind unwind_info_call_before(struct unwind_info *info, u64 elf_addr)
{
	const struct code_span *code = code_of(info, elf_addr - 1);
	enum call_kind kind = code ? info->isa->call_before(code, elf_addr) : CALL_NONE;
	enum idiom_kind idiom = code && !kind ? idiom_at(code, elf_addr)->kind : IDIOM_NONE;

	if (idiom == IDIOM_SIGNAL_RETURN || idiom == IDIOM_FIBER_RETURN)
		return CALL_INDIRECT;
	if (!kind && code == &info->piece &&
	    !code_at(code, elf_addr - LONGEST_CALL_SIZE, LONGEST_CALL_SIZE))
		return CALL_UNSEEN;
	return kind;
}

bool unwind_info_decode(struct unwind_info *info, u64 elf_addr, struct instruction *instruction)
{
	const struct code_span *code = code_of(info, elf_addr);

	return code && info->isa->decode(code, elf_addr, instruction);
}

static void make_signal_rule(const struct isa *isa, s32 context_offset, struct frame_rule *rule)
{
	*rule = (struct frame_rule){
		.kind = RULE_SIGNAL,
		.return_register = isa->pc,
		.cfa = { .kind = REGISTER_IN_REGISTER, .base = isa->sp, .offset = context_offset },
	};
	for (u8 reg = 0; reg < isa->register_count; reg++)
		rule_add(rule, (struct register_rule){ REGISTER_SAVED, reg,
						       .offset = isa->signal_context[reg] });
}

static bool is_entry_code(const struct unwind_info *info, const struct code_span *code, u64 addr)
{
	return info->entry_addr && addr >= info->entry_addr && addr - info->entry_addr < KIB &&
	       addr < entry_code_end(code, info->entry_addr);
}

/* A slot below the stack pointer is popped already, unless the path to the return loads from it. */
static void mark_red_zone(const struct code_span *code, u64 pc, struct frame_rule *rule)
{
	struct frame_rule derived;
	bool is_derived = false;

	if (rule->cfa.kind != REGISTER_IN_REGISTER || rule->cfa.base != code->isa->sp)
		return;
	for (struct register_rule *how = rule->registers; how < rule->registers + rule->count;
	     how++) {
		if (how->kind != REGISTER_SAVED || (s64)rule->cfa.offset + how->offset >= 0)
			continue;
		if (!is_derived &&
		    rule_derive_to_return(code, pc, true, &derived) != CONFIDENCE_SURE)
			return;
		is_derived = true;
		if (rule_find(&derived, how->reg) >= 0)
			how->kind = REGISTER_IN_RED_ZONE;
	}
}

/* Here and below, @addr is @pc, or the byte before it if that is a return address. */
static enum confidence derive_from_symbol(struct unwind_info *info, const struct code_span *code,
					  u64 pc, u64 addr, struct frame_rule *rule)
{
	u64 start_addr, end_addr;

	if (!info->source.find_function(info->source.context, addr, &start_addr, &end_addr))
		return CONFIDENCE_NONE;
	return rule_derive_from_start(code, start_addr, end_addr, pc, rule);
}

static bool is_from_stack_pointers(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->cfa.kind == REGISTER_IN_REGISTER &&
	       (rule->cfa.base == isa->sp || rule->cfa.base == isa->fp);
}

static bool is_frameless(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->cfa.kind == REGISTER_IN_REGISTER && rule->cfa.base == isa->sp &&
	       rule->cfa.offset == isa_call_size(isa);
}

static bool derive_from_either_start(struct unwind_info *info, const struct code_span *code, u64 pc,
				     u64 addr, struct frame_rule *rule)
{
	return derive_from_symbol(info, code, pc, addr, rule) ||
	       rule_derive_from_prologue(code, pc, pc == addr, rule);
}

/* Whether the code before @pc gives a better rule, in @other, than @rule from the code after it. */
static bool is_better_from_start(struct unwind_info *info, const struct code_span *code, u64 pc,
				 u64 addr, enum confidence confidence,
				 const struct frame_rule *rule, struct frame_rule *other)
{
	const struct isa *isa = info->isa;
	bool is_sure = confidence == CONFIDENCE_SURE;

	/* A call without a frame: the path may have run through all of the next function. */
	if (confidence && pc != addr && is_frameless(isa, rule) &&
	    rule_derive_from_prologue(code, pc, false, other) >= CONFIDENCE_LIKELY)
		return true;
	if (is_sure && is_from_stack_pointers(isa, rule))
		return false;
	if (pc == addr && rule_derive_in_switch(code, pc, other))
		return true;
	if (is_sure && rule->cfa.kind == REGISTER_IN_REGISTER)
		return false;
	/*
	 * A CFA from memory is doubtful: the path there may store it, through another register. But
	 * if there seems to be no frame to load it from, another function has jumped to this
	 * symbol.
	 */
	if (derive_from_symbol(info, code, pc, addr, other) >= MAX(confidence, CONFIDENCE_GUESSED))
		return !(is_sure && rule->cfa.base == isa->sp && is_frameless(isa, other));
	return confidence <= CONFIDENCE_GUESSED &&
	       rule_derive_from_prologue(code, pc, pc == addr, other) > confidence;
}

static bool derive(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
		   struct frame_rule *rule)
{
	enum confidence confidence = rule_derive_to_return(code, pc, pc == addr, rule);
	struct frame_rule other;

	if (!is_better_from_start(info, code, pc, addr, confidence, rule, &other))
		return confidence;
	*rule = other;
	return true;
}

/* Nothing is saved above the CFA, but the wrong rule of glibc's lazy binder on arm64 says so. */
static bool is_impossible(const struct frame_rule *rule)
{
	int index = rule_find(rule, rule->return_register);

	return index >= 0 && rule->registers[index].kind == REGISTER_SAVED &&
	       rule->registers[index].offset >= 0;
}

static void correct_stated(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
			   struct frame_rule *rule)
{
	bool interrupted = pc == addr;
	bool may_lag = interrupted && info->isa->rules_may_lag &&
		       rule->return_register == info->isa->link &&
		       code_is_near_frame_change(code, pc);
	struct frame_rule derived;

	if ((may_lag || is_impossible(rule)) && derive(info, code, pc, addr, &derived) &&
	    derived.kind == RULE_DERIVED &&
	    (is_impossible(rule) || memcmp(&derived.cfa, &rule->cfa, sizeof(rule->cfa)) != 0))
		*rule = derived;
	else if (interrupted)
		mark_red_zone(code, pc, rule);
}

static bool find_stated(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
			struct frame_rule *rule)
{
	/* On arm64, glibc declares the root only after the entry point's landing pad. */
	if (addr == info->entry_addr &&
	    cfi_rule(info->eh_frame, info->isa, addr + LANDING_PAD_SIZE, rule) &&
	    rule->kind == RULE_ROOT)
		return true;
	if (cfi_rule(info->eh_frame, info->isa, addr, rule))
		return true;
	if (is_entry_code(info, code, addr)) {
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
		return true;
	}
	/* An idiom is no reason to look for a debug file, or to leave a stack to the reader. */
	return !idiom_at(code, pc)->kind && !clone_side_at(code, pc) &&
	       cfi_rule(info->source.debug_frame(info->source.context, addr), info->isa, addr,
			rule);
}

/* A filter, since reading the code at every address would bring most of a binary into memory. */
static bool may_be_idiom(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->kind != RULE_STATED || rule->cfa.kind != REGISTER_IN_REGISTER ||
	       (rule->cfa.base == isa->sp && rule->cfa.offset <= isa_call_size(isa));
}

/* @rule is that of the path to the return, if there is one. */
static bool check_stated(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
			 enum confidence confidence, const struct frame_rule *stated,
			 struct frame_rule *rule)
{
	bool never_returns = rule->flags & RULE_NEVER_RETURNS;

	if (pc == addr)
		return derive(info, code, pc, addr, rule);
	if (confidence == CONFIDENCE_SURE || rule_derive_from_prologue(code, pc, false, rule))
		return true;
	/* Assembly with wrong rules returns sooner or later. */
	*rule = *stated;
	return never_returns;
}

/* The same for code without stated rules: whichever of the two derive() has passed over. */
static bool check_derived(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
			  enum confidence confidence, struct frame_rule *rule)
{
	struct frame_rule other;

	if (is_better_from_start(info, code, pc, addr, confidence, rule, &other)) {
		if (confidence >= CONFIDENCE_LIKELY)
			return true;
	} else if (!derive_from_either_start(info, code, pc, addr, &other)) {
		return pc == addr && confidence == CONFIDENCE_SURE && is_frameless(info->isa, rule);
	}
	*rule = other;
	return true;
}

/*
 * A rule from other evidence than the first: the path to the return against stated rules, and the
 * path from the start against the path to the return.
 */
static bool find_second_opinion(struct unwind_info *info, const struct code_span *code, u64 pc,
				u64 addr, struct frame_rule *rule)
{
	enum confidence confidence;
	struct frame_rule stated;
	bool is_found;
	u8 flags;

	if (clone_side_at(code, pc) == CLONE_CHILD) {
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
		return true;
	}
	if (pc == addr && rule_derive_in_switch(code, pc, rule)) {
		rule->flags |= RULE_IS_SECOND_OPINION;
		return true;
	}
	confidence = rule_derive_to_return(code, pc, pc == addr, rule);
	flags = rule->flags;
	is_found = find_stated(info, code, pc, addr, &stated) ?
			   check_stated(info, code, pc, addr, confidence, &stated, rule) :
			   check_derived(info, code, pc, addr, confidence, rule);
	rule->flags |= flags | RULE_IS_SECOND_OPINION;
	return is_found;
}

/* A tracer may put its own code in the place of a return address. That goes on to the true one. */
static bool is_detour(const struct code_span *code, u64 pc)
{
	struct frame_rule rule;

	return rule_derive_to_return(code, pc, true, &rule) >= CONFIDENCE_LIKELY &&
	       rule_find(&rule, rule.return_register) >= 0 &&
	       rule.registers[rule_find(&rule, rule.return_register)].kind == REGISTER_IN_REGISTER;
}

/* The function before one that starts at @pc may end with any rule. */
static bool may_start_function(struct unwind_info *info, u64 pc)
{
	u64 start_addr, end_addr;

	return isa_has_link(info->isa) ||
	       (pc % FUNCTION_ALIGNMENT == 0 &&
		(!cfi_row(info->eh_frame, pc - 1, &start_addr, &end_addr) || end_addr == pc));
}

static bool follows_no_call(struct unwind_info *info, u64 pc)
{
	return !unwind_info_call_before(info, pc) && !is_detour(code_of(info, pc - 1), pc);
}

/* Stated rules that give a frame to such code are believed. */
static bool launches_fiber(struct unwind_info *info, const struct code_span *code, u64 pc, u64 addr,
			   const struct frame_rule *stated)
{
	u64 start_addr, end_addr;
	struct launcher launcher;

	if (stated &&
	    (pc == addr || stated->kind != RULE_STATED ||
	     stated->return_register != info->isa->link || !is_frameless(info->isa, stated)))
		return false;
	launcher = launcher_at(code, pc, pc == addr);
	return launcher.addr &&
	       (launcher.is_sure || stated ||
		(info->source.find_function(info->source.context, addr, &start_addr, &end_addr) &&
		 start_addr >= launcher.addr));
}

static bool find(struct unwind_info *info, u64 pc, enum pc_kind kind, struct frame_rule *rule)
{
	u64 addr = pc - pc_bias(kind);
	const struct code_span *code = code_of(info, addr);
	enum clone_side side = CLONE_NEITHER;
	struct idiom idiom = { IDIOM_NONE };
	bool is_stated, is_odd;

	if (!code)
		return false;
	if (kind >= PC_MISSTATED)
		return find_second_opinion(info, code, pc, addr, rule);
	is_stated = find_stated(info, code, pc, addr, rule);
	is_odd = !is_stated || may_be_idiom(info->isa, rule);
	if (is_odd) {
		idiom = *idiom_at(code, pc);
		side = clone_side_at(code, pc);
	}

	if (idiom.kind == IDIOM_SIGNAL_RETURN)
		make_signal_rule(info->isa, idiom.context_offset, rule);
	else if (idiom.kind == IDIOM_FIBER_RETURN && kind == PC_RETURN &&
		 !info->isa->call_before(code, pc))
		*rule = (struct frame_rule){ .kind = RULE_ROOT, .flags = RULE_IS_FIBER_RETURN };
	else if (side == CLONE_CHILD ||
		 (is_odd && launches_fiber(info, code, pc, addr, is_stated ? rule : NULL)))
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
	else if (is_stated && rule->kind == RULE_STATED)
		correct_stated(info, code, pc, addr, rule);
	else if (!is_stated && !derive(info, code, pc, addr, rule))
		*rule = (struct frame_rule){ .kind = RULE_NONE };
	if (side == CLONE_BOTH)
		rule->flags |= RULE_ROOT_IF_CHILD;
	if (kind == PC_RETURN && rule->kind != RULE_SIGNAL && rule->kind != RULE_ROOT &&
	    (is_odd || may_start_function(info, pc)) && follows_no_call(info, pc))
		rule->flags |= RULE_FOLLOWS_NO_CALL;
	return true;
}

void unwind_info_find(struct unwind_info *info, u64 elf_pc, enum pc_kind kind,
		      struct frame_rule *rule)
{
	if (!find(info, elf_pc, kind, rule))
		*rule = (struct frame_rule){ .kind = RULE_NONE };
	if (rule_find(rule, info->isa->sp) < 0)
		rule_mark_plain(rule);
}

/* Each condition stands for a place above that would look at the instructions. */
bool unwind_info_row(struct unwind_info *info, u64 elf_addr, const struct frame_rule *rule,
		     u64 *start_addr, u64 *end_addr)
{
	const struct code_span *code = code_of(info, elf_addr);

	if (!code || info->isa->rules_may_lag || rule->flags != RULE_IS_PLAIN ||
	    may_be_idiom(info->isa, rule) ||
	    (rule->cfa.base == info->isa->sp && rule->cfa.offset < rule->saved_size) ||
	    !cfi_row(info->eh_frame, elf_addr, start_addr, end_addr))
		return false;
	*end_addr -= *end_addr % FUNCTION_ALIGNMENT == 0;
	*start_addr = MAX(*start_addr, code->addr);
	*end_addr = MIN(*end_addr, code->addr + code->size);
	return elf_addr < *end_addr &&
	       (info->entry_addr < *start_addr || info->entry_addr >= *end_addr);
}
