/* SPDX-License-Identifier: GPL-2.0-only */
/* One ELF file that a process had mapped, with its symbols, source lines and unwind rules. */
#pragma once

#include <elfutils/libdw.h>

#include "resolve/elf/symtab.h"
#include "resolve/functions.h"
#include "resolve/locate/binary_files.h"
#include "unwind/pc_lookup.h"

/* For one thread. Each kind of information is read on first use, and kept until the end. */
struct binary;

/* Looks for the file with @finder, which must outlive the result. */
struct binary *binary_new(struct finder *finder, const char *path, const struct file_id *id);
/*
 * Takes over @file, which may be NULL. Returns NULL unless it is the binary @id. The result looks
 * for no other file, and is only for binary_rule() and binary_call_before().
 */
struct binary *binary_new_alone(struct elf_file *file, const struct file_id *id);
/* Whether a debug file could have changed one of its answers since the last call. */
bool binary_take_doubt(struct binary *binary);
void binary_free(struct binary *binary);

enum binary_state binary_state(const struct binary *binary);

/* The functions below are only for a binary whose state is BINARY_FOUND. */

const struct elf_file *binary_file(const struct binary *binary);
/* NULL for a machine that blip cannot unwind. */
struct unwind_info *binary_unwind_info(struct binary *binary);
/* The rules of .debug_frame, or NULL. Looks for the separate debug file: try .eh_frame first. */
Dwarf_CFI *binary_debug_frame(struct binary *binary);

/* What a walk asks about the program counter at @file_offset. Neither caches anything. */
void binary_rule(struct binary *binary, u64 file_offset, enum pc_kind kind,
		 struct frame_rule *rule);
/* As unwind_info_row() for that rule: how many bytes before and after the looked-up one have it. */
bool binary_rule_row(struct binary *binary, u64 file_offset, enum pc_kind kind,
		     const struct frame_rule *rule, u64 *before, u64 *after);
enum call_kind binary_call_before(struct binary *binary, u64 file_offset);

/* The address that ELF and DWARF use for the code at @file_offset. False outside all segments. */
bool binary_elf_addr(const struct binary *binary, u64 file_offset, u64 *elf_addr);
/* The same for a program counter, which as a return address may lie just past its segment. */
bool binary_elf_pc(const struct binary *binary, u64 file_offset, enum pc_kind kind, u64 *elf_pc);
/* The inverse of binary_elf_addr(). Returns @elf_addr itself if no segment holds it. */
u64 binary_file_offset(const struct binary *binary, u64 elf_addr);

/* The symbol table; for a stripped binary, with the symbols of its debug file. */
struct symtab *binary_symtab(struct binary *binary);
/* The function or stub that holds @elf_addr, or NULL. Reads no DWARF. */
const struct elf_symbol *binary_symbol(struct binary *binary, u64 elf_addr);
/* The start of the function that holds @elf_addr, by the unwind table; else @elf_addr. */
u64 binary_function_addr(const struct binary *binary, u64 elf_addr);
/* The function, piece or stub that holds @elf_addr, by the unwind table or else its symbol. */
bool binary_function_extent(struct binary *binary, u64 elf_addr, u64 *start_addr, u64 *end_addr);
/* Whether @elf_addr is in a section of PLT stubs. Cheap: it reads no symbols. */
bool binary_is_plt(const struct binary *binary, u64 elf_addr);

/* False if binary_source() cannot have more to say than binary_symbol(). */
bool binary_has_source(struct binary *binary, u64 elf_addr);
/*
 * The frames at @elf_addr, innermost first: the inlined calls, then the function itself under its
 * symbol's name. Each has the line that it is at. There is always at least one, and the array is
 * valid until the next call. For a return address, pass the address before it.
 */
const struct source_frame *binary_source(struct binary *binary, u64 elf_addr, size_t *count);

/*
 * Which function @symbol is a piece of; NULL if the symbol table has no other function of its name.
 * Reads DWARF only if there is such a twin.
 */
const struct function_identity *binary_twin(struct binary *binary, const struct elf_symbol *symbol);
/* The display name of @symbol: its name, with a tag if it has twins. */
const char *binary_display_name(struct binary *binary, const struct elf_symbol *symbol);
/* Which function @symbol is a piece of, also among those that are only inlined. Reads DWARF. */
const struct function_identity *binary_function(struct binary *binary,
						const struct elf_symbol *symbol);
/* The same for any but the last frame of binary_source(). */
const struct function_identity *binary_inlined_function(struct binary *binary,
							const struct source_frame *frame);
/* Enters the functions with the name and file of @other, from another build, so they get tags. */
void binary_seek_like(struct binary *binary, const struct function_identity *other);
/* Grows whenever a function that was returned above gets another display name. */
u32 binary_name_changes(const struct binary *binary);

/* What the line tables say of the source file @path, which binary_source() has named. */
struct source_facts binary_source_facts(const struct binary *binary, const char *path);
