// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/cpython/code_objects.h"

#include "runtime/cpython/line_table.h"

#define INSTRUCTION_SIZE 2
#define FETCH_INTERVAL_NS NS_PER_S
#define REPLACEMENT_CHARACTER 0xfffd

struct code_object {
	char *name;
	char *file;
	u32 instructions_addr; /* the lower half */
	u32 first_traceable;
	bool has_all_lines;
	u64 fetched_ns;		      /* if it is known only by its address */
	struct cpython_line start;    /* for a frame that is before its first instruction */
	struct cpython_line unlisted; /* for one that is past the last row */
	u32 row_count;
	struct cpython_line rows[];
};

static u64 field_read(struct cursor object, u32 offset, size_t size)
{
	cursor_take(&object, offset);
	return cursor_uint(&object, size);
}

/* NULL unless @object is a string that holds its own characters, as all but subclasses do. */
static char *string_decode(const struct cpython_layout *layout, struct cursor object)
{
	u64 state = field_read(object, STRING_STATE, 1);
	u64 length = field_read(object, OBJECT_LENGTH, sizeof(u64));
	size_t width = state >> STRING_KIND_SHIFT & STRING_KIND_MASK;
	GString *text;

	if (!(state & STRING_IS_COMPACT) || (width != 1 && width != 2 && width != 4))
		return NULL;
	cursor_take(&object, state & STRING_IS_ASCII ? layout->ascii_data : layout->compact_data);
	text = g_string_new(NULL);
	while (length-- && cursor_left(&object) >= width) {
		gunichar character = (gunichar)cursor_uint(&object, width);
		bool is_text = character && g_unichar_validate(character);

		g_string_append_unichar(text, is_text ? character : REPLACEMENT_CHARACTER);
	}
	return g_string_free(text, false);
}

/*
 * A walk cannot read a page that a forked child has not touched. What is there is old, and is taken
 * to be unchanged while the code at @field_addr still points to it.
 */
static struct cursor object_fetch(const struct cpython_codes *codes,
				  struct cpython_object_copy object, u64 field_addr, u8 *buffer,
				  size_t size)
{
	struct process_memory *memory = codes->host->memory;

	if (!object.missed_addr)
		return object.bytes;
	size = memory->read(memory, object.missed_addr, buffer, size);
	return cursor_over(buffer,
			   memory_word(memory, field_addr) == object.missed_addr ? size : 0);
}

static char *string_fetch(const struct cpython_codes *codes, struct cpython_object_copy object,
			  u64 field_addr)
{
	u8 buffer[CPYTHON_MAX_STRING_SIZE];

	return string_decode(codes->layout,
			     object_fetch(codes, object, field_addr, buffer, sizeof(buffer)));
}

static GArray *rows_fetch(const struct cpython_codes *codes, const struct cpython_code_copy *copy,
			  bool *has_all)
{
	u8 buffer[CPYTHON_MAX_LINES_SIZE];
	struct cursor table = object_fetch(
		codes, copy->lines, copy->addr + codes->layout->code_lines, buffer, sizeof(buffer));
	u64 size = field_read(table, OBJECT_LENGTH, sizeof(u64));
	GArray *rows;

	cursor_take(&table, BYTES_DATA);
	*has_all = !table.failed && size <= cursor_left(&table);
	rows = cpython_lines_decode(codes->layout->minor,
				    *has_all ? cursor_split(&table, size) : table,
				    copy->first_line);
	/* That of 3.9 would take all later instructions for its own. */
	if (!*has_all && rows->len)
		g_array_set_size(rows, rows->len - 1);
	return rows;
}

static struct code_object *code_find(const struct cpython_codes *codes, u64 key)
{
	return (void *)(uintptr_t)table_get(&codes->by_key, key);
}

static size_t size_of(const struct code_object *code)
{
	return sizeof(*code) + code->row_count * sizeof(*code->rows) + strlen(code->name) +
	       strlen(code->file);
}

static void code_free(struct cpython_codes *codes, struct code_object *code)
{
	if (!code)
		return;
	codes->size -= size_of(code);
	g_free(code->name);
	g_free(code->file);
	g_free(code);
}

