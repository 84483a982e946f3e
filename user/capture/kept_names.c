// SPDX-License-Identifier: GPL-2.0-only
#include "capture/kept_names.h"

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

bool kept_names_fit(struct kept_names *names, u64 max_size)
{
	u64 size;

	names_tidy(names);
	array_for_each(struct kept_name, name, names->all)
		if (names->size > max_size && name->fact->type == RECORD_JIT_CODE)
			name_drop(names, name);
	size = names->size;
	array_for_each(struct kept_name, name, names->all)
		if (names->size > max_size && name->fact &&
		    name->fact->type != RECORD_KERNEL_SYMBOL)
			name_drop(names, name);
	return names->size < size;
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
	const struct process *process;
	struct claim claim;

	if ((!is_code && name->fact->type != RECORD_JIT_SYMBOL) || name->time_ns > settled_ns)
		return true;
	claim = is_code ? (struct claim){ code->pid, CLAIM_CODE, code->addr,
					  code->addr + code->bytes.size } :
			  (struct claim){ symbol->pid, kind_of(symbol), symbol->addr,
					  symbol->addr + symbol->size };
	process = timeline_process(timeline, claim.pid, UINT64_MAX);
	if (!process)
		return false;
	if (process->start_ns != (is_code ? code->start_ns : symbol->start_ns) ||
	    process->exec_count != (is_code ? code->exec_count : symbol->exec_count))
		return process->since_ns > settled_ns;
	return claim_add(later, claim);
}

void kept_names_repeat(struct kept_names *names, const struct timeline *timeline, u64 settled_ns,
		       record_emitter *emit, void *context)
{
	g_autoptr(GTree) later = g_tree_new_full(claim_compare, NULL, g_free, NULL);

	names_tidy(names);
	array_for_each(const struct kept_name, name, names->all)
		emit(context, name->fact);
	for (guint i = names->all->len; i-- > 0;) {
		struct kept_name *name = &g_array_index(names->all, struct kept_name, i);

		if (!is_needed(name, timeline, settled_ns, later))
			name_drop(names, name);
	}
}
