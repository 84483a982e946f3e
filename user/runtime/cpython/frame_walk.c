// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/frame_walk.h"

#define MAX_OUTPUT BLIP_WALK_MAX_OUTPUT
/* pthread_self() is the thread pointer on x86-64, and on arm64 a descriptor's size below it. */
#define MAX_DESCRIPTOR_SIZE (4 * KIB)
/* In place of an object, which would start with its count of references. */
#define OUT_OF_REACH 0x8badc0de8badc0deULL
#define CHECKED_CALLERS 8
#define CHUNK_ALIGNMENT (4 * KIB)
#define MAX_CHUNK_HEAD_SIZE 40
#define MIXER 0x9e3779b97f4a7c15ULL
#define WORD sizeof(u64)

struct assembly {
	struct walk_program *program;
	const struct cpython_layout *layout;
	struct walk_label broken;
	struct walk_register self, interpreter, thread, cframe, outer, frame;
	struct walk_register boundary;	      /* the first frame that is not @cframe's */
	struct walk_register code, key;	      /* the key is that of the last code that was met */
	struct walk_register file, file_hash; /* likewise */
	struct walk_register object, size, contents, scratch;
};

static struct walk_label label_new(struct assembly *as)
{
	return walk_label_new(as->program);
}

static struct walk_label label_here(struct assembly *as)
{
	struct walk_label label = label_new(as);

	walk_place(as->program, label);
	return label;
}

static void field_load(struct assembly *as, struct walk_register to, struct walk_register base,
		       u32 offset, u8 size)
{
	walk_load(as->program, to, walk_plus(base, offset), size, WALK_OR_END);
}

static void apply(struct assembly *as, struct walk_register reg, enum blip_walk_op op, u64 constant)
{
	walk_set(as->program, reg, op, walk_constant(constant));
}

static void move(struct assembly *as, struct walk_register to, struct walk_register from)
{
	walk_set(as->program, to, BLIP_WALK_MOVE, walk_value(from));
}

static void jump_if_null(struct assembly *as, struct walk_register reg, struct walk_label to)
{
	walk_branch(as->program, reg, BLIP_WALK_JUMP_IF_EQUAL, walk_constant(0), to);
}

static void item_emit(struct assembly *as, enum cpython_item_kind kind, struct walk_operand value)
{
	walk_emit(as->program, walk_constant((u64)kind << 32));
	walk_emit(as->program, value);
}

/* Sets the size to that of the object, a string or else bytes, without its final NUL. */
static void object_measure(struct assembly *as, bool is_string, struct walk_label on_fault)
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

/* Leaves the hash in the size. The count of references is no part of it. */
static void object_hash(struct assembly *as, bool is_string, struct walk_label on_fault)
{
	object_measure(as, is_string, on_fault);
	apply(as, as->size, BLIP_WALK_SUBTRACT, OBJECT_LENGTH);
	walk_hash(as->program, as->size, walk_plus(as->object, OBJECT_LENGTH), on_fault);
}

static void key_mix(struct assembly *as, struct walk_register word)
{
	apply(as, as->key, BLIP_WALK_MULTIPLY, MIXER);
	walk_set(as->program, as->key, BLIP_WALK_ADD, walk_value(word));
}

static void field_mix(struct assembly *as, struct walk_register to, u32 offset, u8 size)
{
	field_load(as, to, as->code, offset, size);
	key_mix(as, to);
}

/*
 * A freed code object can come back with all its pointers the same, so the key is its contents.
 * One whose contents are out of reach is from before a fork. It goes by its pointers from then on,
 * since faults are dear.
 */
static void contents_mix(struct assembly *as, struct walk_label known)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label file_known = label_new(as), done = label_new(as);

	field_mix(as, as->scratch, layout->code_first_line, sizeof(u32));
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

/* Code objects are numbered, though anew in each interpreter. */
static void version_mix(struct assembly *as)
{
	field_mix(as, as->scratch, as->layout->code_version, sizeof(u32));
	field_mix(as, as->scratch, as->layout->code_lines, WORD);
}

