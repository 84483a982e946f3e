// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/unwind_info.h"

#include <gelf.h>
#include <string.h>

#include "unwind/cfi.h"
#include "unwind/code/clone.h"
#include "unwind/code/derived_rule.h"
#include "unwind/decoder.h"
#include "unwind/instruction_analysis.h"
#include "unwind/isa_list.h"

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
static struct code_place place_of(const struct unwind_info *info, const struct code_span *code,
				  u64 pc, u64 addr)
{
	return (struct code_place){ code, pc, pc == addr, info->source.find_function,
				    info->source.context };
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
	struct code_place place = place_of(info, code, pc, addr);
	struct frame_rule derived;

	if ((may_lag || is_impossible(rule)) && rule_derive(&place, &derived) &&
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

/* A fiber may be given abort() to return to, and the function before that may end with a call. */
static bool starts_dead_end(struct unwind_info *info, const struct code_span *code, u64 pc,
			    const struct frame_rule *before)
{
	struct frame_rule rule;

	return !rule_is_frameless(info->isa, before) &&
	       cfi_rule(info->eh_frame, info->isa, pc, &rule) &&
	       rule_is_frameless(info->isa, &rule) &&
	       !rule_derive_to_return(code, pc, true, &rule) && rule.flags & RULE_NEVER_RETURNS;
}

static bool find_second_opinion(struct unwind_info *info, const struct code_span *code, u64 pc,
				u64 addr, struct frame_rule *rule)
{
	struct code_place place = place_of(info, code, pc, addr);
	struct frame_rule stated;
	bool is_stated = find_stated(info, code, pc, addr, &stated);

	if (clone_side_at(code, pc) == CLONE_CHILD)
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
	else if (is_stated && pc != addr && starts_dead_end(info, code, pc, &stated))
		*rule = (struct frame_rule){ .kind = RULE_ROOT, .flags = RULE_FOLLOWS_NO_CALL };
	else
		return rule_derive_second(&place, is_stated ? &stated : NULL, rule);
	return true;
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

static bool find(struct unwind_info *info, u64 pc, enum pc_kind kind, struct frame_rule *rule)
{
	u64 addr = pc - pc_bias(kind);
	const struct code_span *code = code_of(info, addr);
	struct code_place place = place_of(info, code, pc, addr);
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
		 (is_odd && place_launches_fiber(&place, is_stated ? rule : NULL)))
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
	else if (is_stated && rule->kind == RULE_STATED)
		correct_stated(info, code, pc, addr, rule);
	else if (!is_stated && !rule_derive(&place, rule))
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
