// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>

#include "analyze/annotate/address_counts.h"
#include "analyze/annotate/function_code.h"
#include "analyze/annotate/generated_code.h"
#include "resolve/binary.h"
#include "resolve/elf/frame_extents.h"
#include "resolve/elf/plt.h"

#define LARGEST_RANGE (2 * MIB)
/* How many bytes are shown from a sampled address on, if the function's extent is unknown. */
#define WINDOW_SIZE 128

/* An address with samples in the function's module: an ELF address, if there is a binary. */
struct sampled_addr {
	u64 addr;
	u64 symbol_addr; /* the start of its function, for an address in the kernel */
	const struct address_counts *counts;
	bool is_own; /* it belongs to the annotated function */
	bool spins;  /* its frame is named after that, and is no inlined call */
};

struct builder {
	struct function_code *code;
	const struct code_request *request;
	struct dataset *data;
	struct binary *binary; /* or NULL */
	GArray *addrs;	       /* struct sampled_addr, ascending */
};

static bool address_is_own(const struct builder *builder, const struct address_counts *counts,
			   bool *is_in_module)
{
	struct frames *frames = &builder->data->frames;
	struct expansion expansion = frames_expand(frames, counts->location);

	for (u32 i = 0; i < expansion.count; i++) {
		u32 id = expansion_frame(frames, expansion, i);

		*is_in_module = frame_get(frames, id)->module == builder->code->frame.module;
		if (id == builder->request->frame)
			return true;
	}
	return false;
}

static int addr_compare(const void *a, const void *b)
{
	return COMPARE(((const struct sampled_addr *)a)->addr,
		       ((const struct sampled_addr *)b)->addr);
}

static void addrs_list(struct builder *builder)
{
	array_for_each(struct address_counts, counts, builder->request->all_counts) {
		const struct location *location = resolver_location(
			builder->data->resolver, counts->location, DETAIL_FUNCTION);
		bool is_in_module = false;
		struct sampled_addr at = { location->addr, location->symbol_addr, counts,
					   address_is_own(builder, counts, &is_in_module),
					   location->spin.kind };

		if (at.is_own || (is_in_module && location->kind == LOCATION_BINARY))
			g_array_append_val(builder->addrs, at);
	}
}

/* Translates the addresses to those of vmlinux. Changes none, and fails, if it lacks any. */
static bool addrs_translate(struct builder *builder)
{
	g_autoptr(GArray) moved = g_array_copy(builder->addrs);
	u64 symbol_addr = 0, elf_addr = 0;

	g_array_sort(moved, addr_compare);
	array_for_each(struct sampled_addr, at, moved) {
		if (at->symbol_addr != symbol_addr)
			elf_addr = vmlinux_find(&builder->code->vmlinux, builder->code->frame.name,
						at->symbol_addr);
		if (!elf_addr)
			return false;
		symbol_addr = at->symbol_addr;
		at->addr += elf_addr - symbol_addr;
		at->symbol_addr = elf_addr;
	}
	memcpy(builder->addrs->data, moved->data, moved->len * sizeof(struct sampled_addr));
	return true;
}

static bool kernel_open(struct builder *builder, GError **error)
{
	const struct dataset *data = builder->data;
	const char *release = summary_capture(&data->summary, 0)->machine.kernel_release;

	if (!g_str_equal(builder->code->module.name, "[kernel]")) {
		builder->code->kernel_note = g_strdup_printf(
			"the code of kernel modules is not read, so these are offsets into the function; 'objdump -d' of the module shows what is there");
		return true;
	}
	if (!vmlinux_open(&builder->code->vmlinux, data->resolver, builder->request->vmlinux,
			  release, data->options.resolver.sysroot, error))
		return false;
	if (!builder->code->vmlinux.binary) {
		builder->code->kernel_note = g_strdup_printf(
			"a capture does not hold the kernel's code, so these are offsets into the function; install the debug package of kernel %s, or name its image with --vmlinux",
			release);
	} else if (!addrs_translate(builder)) {
		builder->code->kernel_note = g_strdup_printf(
			"%s is another build: it does not have this function where the recorded kernel had it",
			builder->code->vmlinux.path);
	} else {
		builder->code->kernel_note = g_strdup_printf(
			"the code is that of %s; a kernel patches some instructions when it boots",
			builder->code->vmlinux.path);
		builder->binary = builder->code->vmlinux.binary;
	}
	return true;
}

