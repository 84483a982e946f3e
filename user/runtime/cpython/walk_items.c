// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/walk_items.h"

#include "runtime/cpython/assembly.h"

/* Its head has the size of the rest, which would take most of the time. */
#define HASHED_LINES_SIZE (BYTES_DATA + 31)
/* In place of an object, which would start with its count of references. */
#define OUT_OF_REACH 0x8badc0de8badc0deULL

void cpython_item_emit(struct cpython_assembly *as, enum cpython_item_kind kind,
		       struct walk_operand value)
{
	walk_emit(as->program, walk_constant((u64)kind << 32));
	walk_emit(as->program, value);
}

/* Sets the size to that of the object, a string or else bytes, without its final NUL. */
static void object_measure(struct cpython_assembly *as, bool is_string, struct walk_label on_fault)
{
	struct walk_program *program = as->program;
	struct walk_label is_wide = label_new(as), done = label_new(as);

	walk_load(program, as->size, walk_plus(as->object, OBJECT_LENGTH), WORD, on_fault);
	if (!is_string) {
		apply(as, as->size, BLIP_WALK_ADD, BYTES_DATA);
		return;
	}
	walk_load(program, as->scratch, walk_plus(as->object, STRING_STATE), 1, on_fault);
	apply(as, as->scratch, BLIP_WALK_AND, 2 * STRING_IS_ASCII - 1);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_BELOW, walk_constant(STRING_IS_ASCII),
		    is_wide);
	walk_set(program, as->size, BLIP_WALK_ADD, walk_constant(as->layout->ascii_data));
	walk_jump(program, done);
	walk_place(program, is_wide);
	apply(as, as->scratch, BLIP_WALK_SHIFT_RIGHT, STRING_KIND_SHIFT);
	apply(as, as->scratch, BLIP_WALK_AND, STRING_KIND_MASK);
	walk_set(program, as->size, BLIP_WALK_MULTIPLY, walk_value(as->scratch));
	apply(as, as->size, BLIP_WALK_ADD, as->layout->compact_data);
	walk_place(program, done);
}

static void size_limit(struct cpython_assembly *as, u64 most)
{
	struct walk_label fits = label_new(as);

	walk_branch(as->program, as->size, BLIP_WALK_JUMP_IF_BELOW, walk_constant(most), fits);
	apply(as, as->size, BLIP_WALK_MOVE, most);
	walk_place(as->program, fits);
}

/* Leaves the hash in the size. The count of references is no part of it. */
static void object_hash(struct cpython_assembly *as, bool is_string, struct walk_label on_fault)
{
	object_measure(as, is_string, on_fault);
	if (!is_string)
		size_limit(as, HASHED_LINES_SIZE);
	apply(as, as->size, BLIP_WALK_SUBTRACT, OBJECT_LENGTH);
	walk_hash(as->program, as->size, walk_plus(as->object, OBJECT_LENGTH), on_fault);
}

static void key_mix(struct cpython_assembly *as, struct walk_register word)
{
	apply(as, as->key, BLIP_WALK_MULTIPLY, MIXER);
	walk_set(as->program, as->key, BLIP_WALK_ADD, walk_value(word));
}

static void field_mix(struct cpython_assembly *as, struct walk_register to, u32 offset, u8 size)
{
	field_load(as, to, as->code, offset, size);
	key_mix(as, to);
}

/*
 * A freed code object can come back with all its pointers the same, so the key is its contents.
 * One whose contents are out of reach is from before a fork. It goes by its pointers from then on,
 * since faults are dear.
 */
static void contents_mix(struct cpython_assembly *as, struct walk_label known)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label file_known = label_new(as), done = label_new(as);

	field_mix(as, as->object, layout->code_qualified_name, WORD);
	walk_branch(program, as->code, BLIP_WALK_JUMP_IF_SEEN, walk_value(as->key), known);
	object_hash(as, true, done);
	move(as, as->contents, as->size);
	field_load(as, as->object, as->code, layout->code_lines, WORD);
	object_hash(as, false, done);
	walk_set(program, as->contents, BLIP_WALK_ADD, walk_value(as->size));
	field_load(as, as->object, as->code, layout->code_file, WORD);
	walk_branch(program, as->object, BLIP_WALK_JUMP_IF_EQUAL, walk_value(as->file), file_known);
	object_hash(as, true, done);
	move(as, as->file, as->object);
	move(as, as->file_hash, as->size);
	walk_place(program, file_known);
	walk_set(program, as->key, BLIP_WALK_ADD, walk_value(as->contents));
	key_mix(as, as->file_hash);
	walk_place(program, done);
}