/* Appends the size and the bytes of the object at @offset in the code. */
static void object_emit(struct assembly *as, u32 offset, bool is_string)
{
	struct walk_program *program = as->program;
	struct walk_label unmeasured = label_new(as), unread = label_new(as);
	struct walk_label fits = label_new(as), done = label_new(as);
	u64 most = is_string ? CPYTHON_MAX_STRING_SIZE : CPYTHON_MAX_LINES_SIZE;

	field_load(as, as->object, as->code, offset, WORD);
	object_measure(as, is_string, unmeasured);
	walk_branch(program, as->size, BLIP_WALK_JUMP_IF_BELOW, walk_constant(most), fits);
	apply(as, as->size, BLIP_WALK_MOVE, most);
	walk_place(program, fits);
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

static void code_emit(struct assembly *as)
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
	item_emit(as, ITEM_CODE, walk_value(as->key));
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

static void code_load(struct assembly *as, struct walk_register code, struct walk_register frame)
{
	field_load(as, code, frame, as->layout->frame_code, WORD);
	if (as->layout->code_tag_mask)
		apply(as, code, BLIP_WALK_AND, ~(u64)as->layout->code_tag_mask);
}

static void frame_emit(struct assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label known = label_new(as);

	code_load(as, as->object, as->frame);
	walk_branch(program, as->object, BLIP_WALK_JUMP_IF_EQUAL, walk_value(as->code), known);
	move(as, as->code, as->object);
	move(as, as->key, as->object);
	if (layout->code_version)
		version_mix(as);
	else
		contents_mix(as, known);
	walk_branch(program, as->code, BLIP_WALK_JUMP_IF_SEEN, walk_value(as->key), known);
	code_emit(as);
	walk_remember(program, as->code, walk_value(as->key));
	walk_place(program, known);
	field_load(as, as->scratch, as->frame, layout->frame_instruction, sizeof(u32));
	walk_emit(program, walk_value(as->scratch));
	walk_emit(program, walk_value(as->key));
}

/* Goes to @again with the caller's frame, unless there is none. */
static void caller_take(struct assembly *as, struct walk_label again)
{
	field_load(as, as->frame, as->frame, as->layout->frame_previous, WORD);
	walk_branch(as->program, as->frame, BLIP_WALK_JUMP_IF_NOT_EQUAL, walk_constant(0), again);
}

/* @other is a second address that has to be in the same C frame. */
static void anchor_emit(struct assembly *as, struct walk_register anchor,
			struct walk_register other)
{
	move(as, as->scratch, other);
	apply(as, as->scratch, BLIP_WALK_AND, G_MAXUINT32);
	walk_emit(as->program, walk_plus(as->scratch, (u64)ITEM_ANCHOR << 32));
	walk_emit(as->program, walk_value(anchor));
}

/* Finds the cframe's outer one. The outermost has none, and is not on the stack. */
static void outer_cframe_find(struct assembly *as, struct walk_label if_none)
{
	field_load(as, as->outer, as->cframe, as->layout->cframe_previous, WORD);
	jump_if_null(as, as->outer, if_none);
}

/* Goes to @again with the outer cframe, unless that leads down the stack, and so in a circle. */
static void outer_cframe_take(struct assembly *as, struct walk_label again)
{
	move(as, as->scratch, as->cframe);
	move(as, as->cframe, as->outer);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_BELOW, walk_value(as->cframe),
		    again);
}

static void cframes_emit(struct assembly *as)
{
	struct walk_label again, done = label_new(as);

	field_load(as, as->cframe, as->thread, as->layout->thread_cframe, WORD);
	again = label_here(as);
	outer_cframe_find(as, done);
	anchor_emit(as, as->cframe, as->cframe);
	outer_cframe_take(as, again);
	walk_place(as->program, done);
}

/* Up to 3.10. throw() links the generators that it passes, without a call of the loop. */
static void frame_objects_walk(struct assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label again, runs = label_new(as), next = label_new(as);

	if (layout->anchors == ANCHORS_EACH_FRAME)
		cframes_emit(as);
	again = label_here(as);
	field_load(as, as->scratch, as->frame, layout->frame_state, 1);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_EQUAL,
		    walk_constant(layout->running_state), runs);
	field_load(as, as->scratch, as->frame, layout->frame_instruction, sizeof(u32));
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_EQUAL, walk_constant(G_MAXUINT32),
		    runs);
	item_emit(as, ITEM_SUSPENDED, walk_constant(0));
	walk_jump(program, next);
	walk_place(program, runs);
	frame_emit(as);
	walk_place(program, next);
	caller_take(as, again);
}

static void jump_if_entry(struct assembly *as, struct walk_label to)
{
	field_load(as, as->scratch, as->frame, as->layout->frame_state, 1);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_constant(as->layout->entry_state), to);
}

