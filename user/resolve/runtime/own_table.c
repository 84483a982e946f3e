// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/runtime/own_table.h"

#include "runtime/runtime.h"

struct own_table {
	const struct code_table_ops *ops;
	void *state;
	struct elf_headers headers;
	GHashTable *symbols; /* by address */
	GHashTable *origins; /* by the name of the function */
	const struct elf_symbol *last;
	GArray *frames;
};

struct own_table *own_table_new(const struct elf_file *file)
{
	struct own_table *table = g_new0(struct own_table, 1);
	bool is_elf = elf_headers_init(&table->headers,
				       (struct elf_input){ -1, elf_file_original(file) });

	for (u32 id = 0; is_elf && id < RUNTIME_COUNT && !table->state; id++) {
		table->ops = runtimes[id]->code_table;
		if (table->ops)
			table->state = table->ops->open(elf_file_original(file), &table->headers);
	}
	if (!table->state) {
		elf_headers_deinit(&table->headers);
		g_free(table);
		return NULL;
	}
	table->symbols = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
	table->origins = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	table->frames = g_array_new(FALSE, FALSE, sizeof(struct code_frame));
	return table;
}

void own_table_free(struct own_table *table)
{
	table->ops->close(table->state);
	elf_headers_deinit(&table->headers);
	g_hash_table_unref(table->symbols);
	g_hash_table_unref(table->origins);
	g_array_unref(table->frames);
	g_free(table);
}

const struct elf_symbol *own_table_symbol(struct own_table *table, u64 elf_addr)
{
	struct table_function function;
	struct elf_symbol *symbol;

	if (!table)
		return NULL;
	if (table->last && elf_addr >= table->last->addr && elf_addr < table->last->end_addr)
		return table->last;
	if (!table->ops->find_function(table->state, elf_addr, &function))
		return NULL;
	symbol = g_hash_table_lookup(table->symbols, &function.addr);
	if (!symbol) {
		symbol = g_new(struct elf_symbol, 1);
		*symbol = (struct elf_symbol){ function.addr, function.end_addr, function.name,
					       function.name };
		g_hash_table_insert(table->symbols, &symbol->addr, symbol);
	}
	return table->last = symbol;
}

static const struct function_origin *origin_get(struct own_table *table,
						const struct code_frame *frame)
{
	struct function_origin *origin = g_hash_table_lookup(table->origins, frame->function);

	if (!origin) {
		origin = g_new(struct function_origin, 1);
		*origin = (struct function_origin){ frame->is_generated ? NULL : frame->file,
						    .is_external = true };
		g_hash_table_insert(table->origins, (void *)frame->function, origin);
	}
	return origin;
}

bool own_table_frames(struct own_table *table, u64 elf_addr, GArray *frames)
{
	if (!own_table_symbol(table, elf_addr))
		return false;
	g_array_set_size(table->frames, 0);
	table->ops->find_frames(table->state, elf_addr, table->frames);
	array_for_each(const struct code_frame, frame, table->frames)
		g_array_append_val(
			frames, ((struct source_frame){ frame->function, frame->file, frame->line,
							origin_get(table, frame) }));
	return true;
}

bool own_table_rule(struct own_table *table, u64 elf_pc, enum pc_kind kind, struct frame_rule *rule,
		    struct addr_range *row)
{
	return table && table->ops->find_rule(table->state, elf_pc, kind, rule, row);
}
