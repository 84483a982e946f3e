// SPDX-License-Identifier: GPL-2.0-only
#include "base/linker_name.h"
#include "base/table.h"
#include "resolve/elf/twins.h"

/* A symbol that may have twins. */
struct member {
	struct twin_symbol symbol;
	u32 previous; /* of the same name, counted from 1; or 0 */
	bool is_global;
};

/* The symbols of one name, once they have been asked for. */
struct family {
	GArray *functions;    /* struct twin_function */
	struct table indexes; /* by address, the index in @functions + 1 */
	u32 global;	      /* the index of the function that is not static, if there is one */
};

struct twins {
	GArray *members;
	struct table last_members; /* by hash, counted from 1 */
	GHashTable *families;	   /* by the last member */
};

/* A member while its family is sorted out. */
struct piece {
	const struct member *member;
	struct linker_name name;
	u32 unit;
};

static void family_free(void *data)
{
	struct family *family = data;

	g_array_unref(family->functions);
	table_deinit(&family->indexes);
	g_free(family);
}

struct twins *twins_new(void)
{
	struct twins *twins = g_new0(struct twins, 1);

	twins->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	twins->families = g_hash_table_new_full(NULL, NULL, NULL, family_free);
	return twins;
}

void twins_free(struct twins *twins)
{
	g_array_unref(twins->members);
	table_deinit(&twins->last_members);
	g_hash_table_unref(twins->families);
	g_free(twins);
}

static const struct member *member_get(const struct twins *twins, u64 number)
{
	return number ? &g_array_index(twins->members, struct member, number - 1) : NULL;
}

void twins_add(struct twins *twins, struct twin_symbol symbol)
{
	struct linker_name name = linker_name_parse(symbol.linker_name);
	bool is_static = (symbol.is_local || name.was_static) && linker_name_may_be_static(&name);
	u64 hash = linker_name_hash(&name);
	struct member member = { symbol, (u32)table_get(&twins->last_members, hash), !is_static };

	if (!member.previous && !symbol.is_local && !is_static)
		return;
	table_put(&twins->last_members, hash, g_array_append_val(twins->members, member)->len);
}

static int piece_compare(const void *a, const void *b)
{
	const struct piece *left = a, *right = b;

	return COMPARE(left->unit, right->unit)			    ?:
		       COMPARE(left->name.piece, right->name.piece) ?:
		       COMPARE(left->member->symbol.position, right->member->symbol.position);
}

/*
 * Symbols whose STT_FILE entry is gone seem to belong to the unit before. So a unit that has the
 * same piece twice is false, and its symbols get no unit.
 */
static void false_units_drop(GArray *pieces)
{
	const struct piece *last = NULL;
	struct table false_units = {};

	array_for_each(const struct piece, piece, pieces) {
		if (last && last->unit == piece->unit && last->name.piece == piece->name.piece)
			table_put(&false_units, piece->unit, true);
		last = piece;
	}
	array_for_each(struct piece, piece, pieces)
		piece->unit = table_get(&false_units, piece->unit) ? 0 : piece->unit;
	table_deinit(&false_units);
}

/* One piece for each address, sorted by unit, by kind (whole functions first), then as listed. */
static GArray *pieces_list(const struct twins *twins, const struct member *member)
{
	GArray *pieces = g_array_new(FALSE, FALSE, sizeof(struct piece));
	struct table seen = {};
	bool has_global = false;

	for (; member; member = member_get(twins, member->previous)) {
		struct piece piece = { member, linker_name_parse(member->symbol.linker_name) };

		/* One symbol stands for all versions and pieces of a global function. */
		if (table_get(&seen, member->symbol.addr) || (member->is_global && has_global))
			continue;
		has_global |= member->is_global;
		table_put(&seen, member->symbol.addr, true);
		if (member->is_global)
			piece.name.piece = piece.name.is_cold = 0;
		else if (!piece.name.was_static)
			piece.unit = member->symbol.unit;
		g_array_append_val(pieces, piece);
	}
	table_deinit(&seen);
	g_array_sort(pieces, piece_compare);
	false_units_drop(pieces);
	g_array_sort(pieces, piece_compare);
	return pieces;
}

