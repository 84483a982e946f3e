// SPDX-License-Identifier: GPL-2.0-only
/* The operations of Go's runtime. */
#include "runtime/go/goroutine_walk.h"
#include "runtime/go/rules.h"
#include "runtime/runtime.h"

/* The code starts with the runtime's, whose calls prove the frames around a switch of stacks. */
#define KEPT_CODE_SIZE (640 * KIB)
#define MAX_KEPT_DATA_SIZE (64 * MIB)

struct go_binary {
	struct go_table table;
	struct go_system_calls system_calls;
};

static void pieces_list(struct elf_input file, const struct elf_headers *headers, GArray *pieces)
{
	guint count = pieces->len;
	struct go_module module;

	if (!go_module_find(&module, file, headers, pieces)) {
		g_array_set_size(pieces, count);
		return;
	}
	module.text.size = MIN(module.text.size, KEPT_CODE_SIZE);
	module.function_data.size = MIN(module.function_data.size, MAX_KEPT_DATA_SIZE);
	g_array_append_vals(pieces, module.parts, GO_PART_COUNT);
	g_array_append_val(pieces, module.text);
	g_array_append_val(pieces, module.function_data);
}

static void *binary_open(struct cursor file, const struct elf_headers *headers)
{
	struct go_binary binary = {};

	return go_table_init(&binary.table, file, headers) ? g_memdup2(&binary, sizeof(binary)) :
							     NULL;
}

static void binary_close(void *context)
{
	struct go_binary *binary = context;

	go_table_deinit(&binary->table);
	table_deinit(&binary->system_calls.by_callee);
	g_free(binary);
}

static bool function_find(void *context, u64 addr, struct table_function *function)
{
	struct go_binary *binary = context;

	return go_table_function(&binary->table, addr, function);
}

static void frames_find(void *context, u64 addr, GArray *frames)
{
	struct go_binary *binary = context;

	go_table_frames(&binary->table, addr, frames);
}

static bool rule_find_at(void *context, u64 pc, enum pc_kind kind, struct frame_rule *rule,
			 struct addr_range *row)
{
	struct go_binary *binary = context;

	return go_rule_find(&binary->table, &binary->system_calls, pc, kind, rule, row);
}

static const struct code_table_ops go_code_table = {
	.list_pieces = pieces_list,
	.open = binary_open,
	.close = binary_close,
	.find_function = function_find,
	.find_frames = frames_find,
	.find_rule = rule_find_at,
};

const struct runtime_ops go_runtime = { "Go", "[go]", .code_table = &go_code_table,
					.live = &go_live };
