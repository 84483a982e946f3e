// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/frame_walk.h"

#include "runtime/cpython/assembly.h"
#include "runtime/cpython/walk_items.h"

#define MAX_OUTPUT BLIP_WALK_MAX_OUTPUT
/* pthread_self() is the thread pointer on x86-64, and on arm64 a descriptor's size below it. */
#define MAX_DESCRIPTOR_SIZE (4 * KIB)
#define CHECKED_CALLERS 8
#define CHUNK_ALIGNMENT (4 * KIB)
#define MAX_CHUNK_HEAD_SIZE 40

/* Goes to @again with the caller's frame, unless there is none. */
static void caller_take(struct cpython_assembly *as, struct walk_label again)
{
	field_load(as, as->frame, as->frame, as->layout->frame_previous, WORD);
	walk_branch(as->program, as->frame, BLIP_WALK_JUMP_IF_NOT_EQUAL, walk_constant(0), again);
}

/* Finds the cframe's outer one. The outermost has none, and is not on the stack. */
static void outer_cframe_find(struct cpython_assembly *as, struct walk_label if_none)
{
	field_load(as, as->outer, as->cframe, as->layout->cframe_previous, WORD);
	jump_if_null(as, as->outer, if_none);
}

/* Goes to @again with the outer cframe, unless that leads down the stack, and so in a circle. */
static void outer_cframe_take(struct cpython_assembly *as, struct walk_label again)
{
	move(as, as->scratch, as->cframe);
	move(as, as->cframe, as->outer);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_BELOW, walk_value(as->cframe),
		    again);
}

static void cframes_emit(struct cpython_assembly *as)
{
	struct walk_label again, done = label_new(as);

	field_load(as, as->cframe, as->thread, as->layout->thread_cframe, WORD);
	again = label_here(as);
	outer_cframe_find(as, done);
	cpython_anchor_emit(as, as->cframe, as->cframe);
	outer_cframe_take(as, again);
	walk_place(as->program, done);
}

/* Up to 3.10. throw() links the generators that it passes, without a call of the loop. */
static void frame_objects_walk(struct cpython_assembly *as)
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
	cpython_item_emit(as, ITEM_SUSPENDED, walk_constant(0));
	walk_jump(program, next);
	walk_place(program, runs);
	cpython_frame_emit(as);
	walk_place(program, next);
	caller_take(as, again);
}

static void jump_if_entry(struct cpython_assembly *as, struct walk_label to)
{
	field_load(as, as->scratch, as->frame, as->layout->frame_state, 1);
	walk_branch(as->program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_constant(as->layout->entry_state), to);
}

/* Each cframe's frames are taken from itself: a new entry frame still has its last caller. */
static void cframes_walk(struct cpython_assembly *as)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;
	struct walk_label next_cframe = label_here(as), again;
	struct walk_label at_end = label_new(as), done = label_new(as);
	bool has_entries = layout->anchors == ANCHORS_ENTRY_FRAMES;

	outer_cframe_find(as, done);
	field_load(as, as->boundary, as->outer, layout->cframe_frame, WORD);
	if (!has_entries)
		walk_branch(program, as->frame, BLIP_WALK_JUMP_IF_EQUAL, walk_value(as->boundary),
			    at_end);
	again = label_here(as);
	jump_if_null(as, as->frame, has_entries ? done : as->broken);
	if (has_entries)
		jump_if_entry(as, at_end);
	cpython_frame_emit(as);
	if (!has_entries)
		move(as, as->object, as->frame);
	field_load(as, as->frame, as->frame, layout->frame_previous, WORD);
	if (has_entries) {
		walk_jump(program, again);
	} else {
		walk_branch(program, as->frame, BLIP_WALK_JUMP_IF_NOT_EQUAL,
			    walk_value(as->boundary), again);
		field_load(as, as->scratch, as->object, layout->frame_is_entry, 1);
		jump_if_null(as, as->scratch, as->broken);
	}
	walk_place(program, at_end);
	cpython_anchor_emit(as, as->cframe, has_entries ? as->frame : as->cframe);
	move(as, as->frame, as->boundary);
	outer_cframe_take(as, next_cframe);
	walk_place(program, done);
}

static void entry_frames_walk(struct cpython_assembly *as)
{
	struct walk_label is_entry = label_new(as), done = label_new(as), again = label_here(as);

	jump_if_entry(as, is_entry);
	cpython_frame_emit(as);
	caller_take(as, again);
	walk_jump(as->program, done);
	walk_place(as->program, is_entry);
	cpython_anchor_emit(as, as->frame, as->frame);
	caller_take(as, again);
	walk_place(as->program, done);
}

/* A new cframe is linked before it is filled, and may still point to a frame that was popped. */
static void popped_frame_refuse(struct cpython_assembly *as)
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
static void adjacency_check(struct cpython_assembly *as, struct walk_register caller,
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
static void stale_caller_refuse(struct cpython_assembly *as)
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
static void thread_try(struct cpython_assembly *as, struct walk_label or_else)
{
	struct walk_program *program = as->program;
	const struct cpython_layout *layout = as->layout;

	walk_load(program, as->size, walk_plus(as->thread, layout->thread_id), WORD, or_else);
	move(as, as->scratch, as->self);
	walk_set(program, as->scratch, BLIP_WALK_SUBTRACT, walk_value(as->size));
	walk_branch(program, as->scratch, BLIP_WALK_JUMP_IF_NOT_BELOW,
		    walk_constant(MAX_DESCRIPTOR_SIZE), or_else);
	cpython_item_emit(as, ITEM_THREAD, walk_constant(0));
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
static void thread_find(struct cpython_assembly *as, struct walk_label or_else)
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
	struct cpython_assembly as = { program, layout };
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
	cpython_item_emit(&as, ITEM_BROKEN, walk_constant(0));
	walk_place(program, done);
	walk_finish(program);
}
