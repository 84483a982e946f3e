/* SPDX-License-Identifier: GPL-2.0-only */
/* The registers of CPython's walk, and shorthands for its instructions. */
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/walk_program.h"

#define MIXER 0x9e3779b97f4a7c15ULL
#define WORD sizeof(u64)

struct cpython_assembly {
	struct walk_program *program;
	const struct cpython_layout *layout;
	struct walk_label broken;
	struct walk_register self, interpreter, thread, cframe, outer, frame;
	struct walk_register boundary;	      /* the first frame that is not @cframe's */
	struct walk_register code, key;	      /* the key is that of the last code that was met */
	struct walk_register file, file_hash; /* likewise */
	struct walk_register object, size, contents, scratch;
};

static inline struct walk_label label_new(struct cpython_assembly *as)
{
	return walk_label_new(as->program);
}

static inline struct walk_label label_here(struct cpython_assembly *as)
{
	struct walk_label label = label_new(as);

	walk_place(as->program, label);
	return label;
}

static inline void field_load(struct cpython_assembly *as, struct walk_register to,
			      struct walk_register base, u32 offset, u8 size)
{
	walk_load(as->program, to, walk_plus(base, offset), size, WALK_OR_END);
}

static inline void apply(struct cpython_assembly *as, struct walk_register reg,
			 enum blip_walk_op op, u64 constant)
{
	walk_set(as->program, reg, op, walk_constant(constant));
}

static inline void move(struct cpython_assembly *as, struct walk_register to,
			struct walk_register from)
{
	walk_set(as->program, to, BLIP_WALK_MOVE, walk_value(from));
}

static inline void jump_if_null(struct cpython_assembly *as, struct walk_register reg,
				struct walk_label to)
{
	walk_branch(as->program, reg, BLIP_WALK_JUMP_IF_EQUAL, walk_constant(0), to);
}

static inline void code_load(struct cpython_assembly *as, struct walk_register code,
			     struct walk_register frame)
{
	field_load(as, code, frame, as->layout->frame_code, WORD);
	if (as->layout->code_tag_mask)
		apply(as, code, BLIP_WALK_AND, ~(u64)as->layout->code_tag_mask);
}
