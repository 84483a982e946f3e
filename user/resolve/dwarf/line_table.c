// SPDX-License-Identifier: GPL-2.0-only
#include <dwarf.h>

#include "resolve/dwarf/line_table.h"

#define MAX_FILE_INDEX 0xffffff

struct line_file {
	const char *name;
	u64 dir_index;
	const char *path; /* made on first use */
	struct source_facts facts;
};

struct line_row {
	u32 offset; /* from the start of its sequence */
	u32 line;
	u32 file_index : 24;
	u32 lead : 8; /* as in struct source_frame */
};

struct line_table {
	struct line_source source;
	GArray *dirs; /* of struct line_file */
	GArray *files;
	GArray *rows;
	struct ranges sequences; /* a value is the first row's index << 32 | the count of rows */
};

struct line_header {
	u16 version;
	u8 offset_size;
	u8 instruction_size;
	int line_base;
	u8 line_range;
	u8 opcode_base;
	const u8 *operand_counts; /* of the opcodes from 1 */
	struct cursor strings;
	struct cursor line_strings;
};

struct line_state {
	u64 addr;
	u64 line;
	u64 file_index;
	u64 sequence_addr;
	u32 first_row;
	bool is_no_statement;
	struct line_row statement; /* the first at the latest address that has one */
};

static const char *string_at(struct cursor section, u64 offset)
{
	cursor_take(&section, offset);
	return cursor_string(&section);
}

/* Reads one field of a directory or a file, into @text or as the result. */
static u64 form_read(struct cursor *cursor, const struct line_header *header, u64 form,
		     const char **text)
{
	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(cursor);
		return 0;
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		*text = string_at(form == DW_FORM_strp ? header->strings : header->line_strings,
				  cursor_uint(cursor, header->offset_size));
		return 0;
	case DW_FORM_udata:
		return cursor_varint(cursor);
	case DW_FORM_data1:
		return cursor_u8(cursor);
	case DW_FORM_data2:
		return cursor_u16(cursor);
	case DW_FORM_data4:
		return cursor_u32(cursor);
	case DW_FORM_data8:
		return cursor_u64(cursor);
	case DW_FORM_data16:
		cursor_take(cursor, SOURCE_MD5_SIZE);
		return 0;
	case DW_FORM_block:
		cursor_take(cursor, cursor_varint(cursor));
		return 0;
	default:
		cursor_fail(cursor);
		return 0;
	}
}

static void entries_read(struct cursor *cursor, const struct line_header *header, GArray *entries)
{
	u8 field_count = cursor_u8(cursor);
	const struct cursor first_field = *cursor;
	u64 count;

	for (u32 i = 0; i < 2U * field_count; i++)
		cursor_varint(cursor);
	count = cursor_varint(cursor);
	while (count-- && field_count && !cursor->failed) {
		struct cursor fields = first_field;
		struct line_file entry = { .name = "" };

		for (u8 i = 0; i < field_count; i++) {
			const char *text = "";
			u64 content = cursor_varint(&fields);
			u64 form = cursor_varint(&fields);
			const u8 *bytes = cursor->at;
			u64 number = form_read(cursor, header, form, &text);

			if (content == DW_LNCT_path)
				entry.name = text;
			else if (content == DW_LNCT_directory_index)
				entry.dir_index = number;
			else if (content == DW_LNCT_timestamp)
				entry.facts.unix_s = number;
			else if (content == DW_LNCT_size)
				entry.facts.size = number;
			else if (content == DW_LNCT_MD5 && form == DW_FORM_data16)
				entry.facts.md5 = bytes;
		}
		g_array_append_val(entries, entry);
	}
}

/* Before DWARF 5, entries count from 1, and directory 0 is that of the compilation. */
static void old_entries_read(struct cursor *cursor, struct line_table *table)
{
	struct line_file entry = { .name = "" };

	g_array_append_val(table->files, entry);
	entry.name = table->source.compile_dir ?: "";
	g_array_append_val(table->dirs, entry);
	while (*(entry.name = cursor_string(cursor)))
		g_array_append_val(table->dirs, entry);
	while (*(entry.name = cursor_string(cursor))) {
		entry.dir_index = cursor_varint(cursor);
		entry.facts.unix_s = cursor_varint(cursor);
		entry.facts.size = cursor_varint(cursor);
		g_array_append_val(table->files, entry);
	}
}

