// SPDX-License-Identifier: GPL-2.0-only
#include "unwind/unwind_info.h"

#include <gelf.h>
#include <string.h>

#include "resolve/elf/elf_file.h"
#include "unwind/cfi.h"
#include "unwind/instruction_analysis.h"

#define LANDING_PAD_SIZE 4
#define LONGEST_CALL_SIZE 8

struct unwind_info {
	struct binary *binary;
	const struct isa *isa;
	Dwarf_CFI *eh_frame;
	struct decoder decoder;
	GArray *segments;  /* of struct code */
	struct code piece; /* of an outline: the one that was last asked for */
	u64 entry_addr;
};

static void read_segments(struct unwind_info *book, Elf *elf)
{
	size_t file_size = 0, count = 0;
	const u8 *file = (const u8 *)elf_rawfile(elf, &file_size);
	GElf_Phdr header;

	elf_getphdrnum(elf, &count);
	for (size_t i = 0; file && i < count && gelf_getphdr(elf, (int)i, &header); i++) {
		struct code code = { book->isa, &book->decoder, .addr = header.p_vaddr };

		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X) ||
		    header.p_offset >= file_size)
			continue;
		code.bytes = file + header.p_offset;
		code.size = MIN(header.p_filesz, file_size - header.p_offset);
		g_array_append_val(book->segments, code);
	}
}

struct unwind_info *unwind_info_new(struct binary *binary)
{
	Elf *elf = binary_elf(binary);
	struct unwind_info *book;
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header) || !isa_of_machine(header.e_machine))
		return NULL;
	book = g_new(struct unwind_info, 1);
	*book = (struct unwind_info){
		.binary = binary,
		.isa = isa_of_machine(header.e_machine),
		.eh_frame = dwarf_getcfi_elf(elf),
		.segments = g_array_new(false, false, sizeof(struct code)),
		.entry_addr = header.e_entry,
	};
	read_segments(book, elf);
	return book;
}

void unwind_info_free(struct unwind_info *book)
{
	if (!book)
		return;
	dwarf_cfi_end(book->eh_frame);
	decoder_deinit(&book->decoder);
	g_array_unref(book->segments);
	g_free(book);
}

/* What an outline has of @segment around @elf_addr. It may be empty. */
static struct code piece_of(const struct elf_file *file, const struct code *segment, u64 elf_addr)
{
	u64 base = (u64)(segment->bytes - (const u8 *)g_bytes_get_data(file->bytes, NULL));
	const struct range *range = ranges_find(&file->pieces, base + (elf_addr - segment->addr));
	u64 start = range ? MAX(range->addr, base) - base : 0;
	u64 end = range ? MIN(range->end_addr - base, segment->size) : 0;

	return (struct code){ segment->isa, segment->decoder, segment->bytes + start,
			      segment->addr + start, end - start };
}

/* Valid until the next call. */
static const struct code *code_of(struct unwind_info *book, u64 elf_addr)
{
	const struct elf_file *file = binary_file(book->binary);

	array_for_each(const struct code, code, book->segments) {
		if (!code_at(code, elf_addr, 1))
			continue;
		if (!elf_file_is_outline(file))
			return code;
		book->piece = piece_of(file, code, elf_addr);
		return &book->piece;
	}
	return NULL;
}

enum call_kind unwind_info_call_before(struct unwind_info *book, u64 elf_addr)
{
	const struct code *code = code_of(book, elf_addr - 1);
	enum call_kind kind = code ? book->isa->call_before(code, elf_addr) : CALL_NONE;
	enum idiom_kind idiom = code && !kind ? idiom_at(code, elf_addr)->kind : IDIOM_NONE;

	if (idiom == IDIOM_SIGNAL_RETURN || idiom == IDIOM_FIBER_RETURN)
		return CALL_INDIRECT;
	if (!kind && code == &book->piece &&
	    !code_at(code, elf_addr - LONGEST_CALL_SIZE, LONGEST_CALL_SIZE))
		return CALL_UNSEEN;
	return kind;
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

static bool is_entry_code(const struct unwind_info *book, const struct code *code, u64 addr)
{
	return book->entry_addr && addr >= book->entry_addr && addr - book->entry_addr < KIB &&
	       addr < trace_entry_code(code, book->entry_addr);
}

/* A slot below the stack pointer is popped already, unless the way out still loads from it. */
static void mark_red_zone(const struct code *code, u64 pc, struct frame_rule *rule)
{
	struct frame_rule traced;
	bool is_traced = false;

	if (rule->cfa.kind != REGISTER_IN_REGISTER || rule->cfa.base != code->isa->sp)
		return;
	for (struct register_rule *register_rule = rule->register_rules;
	     register_rule < rule->register_rules + rule->count; register_rule++) {
		if (register_rule->kind != REGISTER_SAVED ||
		    (s64)rule->cfa.offset + register_rule->offset >= 0)
			continue;
		if (!is_traced && trace_to_return(code, pc, true, &traced) != TRACE_SURE)
			return;
		is_traced = true;
		if (rule_find(&traced, register_rule->reg) >= 0)
			register_rule->kind = REGISTER_IN_RED_ZONE;
	}
}

/* The cold part of a function has a symbol of its own, but is entered with the frame set up. */
static enum trace_grade trace_in_symbol(struct unwind_info *book, const struct code *code, u64 pc,
					u64 addr, struct frame_rule *rule)
{
	const struct symbol *symbol = binary_symbol(book->binary, addr);

	if (!symbol || symbol->is_plt || strstr(symbol->linker_name, ".cold"))
		return TRACE_FAILED;
	return trace_from_start(code, symbol->addr, symbol->end_addr, pc, rule);
}

static bool trace(struct unwind_info *book, const struct code *code, u64 pc, u64 addr,
		  struct frame_rule *rule)
{
	enum trace_grade grade = trace_to_return(code, pc, pc == addr, rule);
	struct frame_rule other;