/* Each cframe's frames are taken from itself: a new entry frame still has its last caller. */
static void cframes_walk(struct assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label next_cframe = label_here(as), again;
	struct walk_label at_end = label_new(as), done = label_new(as);
	bool has_entries = layout->anchors == ANCHORS_ENTRY_FRAMES;

	outer_cframe_find(as, done);
	field_load(as, as->boundary, as->outer, layout->cframe_frame, WORD);
	again = label_here(as);
	if (!has_entries)
		walk_branch(program, as->frame, BLIP_WALK_JUMP_IF_EQUAL, walk_value(as->boundary),
			    at_end);
	jump_if_null(as, as->frame, has_entries ? done : as->broken);
	if (has_entries)
		jump_if_entry(as, at_end);
	frame_emit(as);
	field_load(as, as->frame, as->frame, layout->frame_previous, WORD);
	walk_jump(program, again);
	walk_place(program, at_end);
	anchor_emit(as, as->cframe, has_entries ? as->frame : as->cframe);
	move(as, as->frame, as->boundary);
	outer_cframe_take(as, next_cframe);
	walk_place(program, done);
}

static void entry_frames_walk(struct assembly *as)
{
	struct walk_label is_entry = label_new(as), done = label_new(as), again = label_here(as);

	jump_if_entry(as, is_entry);
	frame_emit(as);
	caller_take(as, again);
	walk_jump(as->program, done);
	walk_place(as->program, is_entry);
	anchor_emit(as, as->frame, as->frame);
	caller_take(as, again);
	walk_place(as->program, done);
}

/* A new cframe is linked before it is filled, and may still point to a frame that was popped. */
static void popped_frame_refuse(struct assembly *as)
{
	struct walk_label is_live = label_new(as);

	field_load(as, as->scratch, as->thread, as->layout->thread_data_top, WORD);
	walk_branch(as->program, as->frame, BLIP_WALK_JUMP_IF_BELOW, walk_value(as->scratch),
		    is_live);
	field_load(as, as->scratch, as->thread, as->layout->thread_data_top + WORD, WORD);
	walk_branch(as->program, as->frame, BLIP_WALK_JUMP_IF_BELOW, walk_value(as->scratch),
		    as->broken);
	walk_place(as->program, is_live);
}

/* Frames that are no generator's lie end to end, except where a new chunk of memory starts. */
static void adjacency_check(struct assembly *as, struct walk_register caller,
			    struct walk_register callee, struct walk_register code)
{
	const struct cpython_layout *layout = as->layout;
	struct walk_label fits = label_new(as);

	code_load(as, code, caller);
	field_load(as, as->size, code, layout->code_frame_words[0], sizeof(u32));
	if (layout->code_frame_words[1]) {
		field_load(as, as->scratch, code, layout->code_frame_words[1], sizeof(u32));
		walk_set(as->program, as->size, BLIP_WALK_ADD, walk_value(as->scratch));
	}
	apply(as, as->size, BLIP_WALK_MULTIPLY, WORD);
	walk_set(as->program, as->size, BLIP_WALK_ADD, walk_plus(caller, layout->frame_head_size));
	walk_branch(as->program, as->size, BLIP_WALK_JUMP_IF_EQUAL, walk_value(callee), fits);
	move(as, as->scratch, callee);
	apply(as, as->scratch, BLIP_WALK_AND, CHUNK_ALIGNMENT - 1);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_constant(MAX_CHUNK_HEAD_SIZE), as->broken);
	walk_place(as->program, fits);
}

/*
 * A compiler may make a new frame the current one before it stores its caller. It then has the
 * caller of the last frame in that place, which may be dead and yet look whole.
 */
static void stale_caller_refuse(struct assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_register caller = as->outer, callee = as->object, count = as->boundary;
	struct walk_label again, is_other = label_new(as), done = label_new(as);

	field_load(as, as->scratch, as->frame, layout->frame_state, 1);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_EQUAL,
		    walk_constant(OWNED_BY_THREAD), done);
	code_load(as, as->size, as->frame);
	field_load(as, as->scratch, as->frame, layout->frame_instruction, WORD);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_plus(as->size, layout->code_size + 1), done);
	move(as, caller, as->frame);
	move(as, callee, as->frame);
	apply(as, count, BLIP_WALK_MOVE, CHECKED_CALLERS + 1);

	again = label_here(as);
	apply(as, count, BLIP_WALK_SUBTRACT, 1);
	jump_if_null(as, count, done);
	field_load(as, caller, caller, layout->frame_previous, WORD);
	jump_if_null(as, caller, done);
	field_load(as, as->scratch, caller, layout->frame_state, 1);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_EQUAL,
		    walk_constant(OWNED_BY_THREAD), is_other);
	adjacency_check(as, caller, callee, as->code);
	move(as, callee, caller);
	walk_jump(program, again);

	walk_place(program, is_other);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_EQUAL,
		    walk_constant(OWNED_BY_GENERATOR), done);
	walk_load(program, as->scratch, walk_plus(caller, GENERATOR_STATE), 1, WALK_OR_END);
	jump_if_null(as, as->scratch, again);
	walk_jump(program, as->broken);
	walk_place(program, done);
	apply(as, as->code, BLIP_WALK_MOVE, 0);
}

