// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/layout.h"

#define FIRST_DESCRIBED_MINOR 13
#define MAX_OFFSET MIB

/* clang-format off */
static const struct cpython_layout layouts[] = {
	{ .minor = 9, .anchors = ANCHORS_NONE,
	  .runtime_interpreters = 32, .interpreter_threads = 8,
	  .thread_id = 176, .thread_frame = 24,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_state = 116,
	  .running_state = 1,
	  .code_size = 176, .code_name = 112, .code_qualified_name = 112, .code_file = 104,
	  .code_lines = 120, .code_first_line = 40,
	  .ascii_data = 48, .compact_data = 72 },
	{ .minor = 10, .anchors = ANCHORS_EACH_FRAME,
	  .runtime_interpreters = 32, .interpreter_threads = 8,
	  .thread_id = 176, .thread_frame = 24, .thread_cframe = 48, .cframe_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_state = 83,
	  .running_state = 0xff, /* the top byte of a depth of -1 */
	  .code_size = 176, .code_name = 112, .code_qualified_name = 112, .code_file = 104,
	  .code_lines = 120, .code_first_line = 40,
	  .ascii_data = 48, .compact_data = 72 },
	{ .minor = 11, .anchors = ANCHORS_CFRAMES,
	  .runtime_interpreters = 40, .interpreter_threads = 16,
	  .thread_id = 152, .thread_cframe = 56, .thread_data_top = 304,
	  .cframe_frame = 8, .cframe_previous = 16,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
	  .frame_state = 69, .frame_is_entry = 68, .frame_head_size = 72,
	  .code_size = 184, .code_name = 120, .code_qualified_name = 128, .code_file = 112,
	  .code_lines = 136, .code_first_line = 72, .code_first_traceable = 168,
	  .code_frame_words = { 68, 76 },
	  .ascii_data = 48, .compact_data = 72 },
	{ .minor = 12, .anchors = ANCHORS_ENTRY_FRAMES,
	  .runtime_interpreters = 40, .interpreter_threads = 72,
	  .thread_id = 136, .thread_cframe = 56, .thread_data_top = 240, .cframe_previous = 8,
	  .frame_previous = 8, .frame_instruction = 56, .frame_state = 70, .entry_state = 3,
	  .code_size = 192, .code_name = 120, .code_qualified_name = 128, .code_file = 112,
	  .code_lines = 136, .code_first_line = 68, .code_first_traceable = 176, .code_version = 92,
	  .code_frame_words = { 76 },
	  .ascii_data = 40, .compact_data = 56 },
	{ .minor = 13, .anchors = ANCHORS_ENTRY_FRAMES,
	  .thread_id = 152, .thread_frame = 72, .thread_data_top = 240,
	  .frame_previous = 8, .frame_instruction = 56, .frame_state = 70, .entry_state = 3,
	  .code_size = 200, .code_name = 120, .code_qualified_name = 128, .code_file = 112,
	  .code_lines = 136, .code_first_line = 68, .code_first_traceable = 184, .code_version = 92,
	  .code_frame_words = { 76 },
	  .ascii_data = 40, .compact_data = 56 },
	{ .minor = 14, .anchors = ANCHORS_ENTRY_FRAMES,
	  .thread_id = 152, .thread_frame = 72, .thread_data_top = 240,
	  .frame_previous = 8, .frame_instruction = 56, .frame_state = 74, .entry_state = 3,
	  .code_tag_mask = 3,
	  .code_size = 208, .code_name = 120, .code_qualified_name = 128, .code_file = 112,
	  .code_lines = 136, .code_first_line = 68, .code_first_traceable = 192, .code_version = 92,
	  .code_frame_words = { 76 },
	  .ascii_data = 40, .compact_data = 56 },
};
/* clang-format on */

#define MEMBER(name) offsetof(struct cpython_layout, name)

/* The words of _Py_DebugOffsets. Offsets that vary by build are taken; the rest must agree. */
static const struct {
	size_t member;
	u8 words[CPYTHON_NEWEST_MINOR - FIRST_DESCRIBED_MINOR + 1];
	bool varies;
} descriptions[] = {
	{ MEMBER(runtime_interpreters), { 5, 5 }, true },
	{ MEMBER(interpreter_next), { 8, 8 }, true },
	{ MEMBER(interpreter_threads), { 9, 9 }, true },
	{ MEMBER(thread_frame), { 23, 26 } },
	{ MEMBER(thread_id), { 24, 27 } },
	{ MEMBER(frame_previous), { 29, 32 } },
	{ MEMBER(frame_code), { 30, 33 } },
	{ MEMBER(frame_instruction), { 31, 34 } },
	{ MEMBER(frame_state), { 33, 36 } },
	{ MEMBER(code_file), { 35, 40 } },
	{ MEMBER(code_name), { 36, 41 } },
	{ MEMBER(code_qualified_name), { 37, 42 } },
	{ MEMBER(code_lines), { 38, 43 } },
	{ MEMBER(code_first_line), { 39, 44 } },
	{ MEMBER(code_size), { 43, 48 } },
};

static bool description_read(struct cursor runtime, struct cpython_layout *layout)
{
	for (size_t i = 0; i < G_N_ELEMENTS(descriptions); i++) {
		u32 *member = G_STRUCT_MEMBER_P(layout, descriptions[i].member);
		u8 word = descriptions[i].words[layout->minor - FIRST_DESCRIBED_MINOR];
		struct cursor in = runtime;
		u64 offset;

		cursor_take(&in, word * sizeof(u64));
		offset = cursor_u64(&in);
		if (in.failed || (descriptions[i].varies ? offset > MAX_OFFSET : offset != *member))
			return false;
		*member = (u32)offset;
	}
	return true;
}

bool cpython_layout_find(u32 minor, struct cursor runtime, struct cpython_layout *layout)
{
	if (minor < CPYTHON_OLDEST_MINOR || minor > CPYTHON_NEWEST_MINOR)
		return false;
	*layout = layouts[minor - CPYTHON_OLDEST_MINOR];
	return minor < FIRST_DESCRIBED_MINOR || description_read(runtime, layout);
}