/* Leaves @unit at the start of the line program. */
static bool header_read(struct cursor *unit, struct line_header *header, struct line_table *table)
{
	struct cursor cursor;

	header->version = cursor_u16(unit);
	cursor_take(unit, header->version >= 5 ? 2 : 0); /* sizes of address and segment */
	cursor = cursor_split(unit, cursor_uint(unit, header->offset_size));
	header->instruction_size = cursor_u8(&cursor);
	cursor_take(&cursor, header->version >= 4 ? 2 : 1); /* VLIW operations, default is_stmt */
	header->line_base = (cursor_u8(&cursor) ^ 0x80) - 0x80;
	header->line_range = cursor_u8(&cursor);
	header->opcode_base = cursor_u8(&cursor);
	header->operand_counts = cursor_take(&cursor, (u64)header->opcode_base - 1);
	if (header->version >= 5) {
		entries_read(&cursor, header, table->dirs);
		entries_read(&cursor, header, table->files);
	} else {
		old_entries_read(&cursor, table);
	}
	return !cursor.failed && header->line_range && header->version >= 2 && header->version <= 5;
}

static u64 signed_varint_read(struct cursor *cursor)
{
	const u8 *start = cursor->at;
	u64 value = cursor_varint(cursor);
	size_t bits = 7 * (size_t)(cursor->at - start);

	if (bits && bits < 64 && (value >> (bits - 1) & 1))
		value |= UINT64_MAX << bits;
	return value;
}

/* Of the rows at one address, the last holds. */
static void row_add(struct line_table *table, struct line_state *state)
{
	GArray *rows = table->rows;
	struct line_row row, *last = NULL;

	if (rows->len == state->first_row)
		state->sequence_addr = state->addr;
	else
		last = &g_array_index(rows, struct line_row, rows->len - 1);
	row = (struct line_row){ (u32)(state->addr - state->sequence_addr), (u32)state->line,
				 (u32)MIN(state->file_index, MAX_FILE_INDEX) };
	if (!state->is_no_statement &&
	    (!state->statement.line || state->statement.offset != row.offset))
		state->statement = row;
	if (state->statement.line && state->statement.offset == row.offset &&
	    state->statement.file_index == row.file_index &&
	    row.line - state->statement.line <= UINT8_MAX)
		row.lead = (u8)(row.line - state->statement.line);
	if (last && last->offset == row.offset)
		*last = row;
	else if (!last || last->line != row.line || last->file_index != row.file_index)
		g_array_append_val(rows, row);
}

static void sequence_end(struct line_table *table, struct line_state *state)
{
	u32 count = table->rows->len - state->first_row;

	if (count && state->sequence_addr >= table->source.code_addr)
		ranges_add(&table->sequences, state->sequence_addr, state->addr,
			   (u64)state->first_row << 32 | count);
	else
		g_array_set_size(table->rows, state->first_row);
	*state = (struct line_state){ .line = 1, .file_index = 1, .first_row = table->rows->len };
}

static void extended_run(struct line_table *table, struct line_state *state,
			 struct cursor operation)
{
	u8 opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_end_sequence)
		sequence_end(table, state);
	else if (opcode == DW_LNE_set_address)
		state->addr = cursor_uint(&operation, MIN(cursor_left(&operation), sizeof(u64)));
}

static u64 special_advance(const struct line_header *header, u8 opcode)
{
	return (u64)((opcode - header->opcode_base) / header->line_range) *
	       header->instruction_size;
}

static void standard_run(struct line_table *table, const struct line_header *header,
			 struct line_state *state, u8 opcode, struct cursor *program)
{
	switch (opcode) {
	case 0:
		extended_run(table, state, cursor_split(program, cursor_varint(program)));
		break;
	case DW_LNS_copy:
		row_add(table, state);
		break;
	case DW_LNS_advance_pc:
		state->addr += cursor_varint(program) * header->instruction_size;
		break;
	case DW_LNS_advance_line:
		state->line += signed_varint_read(program);
		break;
	case DW_LNS_set_file:
		state->file_index = cursor_varint(program);
		break;
	case DW_LNS_negate_stmt:
		state->is_no_statement = !state->is_no_statement;
		break;
	case DW_LNS_const_add_pc:
		state->addr += special_advance(header, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		state->addr += cursor_u16(program);
		break;
	default:
		for (u8 i = 0; i < header->operand_counts[opcode - 1]; i++)
			cursor_varint(program);
	}
}

static bool program_run(struct line_table *table, const struct line_header *header,
			struct cursor program)
{
	struct line_state state = { .line = 1, .file_index = 1 };