static bool symbol_is_annotated(const struct builder *builder, const struct elf_symbol *symbol)
{
	const struct frame *annotated = &builder->code->frame;

	return g_str_equal(symbol->name, annotated->name) &&
	       (!annotated->identity ||
		binary_function(builder->binary, symbol) == annotated->identity);
}

static bool call_is_annotated(const struct builder *builder, const struct source_frame *call)
{
	const struct frame *annotated = &builder->code->frame;

	return !g_strcmp0(call->function, annotated->name) &&
	       binary_inlined_function(builder->binary, call) == annotated->identity;
}

static struct code_range range_bound(const struct builder *builder, const struct sampled_addr *at)
{
	const char *function = builder->code->frame.function;
	const struct elf_symbol *symbol = binary_symbol(builder->binary, at->addr);
	const struct elf_file *file = binary_file(builder->binary);
	struct frame_extents extents = frame_extents_read(file);
	struct frame_extent extent = frame_extents_find(&extents, at->addr);
	struct code_range range = { function, .addr = extent.addr, .end_addr = extent.end_addr };
	struct cursor rest = elf_file_bytes_at(file, at->addr);

	if (symbol)
		range = (struct code_range){ binary_display_name(builder->binary, symbol),
					     symbol->linker_name, symbol->addr, symbol->end_addr,
					     .is_inliner = !at->symbol_addr && !at->spins &&
							   !symbol_is_annotated(builder, symbol) };
	else if (!builder->code->frame.unnamed && !at->symbol_addr && !at->spins)
		range = (struct code_range){ "[no symbol]", NULL, range.addr, range.end_addr,
					     .is_inliner = true };
	range.has_entry = !symbol || !strstr(symbol->linker_name, ".cold");
	if (at->addr < range.end_addr && range.end_addr - range.addr <= LARGEST_RANGE)
		return range;
	range.has_entry = false;
	range.addr = at->addr;
	range.end_addr = at->addr + CLAMP(cursor_left(&rest), 1, WINDOW_SIZE);
	return range;
}

static const char *address_name(struct builder *builder, u64 addr)
{
	const struct elf_symbol *symbol = binary_symbol(builder->binary, addr);
	g_autoptr(GString) name = g_string_new(
		symbol ? binary_display_name(builder->binary, symbol) : builder->code->module.name);

	if (symbol && strstr(symbol->linker_name, ".cold"))
		g_string_append(name, ".cold");
	if (!symbol || addr != symbol->addr)
		g_string_append_printf(name, "+0x%" PRIx64, symbol ? addr - symbol->addr : addr);
	return g_string_chunk_insert_const(builder->code->texts, name->str);
}

static const char *target_name(struct builder *builder, const struct disasm_insn *disasm)
{
	g_autofree char *imported = NULL;
	u64 addr = disasm->does.flow == FLOW_NEXT || disasm->does.flow == FLOW_LEAVE ?
			   0 :
			   disasm->does.target;

	if (disasm->slot_addr)
		imported = plt_slot_target(binary_file(builder->binary), disasm->slot_addr, &addr);
	if (imported)
		return g_string_chunk_insert_const(builder->code->texts, imported);
	return addr ? address_name(builder, addr) : NULL;
}

/* Gives @insn its frames, from the innermost to the outermost call of the annotated function. */
static void frames_set(struct builder *builder, const struct code_range *range, struct insn *insn)
{
	size_t count;
	const struct source_frame *frames =
		binary_source(builder->binary, insn->disasm.addr, &count);
	struct source_frame *kept;

	if (!builder->data->options.inlines) {
		frames += count - 1;
		count = 1;
	}
	count -= range->is_inliner;
	while (range->is_inliner && count && !call_is_annotated(builder, &frames[count - 1]))
		count--;
	if (!count)
		return;
	insn->frames = kept = g_memdup2(frames, count * sizeof(*frames));
	insn->frame_count = (u32)count;
	kept[count - 1].function = builder->code->frame.function;
}

static void insns_decode(struct builder *builder, struct code_range *range,
			 const struct sampled_addr *first, const struct sampled_addr *end)
{
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(u64));
	const struct elf_file *file = binary_file(builder->binary);
	g_autoptr(GArray) opcodes = NULL;

	for (const struct sampled_addr *at = first; at < end; at++)
		if (at->counts->self.samples)
			g_array_append_val(starts, at->addr);
	opcodes = disassemble(&(struct disassembly_request){
		file->header.e_machine, elf_file_bytes_at(file, range->addr), range->addr,
		range->end_addr, starts, builder->request->in_intel_syntax, builder->code->texts });
	range->has_code = opcodes;
	if (!opcodes)
		return;
	array_for_each(struct disasm_insn, disasm, opcodes) {
		struct insn insn = { *disasm, .target = target_name(builder, disasm) };

		g_array_append_val(range->insns, insn);
	}
}

