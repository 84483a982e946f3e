// SPDX-License-Identifier: GPL-2.0-only
#include "capture/kept_names.h"
#include "capture/types/jit_repeats.h"

struct kept_name {
	struct record *fact; /* NULL once it has gone */
	u64 time_ns;
	size_t size;
};

/* None replaces one of another kind, which may say more. */
enum claim_kind {
	CLAIM_CODE,
	CLAIM_RUNTIME,
	CLAIM_DUMP,
	CLAIM_MAP,
};

/* Addresses of one process that a name or a copy of code stands for. */
struct claim {
	u32 pid;
	enum claim_kind kind;
	u64 addr;
	u64 end_addr;
};

void kept_names_init(struct kept_names *names)
{
	*names = (struct kept_names){ g_array_new(FALSE, FALSE, sizeof(struct kept_name)) };
}

void kept_names_deinit(struct kept_names *names)
{
	array_for_each(struct kept_name, name, names->all)
		g_free(name->fact);
	g_array_unref(names->all);
}

void kept_names_add(struct kept_names *names, const struct record *fact, size_t size, u64 now_ns)
{
	struct kept_name name = { record_copy(fact), now_ns, size };

	if (fact->type == RECORD_JIT_SYMBOL)
		name.time_ns = fact->jit_symbol.time_ns;
	else if (fact->type == RECORD_JIT_CODE)
		name.time_ns = fact->jit_code.time_ns;
	g_array_append_val(names->all, name);
	names->size += size;
}

static void name_drop(struct kept_names *names, struct kept_name *name)
{
	if (name->fact->type == RECORD_JIT_CODE)
		names->freed_code_size += name->fact->jit_code.bytes.size;
	names->size -= name->size;
	g_clear_pointer(&name->fact, g_free);
}

static int time_compare(const void *a, const void *b)
{
	return COMPARE(((const struct kept_name *)a)->time_ns,
		       ((const struct kept_name *)b)->time_ns);
}

/* Leaves those that have not gone, by their times and then as they came. */
static void names_tidy(struct kept_names *names)
{
	guint count = 0;

	array_for_each(struct kept_name, name, names->all)
		if (name->fact)
			g_array_index(names->all, struct kept_name, count++) = *name;
	g_array_sort(g_array_set_size(names->all, count), time_compare);
}

/* A reader ignores them, but only for as long as it has their twins. */
static void repeats_drop(struct kept_names *names)
{
	g_autoptr(GHashTable) exact = jit_repeats_new();

	array_for_each(struct kept_name, name, names->all)
		if (name->fact->type == RECORD_JIT_SYMBOL)
			jit_repeats_note(exact, &name->fact->jit_symbol);
	array_for_each(struct kept_name, name, names->all)
		if (name->fact->type == RECORD_JIT_SYMBOL &&
		    jit_repeats_have(exact, &name->fact->jit_symbol))
			name_drop(names, name);
}

/* When the process of a JIT symbol or of code ended, or UINT64_MAX. */
static u64 owner_end_ns(const struct record *fact, const struct timeline *timeline)
{
	const struct record_jit_symbol *symbol = &fact->jit_symbol;
	const struct record_jit_code *code = &fact->jit_code;
	bool is_code = fact->type == RECORD_JIT_CODE;
	const struct process *process =
		timeline_process(timeline, is_code ? code->pid : symbol->pid, UINT64_MAX);

	if (!process)
		return 0;
	if (process->start_ns != (is_code ? code->start_ns : symbol->start_ns) ||
	    process->exec_count != (is_code ? code->exec_count : symbol->exec_count))
		return process->since_ns;
	return process->until_ns;
}

/* In the order in which they go. All names of one process have one worth. */
enum worth {
	WORTH_CODE,
	WORTH_ENDED,
	WORTH_RUNNING,
	WORTH_KERNEL,
};

static enum worth worth_of(const struct record *fact, const struct timeline *timeline)
{
	if (fact->type == RECORD_JIT_CODE)
		return WORTH_CODE;
	if (fact->type == RECORD_KERNEL_SYMBOL)
		return WORTH_KERNEL;
	return fact->type == RECORD_JIT_SYMBOL && owner_end_ns(fact, timeline) != UINT64_MAX ?
		       WORTH_ENDED :
		       WORTH_RUNNING;
}

