// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/pieces.h"

#define MAX_PIECES 2048
#define LIST_SEARCH_SIZE (16 * KIB)

/* HotSpot's StubCodeDesc, which its tables do not describe. */
struct stub_description {
	u64 next, group, name, begin, end;
};

static void piece_clear(void *piece)
{
	g_free(((struct blob_piece *)piece)->name);
}

static void piece_add(GArray *pieces, struct jvm *jvm, const struct code_blob *blob, u64 addr,
		      u64 end_addr, u64 name_addr)
{
	struct blob_piece piece = { addr, end_addr };

	if (addr < blob->code_addr || addr >= end_addr || end_addr > blob->end_addr)
		return;
	piece.name = jvm_string(jvm, name_addr);
	if (piece.name)
		g_array_append_val(pieces, piece);
}

static void codelets_read(GArray *pieces, struct jvm *jvm, const struct code_blob *blob)
{
	const typeof(jvm->layout.interpreter) *layout = &jvm->layout.interpreter;
	u64 queue_addr = memory_word(&jvm->memory, jvm->layout.interpreter_addr);
	u64 addr = memory_word(&jvm->memory, queue_addr + layout->buffer);
	u64 end_addr = addr + memory_uint(&jvm->memory, queue_addr + layout->end, 4);

	for (u32 i = 0; addr < end_addr && i < MAX_PIECES; i++) {
		struct cursor header = code_blob_at(blob, addr);
		u64 size = member_read(header, layout->codelet_size, 4);

		piece_add(pieces, jvm, blob, addr, addr + size,
			  member_read(header, layout->codelet_description, 8));
		addr += size;
	}
}

static bool description_read(struct jvm *jvm, u64 addr, struct stub_description *description)
{
	return addr && addr % sizeof(u64) == 0 && !jvm_image_holds(jvm, addr) &&
	       memory_read(&jvm->memory, addr, description, sizeof(*description)) &&
	       jvm_image_holds(jvm, description->group) && jvm_image_holds(jvm, description->name);
}

/* Adds what the list at @addr has for @blob. It is the right one if it has the call stub. */
static bool stub_list_read(GArray *pieces, struct jvm *jvm, const struct code_blob *blob, u64 addr)
{
	struct stub_description stub;
	u64 call_stub_addr = 0;
	bool has_call_stub = false;

	for (u32 i = 0; i < MAX_PIECES && description_read(jvm, addr, &stub); i++) {
		if (!i)
			call_stub_addr =
				memory_word(&jvm->memory, jvm->layout.call_stub_return_addr);
		has_call_stub |= stub.begin < call_stub_addr && call_stub_addr < stub.end;
		piece_add(pieces, jvm, blob, stub.begin, stub.end, stub.name);
		addr = stub.next;
	}
	return has_call_stub;
}

/* The list's head is not exported. The linker puts it shortly before the stubs' addresses. */
static void stubs_read(GArray *pieces, struct jvm *jvm, const struct code_blob *blob)
{
	g_autofree u64 *words = jvm_copy(jvm, jvm->layout.call_stub_return_addr - LIST_SEARCH_SIZE,
					 LIST_SEARCH_SIZE, LIST_SEARCH_SIZE);

	for (size_t i = LIST_SEARCH_SIZE / sizeof(*words); words && i-- && jvm_has_credit(jvm);) {
		if (stub_list_read(pieces, jvm, blob, words[i]))
			return;
		g_array_set_size(pieces, 0);
	}
}

static int start_compare(const void *left, const void *right)
{
	const struct blob_piece *a = left, *b = right;

	return COMPARE(a->addr, b->addr);
}

bool blob_has_pieces(const struct code_blob *blob)
{
	return blob->kind == BLOB_INTERPRETER || g_str_has_prefix(blob->name, "StubRoutines");
}

GArray *blob_pieces_read(struct jvm *jvm, const struct code_blob *blob)
{

	GArray *pieces;

	if (!blob_has_pieces(blob))
		return NULL;
	pieces = g_array_new(FALSE, FALSE, sizeof(struct blob_piece));
	g_array_set_clear_func(pieces, piece_clear);
	(blob->kind == BLOB_INTERPRETER ? codelets_read : stubs_read)(pieces, jvm, blob);
	g_array_sort(pieces, start_compare);
	return pieces;
}