/*
 * Takes the innermost frame, if the thread state is this thread's and has one. Up to 3.11 a new
 * thread's state starts with its parent's ID.
 */
static void thread_try(struct assembly *as, struct walk_label or_else)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;

	walk_load(program, as->size, walk_plus(as->thread, layout->thread_id), WORD, or_else);
	move(as, as->scratch, as->self);
	walk_set(program, as->scratch, BLIP_WALK_SUBTRACT, walk_value(as->size));
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_constant(MAX_DESCRIPTOR_SIZE), or_else);
	item_emit(as, ITEM_THREAD, walk_constant(0));
	if (layout->thread_frame) {
		field_load(as, as->frame, as->thread, layout->thread_frame, WORD);
	} else {
		field_load(as, as->cframe, as->thread, layout->thread_cframe, WORD);
		walk_load(program, as->frame, walk_plus(as->cframe, layout->cframe_frame), WORD,
			  or_else);
	}
	jump_if_null(as, as->frame, or_else);
}

/* Searches the interpreter's list once, and then goes by a note, whose thread may have ended. */
static void thread_find(struct assembly *as, struct walk_label or_else)
{
	struct walk_program *program = as->program;
	struct walk_label search = label_new(as), found = label_new(as), next = label_new(as);
	struct walk_label try = label_new(as);

	move(as, as->object, as->interpreter);
	apply(as, as->object, BLIP_WALK_MULTIPLY, MIXER);
	walk_set(program, as->object, BLIP_WALK_ADD, walk_value(as->self));
	walk_set(program, as->thread, BLIP_WALK_RECALL, walk_value(as->object));
	jump_if_null(as, as->thread, search);
	walk_load(program, as->scratch, walk_plus(as->thread, THREAD_INTERPRETER), WORD, search);
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_EQUAL, walk_value(as->interpreter),
		    search);
	thread_try(as, search);
	walk_jump(program, found);

	walk_place(program, search);
	field_load(as, as->thread, as->interpreter, as->layout->interpreter_threads, WORD);
	walk_jump(program, try);
	walk_place(program, next);
	field_load(as, as->thread, as->thread, THREAD_NEXT, WORD);
	walk_place(program, try);
	jump_if_null(as, as->thread, or_else);
	thread_try(as, next);
	walk_note(program, walk_value(as->object), as->thread);
	walk_place(program, found);
}

/* A thread may be in several interpreters at once. The newest is first, and mostly innermost. */
void cpython_walk_assemble(struct walk_program *program, const struct cpython_layout *layout,
			   u64 runtime_addr)
{
	struct assembly as = { program, layout };
	struct walk_register *registers[] = {
		&as.self,      &as.interpreter, &as.thread, &as.cframe,	  &as.outer,
		&as.frame,     &as.boundary,	&as.code,   &as.key,	  &as.file,
		&as.file_hash, &as.object,	&as.size,   &as.contents, &as.scratch,
	};
	struct walk_label again, next, done;

	walk_begin(program, RUNTIME_CPYTHON, MAX_OUTPUT);
	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++)
		*registers[i] = walk_register_new(program);
	as.broken = label_new(&as);
	next = label_new(&as);
	done = label_new(&as);

	apply(&as, as.self, BLIP_WALK_THREAD_POINTER, 0);
	walk_load(program, as.interpreter,
		  walk_constant(runtime_addr + layout->runtime_interpreters), WORD, done);
	jump_if_null(&as, as.interpreter, done);
	again = label_here(&as);
	thread_find(&as, next);
	if (layout->thread_data_top) {
		popped_frame_refuse(&as);
		stale_caller_refuse(&as);
	}
	if (layout->anchors < ANCHORS_CFRAMES)
		frame_objects_walk(&as);
	else if (layout->thread_cframe)
		cframes_walk(&as);
	else
		entry_frames_walk(&as);
	walk_place(program, next);
	field_load(&as, as.interpreter, as.interpreter, layout->interpreter_next, WORD);
	walk_branch(program, as.interpreter, BLIP_WALK_JUMP_IF_NOT_EQUAL, walk_constant(0), again);
	walk_stop(program);

	walk_place(program, as.broken);
	item_emit(&as, ITEM_BROKEN, walk_constant(0));
	walk_place(program, done);
	walk_finish(program);
}
