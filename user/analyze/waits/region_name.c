// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/waits/region_name.h"
#include "analyze/waits/sighting.h"
#include "base/text.h"
#include "resolve/disasm/call_operands.h"
#include "resolve/spin_finder.h"

/* Takes the line at which the function at @elf_addr begins. */
static void line_take(struct region_name *region, struct binary *binary, u64 elf_addr,
		      GStringChunk *texts)
{
	size_t count;
	const struct source_frame *frames = binary_source(binary, elf_addr, &count);
	const struct source_frame *outermost = &frames[count - 1];

	region->file = outermost->file ? g_string_chunk_insert_const(texts, outermost->file) : NULL;
	region->line = outermost->line - outermost->lead;
}

static bool outlined_take(struct region_name *region, const char *name, GStringChunk *texts)
{
	size_t parent_size;

	if (!function_is_outlined(name, &parent_size))
		return false;
	region->outlined = name;
	if (parent_size)
		region->function = text_intern(texts, g_strndup(name, parent_size));
	region->function = region->function ?: name;
	return true;
}

/*
 * Jumps leave no frames: a body may end with one, and so may the function that starts its region.
 * GCC gives the call no line of its own either, so the code is asked.
 */
static void site_name(struct region_name *region, struct resolver *resolver, u32 id,
		      GStringChunk *texts)
{
	const struct location *site = resolver_location(resolver, id, DETAIL_SOURCE);
	struct binary *binary = resolver_binary(resolver, site->path, site->file_id);
	struct call_operands call =
		binary ? call_operands_read(binary, site->addr) : (struct call_operands){};
	const struct elf_symbol *symbol =
		call.callee_addr ? binary_symbol(binary, call.callee_addr) : NULL;

	*region = (struct region_name){ site->frames[0].function, .module = site->module,
					site->frames[0].file, site->frames[0].line };
	if (!site->frames[0].line)
		region->function = resolver_function(resolver, id)->function;
	if (symbol && !symbol->is_plt && !symbol_is_of_runtime(symbol)) {
		region->function = symbol->name;
		line_take(region, binary, call.callee_addr, texts);
		return;
	}
	for (size_t i = 0; i < CALL_ARGUMENTS && !region->outlined; i++) {
		symbol = call.arguments[i] ? binary_symbol(binary, call.arguments[i]) : NULL;
		if (symbol && symbol->addr == call.arguments[i] &&
		    outlined_take(region, symbol->name, texts))
			line_take(region, binary, symbol->addr, texts);
	}
}

void region_name_find(struct region_name *region, struct resolver *resolver, u32 site, u32 body,
		      GStringChunk *texts)
{
	const struct location *outlined = body ? resolver_function(resolver, body - 1) : NULL;
	struct binary *binary =
		body ? resolver_binary(resolver, outlined->path, outlined->file_id) : NULL;

	*region = (struct region_name){};
	if (site)
		site_name(region, resolver, site - 1, texts);
	if (!binary || !outlined_take(region, outlined->function, texts))
		return;
	region->module = outlined->module;
	line_take(region, binary, outlined->addr, texts);
}