/* Appends the size and the bytes of the object at @offset in the code. */
static void object_emit(struct cpython_assembly *as, u32 offset, bool is_string)
{
	struct walk_program *program = as->program;
	struct walk_label unmeasured = label_new(as), unread = label_new(as);
	struct walk_label done = label_new(as);

	field_load(as, as->object, as->code, offset, WORD);
	object_measure(as, is_string, unmeasured);
	size_limit(as, is_string ? CPYTHON_MAX_STRING_SIZE : CPYTHON_MAX_LINES_SIZE);
	walk_emit(program, walk_value(as->size));
	walk_copy(program, walk_value(as->object), as->size, unread);
	walk_jump(program, done);
	walk_place(program, unmeasured);
	walk_emit(program, walk_constant(0));
	walk_place(program, unread);
	walk_emit(program, walk_constant(OUT_OF_REACH));
	walk_emit(program, walk_value(as->object));
	walk_place(program, done);
}

static struct cpython_object_copy object_read(struct cursor *output)
{
	u32 size = (u32)cursor_u64(output);
	struct cursor rest = *output, bytes;

	if (cursor_u64(&rest) == OUT_OF_REACH) {
		*output = rest;
		return (struct cpython_object_copy){ .missed_addr = cursor_u64(output) };
	}
	bytes = cursor_split(output, size);
	cursor_take(output, -size % WORD);
	return (struct cpython_object_copy){ bytes };
}

static void code_emit(struct cpython_assembly *as)
{
	const struct cpython_layout *layout = as->layout;
	struct walk_label is_code = label_new(as);

	/* Not by the address of PyCode_Type, which a program that embeds Python may have moved. */
	field_load(as, as->scratch, as->code, OBJECT_TYPE, WORD);
	walk_load(as->program, as->scratch, walk_plus(as->scratch, TYPE_OBJECT_SIZE), WORD,
		  is_code);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_NOT_EQUAL,
		    walk_constant(layout->code_size), as->broken);
	walk_place(as->program, is_code);
	cpython_item_emit(as, ITEM_CODE, walk_value(as->key));
	walk_emit(as->program, walk_value(as->code));
	field_load(as, as->scratch, as->code, layout->code_first_line, sizeof(u32));
	walk_emit(as->program, walk_value(as->scratch));
	if (layout->code_first_traceable)
		field_load(as, as->scratch, as->code, layout->code_first_traceable, sizeof(u32));
	walk_emit(as->program,
		  layout->code_first_traceable ? walk_value(as->scratch) : walk_constant(0));
	object_emit(as, layout->code_qualified_name, true);
	object_emit(as, layout->code_file, true);
	object_emit(as, layout->code_lines, false);
}

void cpython_code_copy_read(struct cursor *output, struct cpython_code_copy *copy)
{
	copy->addr = cursor_u64(output);
	copy->first_line = (u32)cursor_u64(output);
	copy->first_traceable = (u32)cursor_u64(output);
	copy->name = object_read(output);
	copy->file = object_read(output);
	copy->lines = object_read(output);
}

void cpython_frame_emit(struct cpython_assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label known = label_new(as), unread = label_new(as);

	code_load(as, as->object, as->frame);
	walk_branch(program, as->object, BLIP_WALK_JUMP_IF_EQUAL, walk_value(as->code), known);
	move(as, as->code, as->object);
	move(as, as->key, as->object);
	walk_load(program, as->scratch,
		  walk_plus(as->code, layout->code_version ?: layout->code_first_line), sizeof(u32),
		  unread);
	key_mix(as, as->scratch);
	/* From 3.12 code objects are numbered, though anew in each interpreter. */
	if (layout->code_version)
		field_mix(as, as->scratch, layout->code_lines, WORD);
	else
		contents_mix(as, known);
	walk_branch(program, as->code, BLIP_WALK_JUMP_IF_SEEN, walk_value(as->key), known);
	code_emit(as);
	walk_remember(program, as->code, walk_value(as->key));
	walk_jump(program, known);
	walk_place(program, unread);
	cpython_item_emit(as, ITEM_MISSED_CODE, walk_value(as->code));
	walk_place(program, known);
	field_load(as, as->scratch, as->frame, layout->frame_instruction, sizeof(u32));
	walk_emit(program, walk_value(as->scratch));
	walk_emit(program, walk_value(as->key));
}

void cpython_anchor_emit(struct cpython_assembly *as, struct walk_register anchor,
			 struct walk_register other)
{
	move(as, as->scratch, other);
	apply(as, as->scratch, BLIP_WALK_AND, G_MAXUINT32);
	walk_emit(as->program, walk_plus(as->scratch, (u64)ITEM_ANCHOR << 32));
	walk_emit(as->program, walk_value(anchor));
}
