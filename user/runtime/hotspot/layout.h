/* SPDX-License-Identifier: GPL-2.0-only */
/* Where HotSpot keeps what blip reads, as gHotSpotVMStructs and gHotSpotVMTypes say. */
#pragma once

#include "capture/types/elf_headers.h"
#include "runtime/process_memory.h"

/* For a member that this version lacks. */
#define LAYOUT_ABSENT UINT64_MAX
/* No structure that is read whole is larger. */
#define LAYOUT_MAX_SIZE 1024

enum vm_table {
	VM_TABLE_STRUCTS,
	VM_TABLE_TYPES,
	VM_TABLE_COUNT,
};

/* The ELF addresses of the variables that tell where a table is, and the form of its entries. */
struct vm_table_exports {
	u64 entries, stride, type_name, value;
	u64 field_name, is_static, address; /* of VM_TABLE_STRUCTS */
};

/* Of one libjvm.so. */
struct jvm_image {
	u16 elf_machine;
	u64 size; /* in memory */
	struct vm_table_exports tables[VM_TABLE_COUNT];
};

/* Offsets of members and sizes of types. What ends in _addr is a variable's run-time address. */
struct jvm_layout {
	u64 version_addr, heaps_addr, interpreter_addr, call_stub_return_addr;
	u64 perf_start_addr, java_heap_addr, collection_count;
	struct {
		u64 length, data;
	} growable_array;
	struct {
		u64 size, memory, segment_map, segment_shift, low, reserved_high;
		u64 block_size, block_is_used;
	} heap;
	struct {
		u64 name, size, frame_size, data_offset, code_begin, code_offset;
		u64 relocation_size, mutable_data, mutable_data_size;
	} blob;
	struct {
		u64 size, method, compile_id, level, state, entry_bci, original_pc_offset;
		u64 verified_entry, verified_entry_offset, osr_entry;
		u64 deopt, deopt_offset, handle_deopt, handle_deopt_offset;
		u64 metadata_offset, scopes_begin, scopes_offset, pcs_offset, dependencies_offset;
		u64 immutable_data, immutable_data_size;
	} nmethod;
	struct {
		u64 size, pc_offset, scope_offset;
	} pc_desc;
	struct {
		u64 buffer, end, codelet_size, codelet_description;
	} interpreter;
	u64 const_method_of;
	struct {
		u64 size, pool, word_count, flags, code_size, name_index, signature_index;
	} const_method;
	struct {
		u64 size, holder, cache, file_index;
	} pool;
	struct {
		u64 name, methods, methods_data, loader;
	} klass;
	struct {
		u64 older, object;
	} loader;
	struct {
		u64 length, body;
	} symbol;

	u32 version; /* 17, 21; 0 if the tables do not say */
};

/* False unless @file exports the tables. */
bool jvm_image_init(struct jvm_image *image, struct elf_input file,
		    const struct elf_headers *headers);

/* False unless the tables describe a HotSpot that blip can read. Sets the version in any case. */
bool jvm_layout_read(struct jvm_layout *layout, const struct jvm_image *image, u64 bias,
		     struct process_memory *memory);

/* An unsigned member of the structure whose copy is @object; 0 if it is not in there. */
static inline u64 member_read(struct cursor object, u64 offset, size_t size)
{
	cursor_take(&object, offset);
	return cursor_uint(&object, size);
}

/* HotSpot's UNSIGNED5, the form of the numbers in scopes and line tables. */
static inline u32 compressed_read(const struct jvm_layout *layout, struct cursor *stream)
{
	u32 excluded = layout->version >= 20, sum = 0; /* the byte 0, which then is never used */

	for (u32 shift = 0; shift < 30; shift += 6) {
		u32 byte = cursor_u8(stream);

		sum += (byte - excluded) << shift;
		if (byte < 192)
			break;
	}
	return sum;
}
