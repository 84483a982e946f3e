// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/layout.h"

#include "runtime/exports.h"

#define OLDEST_VERSION 17
#define MAX_ENTRIES 4096
#define MAX_ENTRY_SIZE 128
#define MAX_NAME_SIZE 128
#define WINDOW_SIZE (4 * KIB)

#define EXPORT(table, member, name)                                                            \
	{                                                                                      \
		"gHotSpotVM" name, offsetof(struct jvm_image, tables[VM_TABLE_##table].member) \
	}

static const struct {
	const char *name;
	size_t offset;
} exports[] = {
	EXPORT(STRUCTS, entries, "Structs"),
	EXPORT(STRUCTS, stride, "StructEntryArrayStride"),
	EXPORT(STRUCTS, type_name, "StructEntryTypeNameOffset"),
	EXPORT(STRUCTS, field_name, "StructEntryFieldNameOffset"),
	EXPORT(STRUCTS, is_static, "StructEntryIsStaticOffset"),
	EXPORT(STRUCTS, value, "StructEntryOffsetOffset"),
	EXPORT(STRUCTS, address, "StructEntryAddressOffset"),
	EXPORT(TYPES, entries, "Types"),
	EXPORT(TYPES, stride, "TypeEntryArrayStride"),
	EXPORT(TYPES, type_name, "TypeEntryTypeNameOffset"),
	EXPORT(TYPES, value, "TypeEntrySizeOffset"),
};

#define NEEDED(member, ...)                                \
	{                                                  \
		offsetof(struct jvm_layout, member), true, \
		{                                          \
			__VA_ARGS__                        \
		}                                          \
	}
#define OPTIONAL(member, ...)                               \
	{                                                   \
		offsetof(struct jvm_layout, member), false, \
		{                                           \
			__VA_ARGS__                         \
		}                                           \
	}

/* A name without "::" stands for the size of that type. Some members have changed their names. */
static const struct wanted_member {
	size_t offset;
	bool is_needed;
	const char *names[2];
} wanted_members[] = {
	NEEDED(version_addr, "Abstract_VM_Version::_vm_major_version"),
	NEEDED(heaps_addr, "CodeCache::_heaps"),
	NEEDED(interpreter_addr, "AbstractInterpreter::_code"),
	NEEDED(call_stub_return_addr, "StubRoutines::_call_stub_return_address"),
	OPTIONAL(perf_start_addr, "PerfMemory::_start"),
	NEEDED(java_heap_addr, "Universe::_collectedHeap"),
	NEEDED(collection_count, "CollectedHeap::_total_collections"),
	NEEDED(growable_array.length, "GrowableArrayBase::_len"),
	NEEDED(growable_array.data, "GrowableArray<int>::_data"),
	NEEDED(heap.size, "CodeHeap"),
	NEEDED(heap.memory, "CodeHeap::_memory"),
	NEEDED(heap.segment_map, "CodeHeap::_segmap"),
	NEEDED(heap.segment_shift, "CodeHeap::_log2_segment_size"),
	NEEDED(heap.low, "VirtualSpace::_low"),
	NEEDED(heap.reserved_high, "VirtualSpace::_high_boundary"),
	NEEDED(heap.block_size, "HeapBlock"),
	NEEDED(heap.block_is_used, "HeapBlock::Header::_used"),
	NEEDED(blob.name, "CodeBlob::_name"),
	NEEDED(blob.size, "CodeBlob::_size"),
	NEEDED(blob.frame_size, "CodeBlob::_frame_size"),
	NEEDED(blob.data_offset, "CodeBlob::_data_offset"),
	OPTIONAL(blob.code_begin, "CodeBlob::_code_begin"),
	OPTIONAL(blob.code_offset, "CodeBlob::_code_offset"),
	OPTIONAL(blob.relocation_size, "CodeBlob::_relocation_size"),
	OPTIONAL(blob.mutable_data, "CodeBlob::_mutable_data"),
	OPTIONAL(blob.mutable_data_size, "CodeBlob::_mutable_data_size"),
	NEEDED(nmethod.size, "nmethod"),
	NEEDED(nmethod.method, "nmethod::_method", "CompiledMethod::_method"),
	NEEDED(nmethod.compile_id, "nmethod::_compile_id"),
	NEEDED(nmethod.level, "nmethod::_comp_level"),
	NEEDED(nmethod.state, "nmethod::_state"),
	NEEDED(nmethod.entry_bci, "nmethod::_entry_bci"),
	NEEDED(nmethod.original_pc_offset, "nmethod::_orig_pc_offset"),
	OPTIONAL(nmethod.verified_entry, "nmethod::_verified_entry_point"),
	OPTIONAL(nmethod.verified_entry_offset, "nmethod::_verified_entry_offset"),
	NEEDED(nmethod.osr_entry, "nmethod::_osr_entry_point"),
	OPTIONAL(nmethod.deopt, "CompiledMethod::_deopt_handler_begin"),
	OPTIONAL(nmethod.deopt_offset, "nmethod::_deopt_handler_offset",
		 "nmethod::_deopt_handler_entry_offset"),
	OPTIONAL(nmethod.handle_deopt, "CompiledMethod::_deopt_mh_handler_begin"),
	OPTIONAL(nmethod.handle_deopt_offset, "nmethod::_deopt_mh_handler_offset"),
	OPTIONAL(nmethod.metadata_offset, "nmethod::_metadata_offset"),
	OPTIONAL(nmethod.scopes_begin, "CompiledMethod::_scopes_data_begin"),
	OPTIONAL(nmethod.scopes_offset, "nmethod::_scopes_data_offset"),
	NEEDED(nmethod.pcs_offset, "nmethod::_scopes_pcs_offset"),
	OPTIONAL(nmethod.dependencies_offset, "nmethod::_dependencies_offset"),
	OPTIONAL(nmethod.immutable_data, "nmethod::_immutable_data"),
	OPTIONAL(nmethod.immutable_data_size, "nmethod::_immutable_data_size"),
	NEEDED(pc_desc.size, "PcDesc"),
	NEEDED(pc_desc.pc_offset, "PcDesc::_pc_offset"),
	NEEDED(pc_desc.scope_offset, "PcDesc::_scope_decode_offset"),
	NEEDED(interpreter.buffer, "StubQueue::_stub_buffer"),
	NEEDED(interpreter.end, "StubQueue::_queue_end"),
	NEEDED(interpreter.codelet_size, "InterpreterCodelet::_size"),
	NEEDED(interpreter.codelet_description, "InterpreterCodelet::_description"),
	NEEDED(const_method_of, "Method::_constMethod"),
	NEEDED(const_method.size, "ConstMethod"),
	NEEDED(const_method.pool, "ConstMethod::_constants"),
	NEEDED(const_method.word_count, "ConstMethod::_constMethod_size"),
	NEEDED(const_method.flags, "ConstMethod::_flags._flags", "ConstMethod::_flags"),
	NEEDED(const_method.code_size, "ConstMethod::_code_size"),
	NEEDED(const_method.name_index, "ConstMethod::_name_index"),
	NEEDED(const_method.signature_index, "ConstMethod::_signature_index"),
	NEEDED(pool.size, "ConstantPool"),
	NEEDED(pool.holder, "ConstantPool::_pool_holder"),
	NEEDED(pool.cache, "ConstantPool::_cache"),
	NEEDED(pool.file_index, "ConstantPool::_source_file_name_index"),
	NEEDED(klass.name, "Klass::_name"),
	NEEDED(klass.methods, "InstanceKlass::_methods"),
	NEEDED(klass.methods_data, "Array<Method*>::_data"),
	NEEDED(klass.loader, "Klass::_class_loader_data"),
	NEEDED(loader.older, "ClassLoaderData::_next"),
	NEEDED(loader.object, "ClassLoaderData::_class_loader"),
	NEEDED(symbol.length, "Symbol::_length"),
	NEEDED(symbol.body, "Symbol::_body"),
};

bool jvm_image_init(struct jvm_image *image, struct elf_input file,
		    const struct elf_headers *headers)
{
	*image = (struct jvm_image){ headers->header.e_machine };
	for (size_t i = 0; i < G_N_ELEMENTS(exports); i++) {
		Elf64_Sym symbol;

		if (!elf_export_find(file, headers, exports[i].name, &symbol))
			return false;
		G_STRUCT_MEMBER(u64, image, exports[i].offset) = symbol.st_value;
	}
	array_for_each(const GElf_Phdr, segment, headers->segments)
		if (segment->p_type == PT_LOAD)
			image->size = MAX(image->size, segment->p_vaddr + segment->p_memsz);
	return true;
}

/* The entries of a table lie side by side, and so do most of their names. */
struct window {
	struct process_memory *memory;
	u64 addr;
	size_t size;
	u8 bytes[WINDOW_SIZE];
};

/* At most @size bytes. */
static struct cursor window_at(struct window *window, u64 addr, size_t size)
{
	u64 offset = addr - window->addr;

	if (offset >= window->size || size > window->size - offset) {
		window->addr = addr;
		window->size =
			window->memory->read(window->memory, addr, window->bytes, WINDOW_SIZE);
		offset = 0;
	}
	return cursor_over(window->bytes + offset, MIN(size, window->size - offset));
}

static const char *window_string(struct window *window, u64 addr)
{
	struct cursor bytes = window_at(window, addr, MAX_NAME_SIZE);

	return cursor_string(&bytes);
}

static void value_add(GHashTable *values, char *name, u64 value)
{
	g_hash_table_insert(values, name, g_memdup2(&value, sizeof(value)));
}

static void table_read(GHashTable *values, const struct vm_table_exports *table, u64 bias,
		       struct process_memory *memory)
{
	struct window entries = { memory }, types = { memory }, fields = { memory };
	u64 addr = memory_word(memory, bias + table->entries);
	u64 stride = memory_word(memory, bias + table->stride);
	u64 type_name = memory_word(memory, bias + table->type_name);
	u64 value = memory_word(memory, bias + table->value);
	u64 field_name = memory_word(memory, bias + table->field_name);
	u64 is_static = memory_word(memory, bias + table->is_static);
	u64 address = memory_word(memory, bias + table->address);

	for (u32 i = 0; stride <= MAX_ENTRY_SIZE && i < MAX_ENTRIES; i++) {
		struct cursor entry = window_at(&entries, addr + i * stride, stride);
		const char *type = window_string(&types, member_read(entry, type_name, 8)), *field;

		if (!*type)
			break;
		if (!table->field_name) {
			value_add(values, g_strdup(type), member_read(entry, value, 8));
			continue;
		}
		field = window_string(&fields, member_read(entry, field_name, 8));
		value_add(
			values, g_strconcat(type, "::", field, NULL),
			member_read(entry, member_read(entry, is_static, 4) ? address : value, 8));
	}
}

static u64 value_find(GHashTable *values, const struct wanted_member *wanted)
{
	for (size_t i = 0; i < G_N_ELEMENTS(wanted->names) && wanted->names[i]; i++) {
		const u64 *value = g_hash_table_lookup(values, wanted->names[i]);

		if (value)
			return *value;
	}
	return LAYOUT_ABSENT;
}

static bool has(u64 member)
{
	return member != LAYOUT_ABSENT;
}

/* Up to 22 a compiled method holds addresses, and its scopes. Since then both have moved out. */
static bool has_known_nmethods(const struct jvm_layout *layout)
{
	const typeof(layout->nmethod) *nmethod = &layout->nmethod;

	if (!has(nmethod->immutable_data))
		return has(layout->blob.code_begin) && has(nmethod->verified_entry) &&
		       has(nmethod->deopt) && has(nmethod->metadata_offset) &&
		       has(nmethod->scopes_begin) && has(nmethod->dependencies_offset);
	return has(layout->blob.code_offset) && has(nmethod->verified_entry_offset) &&
	       has(nmethod->deopt_offset) && has(nmethod->scopes_offset) &&
	       has(nmethod->immutable_data_size) &&
	       (has(layout->blob.mutable_data) ?
			has(layout->blob.mutable_data_size) && has(layout->blob.relocation_size) :
			has(nmethod->metadata_offset));
}

static bool has_sound_sizes(const struct jvm_layout *layout)
{
	const u64 sizes[] = { layout->heap.size,    layout->heap.block_size,
			      layout->nmethod.size, layout->const_method.size,
			      layout->pc_desc.size, layout->pool.size };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		if (sizes[i] < sizeof(u64) || sizes[i] > LAYOUT_MAX_SIZE)
			return false;
	return true;
}

bool jvm_layout_read(struct jvm_layout *layout, const struct jvm_image *image, u64 bias,
		     struct process_memory *memory)
{
	g_autoptr(GHashTable) values =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	bool is_whole = true;

	for (size_t i = 0; i < VM_TABLE_COUNT; i++)
		table_read(values, &image->tables[i], bias, memory);
	for (size_t i = 0; i < G_N_ELEMENTS(wanted_members); i++) {
		u64 value = value_find(values, &wanted_members[i]);

		G_STRUCT_MEMBER(u64, layout, wanted_members[i].offset) = value;
		is_whole &= has(value) || !wanted_members[i].is_needed;
	}
	layout->version = (u32)memory_uint(memory, layout->version_addr, 4);
	return is_whole && layout->version >= OLDEST_VERSION && has_known_nmethods(layout) &&
	       has_sound_sizes(layout);
}