void kept_names_fit(struct kept_names *names, const struct timeline *timeline, u64 max_size)
{
	names_tidy(names);
	repeats_drop(names);
	for (enum worth worth = WORTH_CODE; worth < WORTH_KERNEL; worth++) {
		u64 size = names->size;

		array_for_each(struct kept_name, name, names->all)
			if (names->size > max_size && name->fact &&
			    worth_of(name->fact, timeline) == worth)
				name_drop(names, name);
		names->losses.has_dropped_code |= names->size < size && worth == WORTH_CODE;
		names->losses.has_dropped_names |= names->size < size && worth != WORTH_CODE;
	}
}

static int claim_compare(const void *left, const void *right, void *unused)
{
	const struct claim *a = left, *b = right;

	return COMPARE(a->pid, b->pid)		 ?:
		       COMPARE(a->kind, b->kind) ?:
						   COMPARE(a->end_addr, b->end_addr);
}

/* The first of @claims, none of which touch each other, that touches @claim; or NULL. */
static const struct claim *touching_find(GTree *claims, struct claim claim)
{
	GTreeNode *node = g_tree_lower_bound(
		claims, &(struct claim){ claim.pid, claim.kind, .end_addr = claim.addr });
	const struct claim *found = node ? g_tree_node_key(node) : NULL;

	return found && found->pid == claim.pid && found->kind == claim.kind &&
			       found->addr <= claim.end_addr ?
		       found :
		       NULL;
}

/* False if @claims had all of it already. */
static bool claim_add(GTree *claims, struct claim claim)
{
	const struct claim *other = touching_find(claims, claim);

	if (other && other->addr <= claim.addr && other->end_addr >= claim.end_addr)
		return false;
	for (; other; other = touching_find(claims, claim)) {
		claim.addr = MIN(claim.addr, other->addr);
		claim.end_addr = MAX(claim.end_addr, other->end_addr);
		g_tree_remove(claims, other);
	}
	g_tree_insert(claims, g_memdup2(&claim, sizeof(claim)), NULL);
	return true;
}

static enum claim_kind kind_of(const struct record_jit_symbol *symbol)
{
	if (symbol->runtime)
		return CLAIM_RUNTIME;
	return symbol->flags & JIT_TIME_IS_EXACT ? CLAIM_DUMP : CLAIM_MAP;
}

/* Ask from the newest on. @later has the addresses that those have taken by @settled_ns. */
static bool is_needed(const struct kept_name *name, const struct timeline *timeline, u64 settled_ns,
		      GTree *later)
{
	const struct record_jit_symbol *symbol = &name->fact->jit_symbol;
	const struct record_jit_code *code = &name->fact->jit_code;
	bool is_code = name->fact->type == RECORD_JIT_CODE;
	struct claim claim;
	u64 end_ns;

	if ((!is_code && name->fact->type != RECORD_JIT_SYMBOL) || name->time_ns > settled_ns)
		return true;
	claim = is_code ? (struct claim){ code->pid, CLAIM_CODE, code->addr,
					  code->addr + code->bytes.size } :
			  (struct claim){ symbol->pid, kind_of(symbol), symbol->addr,
					  symbol->addr + symbol->size };
	end_ns = owner_end_ns(name->fact, timeline);
	return end_ns == UINT64_MAX ? claim_add(later, claim) : end_ns > settled_ns;
}

void kept_names_repeat(struct kept_names *names, const struct timeline *timeline, u64 settled_ns,
		       record_emitter *emit, void *context)
{
	g_autoptr(GTree) later = g_tree_new_full(claim_compare, NULL, g_free, NULL);

	array_for_each(const struct kept_name, name, names->all)
		if (name->fact)
			emit(context, name->fact);
	for (guint i = names->all->len; i-- > 0;) {
		struct kept_name *name = &g_array_index(names->all, struct kept_name, i);

		if (name->fact && !is_needed(name, timeline, settled_ns, later))
			name_drop(names, name);
	}
}