/* Returns the new function's index. */
static u32 function_add(struct family *family, const struct piece *piece)
{
	struct twin_function twin = { piece->member->symbol.addr, piece->unit,
				      piece->member->is_global };

	if (twin.is_global)
		family->global = family->functions->len;
	return g_array_append_val(family->functions, twin)->len - 1;
}

static void piece_give(struct family *family, const struct piece *piece, u32 index)
{
	table_put(&family->indexes, piece->member->symbol.addr, (u64)index + 1);
}

/* How many from @first on are the same kind of piece. */
static u32 kind_count(const struct piece *first, const struct piece *end)
{
	const struct piece *at = first;

	while (at < end && at->name.piece == first->name.piece)
		at++;
	return (u32)(at - first);
}

static u32 distance(const struct piece *a, const struct piece *b)
{
	u32 from = a->member->symbol.position, to = b->member->symbol.position;

	return MAX(from, to) - MIN(from, to);
}

/*
 * Groups the pieces that have no unit. No function has two pieces of one kind, so the commonest
 * kind says how many functions there are. If another kind is as common, its pieces come in the same
 * order; otherwise each goes to the function that is nearest in the list of symbols.
 */
static void unitless_sort_out(struct family *family, const struct piece *first,
			      const struct piece *end)
{
	const struct piece *heads = first;
	u32 head_count = first < end, count;

	for (const struct piece *kind = first; kind < end; kind += count) {
		count = kind_count(kind, end);
		if (count > head_count && !kind->name.is_cold) {
			heads = kind;
			head_count = count;
		}
	}
	for (u32 i = 0; i < head_count; i++)
		function_add(family, &heads[i]);
	for (const struct piece *kind = first; kind < end; kind += count) {
		count = kind_count(kind, end);
		for (u32 i = 0, near = 0; i < count; i++) {
			while (near + 1 < head_count && distance(&kind[i], &heads[near + 1]) <
								distance(&kind[i], &heads[near]))
				near++;
			piece_give(family, &kind[i], count == head_count ? i : near);
		}
	}
}

/*
 * Groups the pieces that have a unit. Those of a global function are local symbols too, so a unit
 * gets its own function only if it has the whole one, or no function exists that could own them.
 */
static void units_sort_out(struct family *family, const struct piece *first,
			   const struct piece *end)
{
	bool has_unitless = family->functions->len;

	while (first < end) {
		const struct piece *next = first;
		bool is_cold = true;
		u32 index = family->global;

		for (; next < end && next->unit == first->unit; next++)
			is_cold &= next->name.is_cold;
		if (!first->name.piece || (!has_unitless && !is_cold))
			index = function_add(family, first);
		for (; first < next; first++)
			piece_give(family, first, index);
	}
}

static struct family *family_new(const struct twins *twins, const struct member *last)
{
	g_autoptr(GArray) pieces = pieces_list(twins, last);
	const struct piece *first = (void *)pieces->data, *end = first + pieces->len,
			   *middle = first;
	struct family *family = g_new0(struct family, 1);

	family->functions = g_array_new(FALSE, FALSE, sizeof(struct twin_function));
	while (middle < end && !middle->unit)
		middle++;
	unitless_sort_out(family, first, middle);
	units_sort_out(family, middle, end);
	return family;
}

const GArray *twins_find(struct twins *twins, const char *linker_name, u64 addr, u32 *index)
{
	struct linker_name name = linker_name_parse(linker_name);
	const struct member *last =
		member_get(twins, table_get(&twins->last_members, linker_name_hash(&name)));
	struct family *family;

	if (!last || !last->previous)
		return NULL;
	family = g_hash_table_lookup(twins->families, last);
	if (!family) {
		family = family_new(twins, last);
		g_hash_table_insert(twins->families, (void *)last, family);
	}
	*index = (u32)(table_get(&family->indexes, addr) ?: family->global + 1) - 1;
	return family->functions->len > 1 && family->functions->len <= TWINS_MAX ?
		       family->functions :
		       NULL;
}