	while (cursor_left(&program)) {
		u8 opcode = cursor_u8(&program);

		if (opcode < header->opcode_base) {
			standard_run(table, header, &state, opcode, &program);
			continue;
		}
		state.addr += special_advance(header, opcode);
		state.line += (u64)(header->line_base +
				    (opcode - header->opcode_base) % header->line_range);
		row_add(table, &state);
	}
	ranges_sort(&table->sequences);
	return !program.failed;
}

struct line_table *line_table_read(const struct line_source *source, u64 *bytes_read)
{
	struct line_table *table = g_new0(struct line_table, 1);
	struct cursor unit = elf_file_section(source->file, ".debug_line");
	struct line_header header = {
		.offset_size = 4,
		.strings = elf_file_section(source->file, ".debug_str"),
		.line_strings = elf_file_section(source->file, ".debug_line_str"),
	};
	u64 size;

	table->source = *source;
	table->dirs = g_array_new(FALSE, FALSE, sizeof(struct line_file));
	table->files = g_array_new(FALSE, FALSE, sizeof(struct line_file));
	table->rows = g_array_new(FALSE, FALSE, sizeof(struct line_row));
	cursor_take(&unit, source->offset);
	size = cursor_u32(&unit);
	if (size == UINT32_MAX) {
		size = cursor_u64(&unit);
		header.offset_size = 8;
	}
	unit = cursor_split(&unit, size);
	*bytes_read += cursor_left(&unit);
	if (header_read(&unit, &header, table) &&
	    (source->skips_lines || program_run(table, &header, unit)))
		return table;
	line_table_free(table);
	return NULL;
}

void line_table_free(struct line_table *table)
{
	g_array_unref(table->dirs);
	g_array_unref(table->files);
	g_array_unref(table->rows);
	ranges_deinit(&table->sequences);
	g_free(table);
}

u32 line_table_find(const struct line_table *table, u64 elf_addr, u64 *file_index, u8 *lead)
{
	const struct addr_range *sequence = ranges_find(&table->sequences, elf_addr);
	const struct line_row *row;

	if (!sequence)
		return 0;
	row = &g_array_index(table->rows, struct line_row, sequence->value >> 32);
	for (u32 count = (u32)sequence->value; count > 1; count -= count / 2) {
		if (row[count / 2].offset <= elf_addr - sequence->addr)
			row += count / 2;
	}
	*file_index = row->file_index;
	*lead = row->offset == elf_addr - sequence->addr ? row->lead : 0;
	return row->line;
}

static const char *dir_name(const struct line_table *table, u64 index)
{
	return index < table->dirs->len ? g_array_index(table->dirs, struct line_file, index).name :
					  "";
}

static char *path_join(const char *dir, const char *name)
{
	return g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(dir, name, NULL);
}

/* One spelling for each file, whichever way its units reached it. */
static char *path_tidy(const char *path)
{
	if (g_path_is_absolute(path))
		return g_canonicalize_filename(path, NULL);
	while (g_str_has_prefix(path, "./"))
		path += 2;
	return g_strdup(path);
}

const char *line_table_file(struct line_table *table, u64 file_index)
{
	g_autofree char *in_dir = NULL, *whole = NULL, *tidy = NULL;
	struct line_file *file;

	if (file_index >= table->files->len)
		return NULL;
	file = &g_array_index(table->files, struct line_file, file_index);
	if (file->path || !file->name[0])
		return file->path;
	in_dir = path_join(dir_name(table, file->dir_index), file->name);
	whole = path_join(file->dir_index ? dir_name(table, 0) : "", in_dir);
	tidy = path_tidy(whole);
	file->path = g_string_chunk_insert_const(table->source.paths, tidy);
	return file->path;
}

bool line_table_has_base_name(const struct line_table *table, const char *base_name)
{
	array_for_each(const struct line_file, file, table->files)
		if (g_str_equal(basename(file->name), base_name))
			return true;
	return false;
}

void line_table_source_facts(const struct line_table *table, const char *path,
			     struct source_facts *facts)
{
	static const u8 no_md5[SOURCE_MD5_SIZE];

	for (u32 i = 0; i < table->files->len; i++) {
		const struct line_file *file = &g_array_index(table->files, struct line_file, i);

		if (g_strcmp0(file->path, path) != 0)
			continue;
		/* Assemblers fill in zeros where only other files of the table have a sum. */
		if (file->facts.md5 && memcmp(file->facts.md5, no_md5, sizeof(no_md5)) != 0)
			facts->md5 = file->facts.md5;
		facts->unix_s = file->facts.unix_s ?: facts->unix_s;
		facts->size = file->facts.size ?: facts->size;
		array_for_each(struct line_row, row, table->rows)
			if (row->file_index == i)
				facts->last_line = MAX(facts->last_line, row->line);
	}
}
