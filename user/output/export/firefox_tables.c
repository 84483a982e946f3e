// SPDX-License-Identifier: GPL-2.0-only
#include "output/export/firefox_tables.h"

#define MAX_COLUMNS 10
#define RESOURCE_LIBRARY 1

static const struct {
	const char *name;
	const char *columns[MAX_COLUMNS + 1];
} shapes[TABLE_COUNT] = {
	[TABLE_RESOURCES] = { "resourceTable", { "lib", "name", "host", "type" } },
	[TABLE_FUNCTIONS] = { "funcTable",
			      { "name", "resource", "fileName", "isJS", "relevantForJS",
				"lineNumber", "columnNumber" } },
	[TABLE_FRAMES] = { "frameTable",
			   { "func", "category", "line", "subcategory", "address", "inlineDepth",
			     "innerWindowID", "nativeSymbol", "implementation", "column" } },
	[TABLE_STACKS] = { "stackTable", { "frame", "prefix", "category", "subcategory" } },
	[TABLE_MARKERS] = { "markers",
			    { "name", "startTime", "endTime", "phase", "category", "data" } },
	[TABLE_SYMBOLS] = { "nativeSymbols", { "libIndex", "address", "name", "functionSize" } },
};

void firefox_tables_init(struct firefox_tables *tables, const struct tracks *tracks, json_t *thread)
{
	*tables = (struct firefox_tables){
		.tracks = tracks,
		.strings = json_set_array(thread, "stringArray"),
		.path = g_array_new(FALSE, FALSE, sizeof(u32)),
	};
	for (enum firefox_table i = 0; i < TABLE_COUNT; i++) {
		tables->tables[i] = json_set_object(thread, shapes[i].name);
		json_set_count(tables->tables[i], "length", 0);
		for (const char *const *column = shapes[i].columns; *column; column++)
			json_set_array(tables->tables[i], *column);
	}
}

void firefox_tables_deinit(struct firefox_tables *tables)
{
	for (enum firefox_table i = 0; i < TABLE_COUNT; i++)
		table_deinit(&tables->rows[i]);
	interner_deinit(&tables->string_ids);
	g_array_unref(tables->path);
}

/* Takes over @values, an array in the order of the columns. Returns the row. */
static u32 row_add(struct firefox_tables *tables, enum firefox_table kind, u64 id, json_t *values)
{
	json_t *table = tables->tables[kind], *length = json_object_get(table, "length");
	u32 row = (u32)json_integer_value(length);

	for (size_t i = 0; shapes[kind].columns[i]; i++)
		json_array_append(json_object_get(table, shapes[kind].columns[i]),
				  json_array_get(values, i));
	json_decref(values);
	json_integer_set(length, row + 1);
	table_put(&tables->rows[kind], id, row + 1);
	return row;
}

/* -1 if there is none yet. */
static int row_find(const struct firefox_tables *tables, enum firefox_table kind, u64 id)
{
	return (int)table_get(&tables->rows[kind], id) - 1;
}

static int string_add(struct firefox_tables *tables, const char *text)
{
	u32 id = interner_add_text(&tables->string_ids, text);

	if (id == json_array_size(tables->strings))
		json_array_append_new(tables->strings, json_name(text));
	return (int)id;
}

static json_t *integer_or_null(int value)
{
	return value < 0 ? json_null() : json_integer(value);
}

static enum firefox_category frame_category(const struct frames *frames, u32 id)
{
	const struct module *module = module_get(frames, frame_get(frames, id)->module);

	if (module->file_id)
		return CATEGORY_USER;
	if (g_str_equal(module->name, "[jit]"))
		return CATEGORY_JIT;
	return g_strv_contains((const char *[]){ "", "[unknown]", "[guest]", NULL }, module->name) ?
		       CATEGORY_OTHER :
		       CATEGORY_KERNEL;
}

/* The profile's libraries are the modules from the first on. */
static int resource_add(struct firefox_tables *tables, u32 module)
{
	const char *name = module_get(&tables->tracks->data->frames, module)->name;
	int row = row_find(tables, TABLE_RESOURCES, module);

	if (row >= 0 || module == MODULE_NONE)
		return row;
	return (int)row_add(
		tables, TABLE_RESOURCES, module,
		json_pack("[iini]", module - 1, string_add(tables, name), RESOURCE_LIBRARY));
}

static u32 function_add(struct firefox_tables *tables, const struct frame *frame)
{
	int name = string_add(tables, frame->function);
	u64 id = (u64)frame->module << 32 | (u32)name;
	json_t *files = json_object_get(tables->tables[TABLE_FUNCTIONS], "fileName");
	int row = row_find(tables, TABLE_FUNCTIONS, id);

	if (row < 0)
		row = (int)row_add(tables, TABLE_FUNCTIONS, id,
				   json_pack("[iinbbnn]", name, resource_add(tables, frame->module),
					     false, false));
	if (frame->file && json_is_null(json_array_get(files, (size_t)row)))
		json_array_set_new(files, (size_t)row,
				   json_integer(string_add(tables, frame->file)));
	return (u32)row;
}

static u32 frame_add(struct firefox_tables *tables, u32 id)
{
	const struct frames *frames = &tables->tracks->data->frames;
	const struct frame *frame = frame_get(frames, id);
	int row = row_find(tables, TABLE_FRAMES, id);

	if (row >= 0)
		return (u32)row;
	return row_add(tables, TABLE_FRAMES, id,
		       json_pack("[iioiiiinnn]", function_add(tables, frame),
				 frame_category(frames, id),
				 integer_or_null((int)frame->line ?: -1), 0, -1, 0, 0));
}

u32 firefox_stack_add(struct firefox_tables *tables, u32 stack)
{
	const struct tracks *tracks = tables->tracks;
	int row = -1;

	g_array_set_size(tables->path, 0);
	for (; stack != STACK_EMPTY && (row = row_find(tables, TABLE_STACKS, stack)) < 0;
	     stack = stacks_node(&tracks->stacks, stack).parent)
		g_array_append_val(tables->path, stack);
	for (u32 i = tables->path->len; i--;) {
		u32 id = g_array_index(tables->path, u32, i);
		u32 frame = stacks_node(&tracks->stacks, id).frame;

		row = (int)row_add(tables, TABLE_STACKS, id,
				   json_pack("[ioii]", frame_add(tables, frame),
					     integer_or_null(row),
					     frame_category(&tracks->data->frames, frame), 0));
	}
	return (u32)row;
}

void firefox_marker_add(struct firefox_tables *tables, const char *name, u64 from_ns, u64 until_ns)
{
	bool is_span = until_ns > from_ns;

	row_add(tables, TABLE_MARKERS, 0,
		json_pack("[ifoiin]", string_add(tables, name), share_of(from_ns, NS_PER_MS),
			  is_span ? json_real(share_of(until_ns, NS_PER_MS)) : json_null(), is_span,
			  CATEGORY_OTHER));
}
