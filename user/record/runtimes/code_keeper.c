// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "record/runtimes/code_keeper.h"

#define MAX_FUNCTION_SIZE (256 * KIB)
#define MAX_FUNCTIONS (1 << 18)
/* A page that keeps having samples is read again after this. */
#define PAGE_INTERVAL_NS (50 * NS_PER_MS)
/* Past the first size in a capture, a function needs samples in proportion to its own size. */
#define FREE_SIZE (256 * KIB)
#define BYTES_PER_SAMPLE 256
#define MAX_KEPT_SIZE (64 * MIB)

struct named_function {
	u64 addr;
	u64 end_addr;
	u64 latest_ns;
};

static int addr_compare(const void *a, const void *b, void *unused)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

void code_keeper_deinit(struct code_keeper *keeper)
{
	g_clear_pointer(&keeper->functions, g_tree_unref);
}

static void bytes_keep(const struct code_keeper *keeper, u64 addr, struct blob bytes, u64 time_ns)
{
	struct record_jit_code code = { keeper->pid, .time_ns = time_ns, .addr = addr,
					.bytes = bytes };

	runtime_facts_add(keeper->facts, &(struct record){ RECORD_JIT_CODE, .jit_code = code },
			  keeper->alive_ns);
}

/* False if it is not worth keeping yet. */
static bool function_keep(struct code_keeper *keeper, const struct named_function *function,
			  u64 hits)
{
	u64 size = function->end_addr - function->addr, time_ns = 0;
	u64 kept_size = runtime_facts_code_size(keeper->facts);
	g_autofree u8 *bytes = NULL;

	if (kept_size > MAX_KEPT_SIZE ||
	    (kept_size > FREE_SIZE && hits * BYTES_PER_SAMPLE < MAX(size, CODE_PAGE_SIZE)))
		return false;
	bytes = g_malloc(size);
	for (u64 addr = function->addr, end_addr; addr < function->end_addr; addr = end_addr) {
		struct code_page *page = code_pages_get(keeper->pages, addr, function->latest_ns);

		if (!page)
			return true;
		end_addr = MIN(function->end_addr, page->addr + CODE_PAGE_SIZE);
		memcpy(bytes + (addr - function->addr), page->bytes + (addr - page->addr),
		       end_addr - addr);
		page->kept_size += end_addr - addr;
		time_ns = MAX(time_ns, page->read_ns);
	}
	bytes_keep(keeper, function->addr, (struct blob){ bytes, size }, time_ns);
	return true;
}

/* The first function that ends after @addr, if it starts before @end_addr. None overlap. */
static struct named_function *function_next(const struct code_keeper *keeper, u64 addr,
					    u64 end_addr)
{
	GTreeNode *node = keeper->functions ? g_tree_upper_bound(keeper->functions, &addr) : NULL;
	struct named_function *function = node ? g_tree_node_value(node) : NULL;

	return function && function->addr < end_addr ? function : NULL;
}

/* The first name at an address goes to earlier samples too, unless its time is exact. */
static u64 hits_for_name(const struct code_page *page, const struct record_jit_symbol *name)
{
	bool may_be_first = !(name->flags & JIT_TIME_IS_EXACT) && page->kept_size < CODE_PAGE_SIZE;

	return may_be_first || page->hit_ns + name->uncertainty_ns >= name->time_ns ? page->hits :
										      0;
}

void code_keeper_note_function(struct code_keeper *keeper, const struct record_jit_symbol *name)
{
	u64 addr = name->addr, size = name->size, hits = 0;
	struct named_function added = { addr, addr + size, name->time_ns }, *function;

	if (keeper->keeps_pages || !size || size > MAX_FUNCTION_SIZE ||
	    addr > UINT64_MAX - 2 * MAX_FUNCTION_SIZE)
		return;
	while ((function = function_next(keeper, added.addr, added.end_addr)))
		g_tree_remove(keeper->functions, &function->end_addr);
	for (addr -= addr % CODE_PAGE_SIZE; addr < added.end_addr; addr += CODE_PAGE_SIZE) {
		const struct code_page *page = code_pages_peek(keeper->pages, addr);

		hits += page ? hits_for_name(page, name) : 0;
	}
	if (hits && function_keep(keeper, &added, hits))
		return;
	keeper->functions = keeper->functions ?: g_tree_new_full(addr_compare, NULL, NULL, g_free);
	if (g_tree_nnodes(keeper->functions) == MAX_FUNCTIONS)
		return;
	function = g_memdup2(&added, sizeof(added));
	g_tree_insert(keeper->functions, &function->end_addr, function);
}

static void page_keep(struct code_keeper *keeper, struct code_page *page)
{
	u64 hash = XXH3_64bits(page->bytes, sizeof(page->bytes));

	if (hash == page->kept_hash || runtime_facts_code_size(keeper->facts) > MAX_KEPT_SIZE)
		return;
	page->kept_hash = hash;
	bytes_keep(keeper, page->addr, (struct blob){ page->bytes, sizeof(page->bytes) },
		   page->read_ns);
}

/* A function's name may come when its process has gone, and it may go on into the next pages. */
static void neighbours_read(struct code_keeper *keeper, u64 addr, struct addr_range range,
			    u64 since_ns)
{
	u64 end_addr = addr + MIN(range.end_addr - addr,
				  keeper->keeps_pages ? CODE_WINDOW_AFTER : 2 * CODE_PAGE_SIZE);

	addr -= MIN(addr - range.addr, keeper->keeps_pages ? CODE_WINDOW_BEFORE : CODE_PAGE_SIZE);
	for (; addr < end_addr; addr += CODE_PAGE_SIZE) {
		struct code_page *page = code_pages_get(keeper->pages, addr, since_ns);

		if (page && keeper->keeps_pages)
			page_keep(keeper, page);
	}
}

void code_keeper_note_page(struct code_keeper *keeper, u64 addr, u32 count, struct addr_range range)
{
	u64 now_ns = monotonic_ns(), since_ns = now_ns - PAGE_INTERVAL_NS, hits;
	struct code_page *page = code_pages_get(keeper->pages, addr, since_ns);
	struct named_function *function;

	if (!page)
		return;
	page->hit_ns = now_ns;
	hits = page->hits += count;
	neighbours_read(keeper, addr, range, keeper->keeps_pages || hits == count ? since_ns : 0);
	for (u64 at = addr; (function = function_next(keeper, at, addr + CODE_PAGE_SIZE));) {
		at = function->end_addr;
		if (function_keep(keeper, function, hits))
			g_tree_remove(keeper->functions, &at);
	}
}