/* In place of any that has @key. Does nothing without a name. */
static void code_put(struct cpython_codes *codes, u64 key, const struct cpython_code_copy *copy,
		     u64 fetched_ns)
{
	const struct cpython_layout *layout = codes->layout;
	char *name = string_fetch(codes, copy->name, copy->addr + layout->code_qualified_name);
	g_autoptr(GArray) rows = NULL;
	struct code_object *code;
	bool has_all_lines;

	if (!name)
		return;
	rows = rows_fetch(codes, copy, &has_all_lines);
	code = g_malloc(sizeof(*code) + rows->len * sizeof(*code->rows));
	*code = (struct code_object){
		.name = name,
		.file = string_fetch(codes, copy->file, copy->addr + layout->code_file) ?:
				g_strdup(""),
		.instructions_addr = (u32)copy->addr + layout->code_size,
		.first_traceable = copy->first_traceable,
		.has_all_lines = has_all_lines,
		.fetched_ns = fetched_ns,
		.start.line = copy->first_line,
		.row_count = rows->len,
	};
	if (rows->len)
		memcpy(code->rows, rows->data, rows->len * sizeof(*code->rows));
	code_free(codes, code_find(codes, key));
	table_put(&codes->by_key, key, (uintptr_t)code);
	codes->size += size_of(code);
}

void cpython_codes_add(struct cpython_codes *codes, u64 key, const struct cpython_code_copy *copy)
{
	if (!code_find(codes, key))
		code_put(codes, key, copy, 0);
}

/* Another object at that address would have touched the page, which then stays in reach a while. */
void cpython_codes_fetch(struct cpython_codes *codes, u64 addr, u64 time_ns)
{
	const struct cpython_layout *layout = codes->layout;
	const struct code_object *known = code_find(codes, addr);
	struct process_memory *memory = codes->host->memory;
	struct cpython_code_copy copy = { addr };

	if ((known && time_ns < known->fetched_ns + FETCH_INTERVAL_NS) ||
	    memory_word(memory, memory_word(memory, addr + OBJECT_TYPE) + TYPE_OBJECT_SIZE) !=
		    layout->code_size)
		return;
	copy.first_line = (u32)memory_uint(memory, addr + layout->code_first_line, sizeof(u32));
	if (layout->code_first_traceable)
		copy.first_traceable =
			(u32)memory_uint(memory, addr + layout->code_first_traceable, sizeof(u32));
	copy.name.missed_addr = memory_word(memory, addr + layout->code_qualified_name);
	copy.file.missed_addr = memory_word(memory, addr + layout->code_file);
	copy.lines.missed_addr = memory_word(memory, addr + layout->code_lines);
	code_put(codes, addr, &copy, time_ns);
}

void cpython_codes_clear(struct cpython_codes *codes)
{
	for (size_t i = 0; i < codes->by_key.capacity; i++)
		code_free(codes, (void *)(uintptr_t)codes->by_key.slots[i].value);
	table_deinit(&codes->by_key);
	*codes = (struct cpython_codes){ codes->layout, codes->host };
}

static struct cpython_line *row_find(struct code_object *code, u64 offset)
{
	u32 low = 0, high = code->row_count;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (code->rows[middle].end_offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low < code->row_count ? &code->rows[low] : &code->unlisted;
}

/* In bytes. It is one instruction less than 0 in a frame that has not begun. */
static s64 offset_of(const struct cpython_layout *layout, const struct code_object *code,
		     u32 instruction)
{
	if (layout->code_first_traceable)
		return (s32)(instruction - code->instructions_addr);
	return layout->minor == 9 && (s32)instruction >= 0 ?
		       instruction :
		       (s64)(s32)instruction * INSTRUCTION_SIZE;
}

enum cpython_frame_state cpython_codes_name(struct cpython_codes *codes,
					    const struct cpython_item *frame, u32 *id)
{
	struct code_object *code = code_find(codes, frame->value);
	struct cpython_line *row;
	s64 offset;

	if (!code)
		return FRAME_UNREAD;
	offset = offset_of(codes->layout, code, frame->instruction);
	if (offset < -INSTRUCTION_SIZE || offset % INSTRUCTION_SIZE)
		return FRAME_BROKEN;
	if (codes->layout->code_first_traceable &&
	    offset < (s64)code->first_traceable * INSTRUCTION_SIZE)
		return FRAME_HIDDEN;
	row = offset < 0 ? &code->start : row_find(code, offset);
	/* Tools that make code objects may give them no lines at all. */
	if (row == &code->unlisted && code->has_all_lines && code->row_count)
		return FRAME_BROKEN;
	if (!row->frame_id)
		row->frame_id = codes->host->frame_id(
			codes->host, (struct record_runtime_frame){ .function = code->name,
								    .file = code->file,
								    .line = row->line,
								    .tier = "" });
	*id = row->frame_id;
	return *id ? FRAME_NAMED : FRAME_UNREAD;
}
