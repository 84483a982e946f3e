// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/code_blob.h"

#include <stdlib.h>

#define MAX_FRAME_WORDS (1U << 20)
#define NOT_INSTALLED 0xff
#define NORMAL_ENTRY_BCI UINT32_MAX

/* Every other blob is a BLOB_STUB. */
static const struct {
	const char *name;
	enum blob_kind kind;
} blob_kinds[] = {
	{ "nmethod", BLOB_COMPILED },
	{ "native nmethod", BLOB_COMPILED },
	{ "Interpreter", BLOB_INTERPRETER },
	{ "I2C/C2I adapters", BLOB_ADAPTER },
	{ "MethodHandles adapters", BLOB_FRAMELESS },
	{ "vtable chunks", BLOB_FRAMELESS },
	{ "InlineCacheBuffer", BLOB_FRAMELESS },
	{ "native signature handlers", BLOB_FRAMELESS },
	{ "DeoptimizationBlob", BLOB_DEOPTIMIZER },
	{ "UncommonTrapBlob", BLOB_DEOPTIMIZER },
};

static enum blob_kind kind_of(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(blob_kinds); i++)
		if (g_str_equal(name, blob_kinds[i].name))
			return blob_kinds[i].kind;
	return BLOB_STUB;
}

/* Later versions have an offset from @base for what was an address. */
static u64 place_read(struct cursor header, u64 address_member, u64 base, u64 offset_member,
		      size_t offset_size)
{
	if (address_member != LAYOUT_ABSENT)
		return member_read(header, address_member, 8);
	return offset_member == LAYOUT_ABSENT ?
		       0 :
		       base + member_read(header, offset_member, offset_size);
}

static bool nmethod_parse(struct code_blob *blob, const struct jvm_layout *layout,
			  struct cursor header)
{
	const typeof(layout->nmethod) *nmethod = &layout->nmethod;

	blob->method_addr = member_read(header, nmethod->method, 8);
	blob->compile_id = (u32)member_read(header, nmethod->compile_id, 4);
	blob->level = (u8)member_read(header, nmethod->level, 1);
	blob->is_osr = member_read(header, nmethod->entry_bci, 4) != NORMAL_ENTRY_BCI;
	blob->entry_addr = blob->is_osr ?
				   member_read(header, nmethod->osr_entry, 8) :
				   place_read(header, nmethod->verified_entry, blob->code_addr,
					      nmethod->verified_entry_offset, 2);
	if (blob->level) {
		blob->deopt_addrs[0] =
			place_read(header, nmethod->deopt, blob->addr, nmethod->deopt_offset, 4);
		blob->deopt_addrs[1] = place_read(header, nmethod->handle_deopt, blob->addr,
						  nmethod->handle_deopt_offset, 4);
		blob->original_pc_offset = (u32)member_read(header, nmethod->original_pc_offset, 4);
	}
	if (!blob->frame_size)
		blob->kind = BLOB_FRAMELESS;
	return blob->method_addr && member_read(header, nmethod->state, 1) != NOT_INSTALLED;
}

struct code_blob *code_blob_read(struct jvm *jvm, u64 addr)
{
	const struct jvm_layout *layout = &jvm->layout;
	u8 buffer[LAYOUT_MAX_SIZE];
	struct cursor header = jvm_read(jvm, addr, buffer, layout->nmethod.size);
	g_autofree char *name = jvm_string(jvm, member_read(header, layout->blob.name, 8));
	u64 frame_words = member_read(header, layout->blob.frame_size, 4);
	struct code_blob blob = {
		.addr = addr,
		.code_addr = place_read(header, layout->blob.code_begin, addr,
					layout->blob.code_offset, 4),
		.end_addr = addr + member_read(header, layout->blob.data_offset, 4),
		.frame_size = frame_words < MAX_FRAME_WORDS ? (u32)(frame_words * sizeof(u64)) : 0,
	};

	if (!name || blob.code_addr <= addr || blob.end_addr <= blob.code_addr ||
	    blob.end_addr - addr > MIN(member_read(header, layout->blob.size, 4), BLOB_MAX_SIZE))
		return NULL;
	blob.kind = kind_of(name);
	if (blob.kind == BLOB_COMPILED && !nmethod_parse(&blob, layout, header))
		return NULL;
	blob.name = g_steal_pointer(&name);
	return g_memdup2(&blob, sizeof(blob));
}

void code_blob_free(struct code_blob *blob)
{
	if (blob->pieces)
		g_array_unref(blob->pieces);
	g_free(blob->code);
	g_free(blob->name);
	g_free(blob);
}

bool code_blob_is_same(const struct code_blob *a, const struct code_blob *b)
{
	return a->addr == b->addr && a->code_addr == b->code_addr && a->end_addr == b->end_addr &&
	       a->compile_id == b->compile_id && g_str_equal(a->name, b->name);
}

static int piece_compare(const void *key, const void *item)
{
	const struct blob_piece *piece = item;
	u64 addr = *(const u64 *)key;

	return addr < piece->addr ? -1 : addr >= piece->end_addr;
}

struct blob_piece code_blob_piece(const struct code_blob *blob, u64 addr)
{
	const struct blob_piece *piece = NULL;

	if (blob->pieces && blob->pieces->len)
		piece = bsearch(&addr, blob->pieces->data, blob->pieces->len, sizeof(*piece),
				piece_compare);
	return piece ? *piece : (struct blob_piece){ blob->code_addr, blob->end_addr, blob->name };
}