	/* A CFA from memory is doubtful: the way there may store it, through another register. */
	if (grade == TRACE_SURE && rule->cfa.kind == REGISTER_IN_REGISTER)
		return true;
	if (trace_in_symbol(book, code, pc, addr, &other) < MAX(grade, TRACE_GUESSED))
		return grade;
	*rule = other;
	return true;
}

/* Nothing is saved above the CFA, but glibc's lazy binder on arm64 says so, and is off by that. */
static bool is_impossible(const struct frame_rule *rule)
{
	int index = rule_find(rule, rule->return_register);

	return index >= 0 && rule->register_rules[index].kind == REGISTER_SAVED &&
	       rule->register_rules[index].offset >= 0;
}

static void correct_stated(struct unwind_info *book, const struct code *code, u64 pc, u64 addr,
			   struct frame_rule *rule)
{
	bool interrupted = pc == addr;
	bool may_lag = interrupted && book->isa->rules_may_lag &&
		       rule->return_register == book->isa->link &&
		       trace_is_near_frame_change(code, pc);
	struct frame_rule traced;

	if ((may_lag || is_impossible(rule)) && trace(book, code, pc, addr, &traced) &&
	    traced.kind == RULE_TRACED &&
	    (is_impossible(rule) || memcmp(&traced.cfa, &rule->cfa, sizeof(rule->cfa)) != 0))
		*rule = traced;
	else if (interrupted)
		mark_red_zone(code, pc, rule);
}

static bool find_stated(struct unwind_info *book, const struct code *code, u64 addr,
			struct frame_rule *rule)
{
	/* On arm64, glibc declares the root only after the entry point's landing pad. */
	if (addr == book->entry_addr &&
	    cfi_rule(book->eh_frame, book->isa, addr + LANDING_PAD_SIZE, rule) &&
	    rule->kind == RULE_ROOT)
		return true;
	if (cfi_rule(book->eh_frame, book->isa, addr, rule))
		return true;
	if (is_entry_code(book, code, addr)) {
		*rule = (struct frame_rule){ .kind = RULE_ROOT };
		return true;
	}
	return !binary_is_plt(book->binary, addr) &&
	       cfi_rule(binary_debug_frame(book->binary), book->isa, addr, rule);
}

/* Reading the code at every address would bring most of a large binary into memory. */
static bool may_be_idiom(const struct isa *isa, const struct frame_rule *rule)
{
	return rule->kind != RULE_STATED || rule->cfa.kind != REGISTER_IN_REGISTER ||
	       (rule->cfa.base == isa->sp && rule->cfa.offset <= isa_call_size(isa));
}

static bool find(struct unwind_info *book, u64 pc, enum site_use use, struct frame_rule *rule)
{
	u64 addr = use == SITE_RETURN ? pc - 1 : pc;
	const struct code *code = code_of(book, addr);
	struct idiom idiom = { IDIOM_NONE };
	bool is_stated;

	if (!code)
		return false;
	if (use == SITE_RETRACED)
		return trace(book, code, pc, addr, rule);
	is_stated = find_stated(book, code, addr, rule);
	if (!is_stated || may_be_idiom(book->isa, rule))
		idiom = *idiom_at(code, pc);

	if (idiom.kind == IDIOM_SIGNAL_RETURN)
		make_signal_rule(book->isa, idiom.context_offset, rule);
	else if (idiom.kind == IDIOM_FIBER_RETURN && use == SITE_RETURN &&
		 !book->isa->call_before(code, pc))
		*rule = (struct frame_rule){ .kind = RULE_ROOT, .flags = RULE_IS_FIBER_RETURN };
	else if (is_stated && rule->kind == RULE_STATED)
		correct_stated(book, code, pc, addr, rule);
	else if (!is_stated && !trace(book, code, pc, addr, rule))
		return false;
	if (idiom.kind == IDIOM_CLONE_RETURN)
		rule->flags |= RULE_ROOT_IF_CHILD;
	return true;
}

static void classify(struct frame_rule *rule)
{
	s32 lowest = 0;

	if (rule->kind >= RULE_ROOT || rule->kind == RULE_SIGNAL ||
	    rule->cfa.kind != REGISTER_IN_REGISTER)
		return;
	for (u8 i = 0; i < rule->count; i++) {
		const struct register_rule *register_rule = &rule->register_rules[i];

		if (register_rule->kind != REGISTER_SAVED ||
		    register_rule->offset > -(s32)sizeof(u64) || register_rule->offset == INT32_MIN)
			return;
		lowest = MIN(lowest, register_rule->offset);
	}
	rule->flags |= RULE_IS_PLAIN;
	rule->saved_size = -lowest;
}

void unwind_info_find(struct unwind_info *book, u64 elf_pc, enum site_use use,
		      struct frame_rule *rule)
{
	if (!find(book, elf_pc, use, rule))
		*rule = (struct frame_rule){ .kind = RULE_NONE };
	if (rule_find(rule, book->isa->sp) < 0)
		classify(rule);
}