static void insns_list(struct code_range *range, const struct sampled_addr *first,
		       const struct sampled_addr *end)
{
	for (const struct sampled_addr *at = first; at < end; at++) {
		struct insn insn = { .disasm = { .addr = at->addr, .does.size = 1 } };

		if (at == first || at->addr != at[-1].addr)
			g_array_append_val(range->insns, insn);
	}
}

static void range_fill(struct builder *builder, struct code_range *range,
		       const struct sampled_addr *first, const struct sampled_addr *end)
{
	const struct source_frame bare = { builder->code->frame.function };

	range->insns = g_array_new(FALSE, FALSE, sizeof(struct insn));
	range->blocks = g_array_new(FALSE, FALSE, sizeof(struct basic_block));
	if (builder->binary && !elf_file_is_outline(binary_file(builder->binary)))
		insns_decode(builder, range, first, end);
	if (!range->has_code)
		insns_list(range, first, end);
	array_for_each(struct insn, insn, range->insns) {
		insn->cause = insn->target_block = NO_INDEX;
		if (builder->binary) {
			frames_set(builder, range, insn);
		} else {
			insn->frames = g_memdup2(&bare, sizeof(bare));
			insn->frame_count = 1;
		}
	}
	for (const struct sampled_addr *at = first; at < end; at++) {
		struct insn *insn = range_insn(range, code_range_find(range, at->addr));

		tally_add(&insn->cost.self, at->counts->self);
		tally_add(&insn->cost.calls, at->counts->calls);
		tally_add(&insn->cost.exact, at->counts->exact);
	}
}

/* Adds the range around @seed. @first, like the result, is the first address in no range yet. */
static const struct sampled_addr *range_add(struct builder *builder,
					    const struct sampled_addr *first,
					    const struct sampled_addr *seed)
{
	const struct sampled_addr *last =
		&g_array_index(builder->addrs, struct sampled_addr, builder->addrs->len - 1);
	struct code_range range = { builder->code->frame.function,
				    .addr = MIN(seed->symbol_addr, seed->addr) };
	const struct sampled_addr *end = seed + 1;

	if (builder->binary) {
		range = range_bound(builder, seed);
		while (end <= last && end->addr < range.end_addr)
			end++;
	} else {
		while (end <= last && end->symbol_addr == seed->symbol_addr)
			end++;
		range.end_addr = end[-1].addr + 1;
	}
	while (first->addr < range.addr)
		first++;
	range_fill(builder, &range, first, end);
	g_array_append_val(builder->code->ranges, range);
	return end;
}

bool function_code_init(struct function_code *code, const struct code_request *request,
			GError **error)
{
	g_autoptr(GArray) addrs = g_array_new(FALSE, FALSE, sizeof(struct sampled_addr));
	struct dataset *data = request->data;
	struct builder builder = { code, request, data, .addrs = addrs };
	const struct sampled_addr *unused;

	code->frame = *frame_get(&data->frames, request->frame);
	code->module = *module_get(&data->frames, code->frame.module);
	code->texts = g_string_chunk_new(16 * KIB);
	code->ranges = g_array_new(FALSE, FALSE, sizeof(struct code_range));
	g_array_set_clear_func(code->ranges, code_range_clear);
	if (code->module.is_runtime) {
		generated_ranges_add(
			&(struct generated_request){ data, request->all_counts, request->frame,
						     request->in_intel_syntax, code->texts },
			code->ranges);
		return true;
	}
	builder.binary = resolver_binary(data->resolver, code->module.path, code->module.file_id);
	code->has_only_outline = builder.binary && elf_file_is_outline(binary_file(builder.binary));
	addrs_list(&builder);
	if (!code->module.file_id && !kernel_open(&builder, error))
		return false;
	g_array_sort(addrs, addr_compare);
	unused = &g_array_index(addrs, struct sampled_addr, 0);
	array_for_each(struct sampled_addr, at, addrs)
		if (at >= unused && at->is_own)
			unused = range_add(&builder, unused, at);
	return true;
}

void function_code_deinit(struct function_code *code)
{
	vmlinux_close(&code->vmlinux);
	g_clear_pointer(&code->ranges, g_array_unref);
	g_clear_pointer(&code->texts, g_string_chunk_free);
	g_free(code->kernel_note);
}
