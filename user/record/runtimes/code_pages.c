// SPDX-License-Identifier: GPL-2.0-only
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "record/runtimes/code_pages.h"

/* A process with less than this keeps its copies when the memory of all is used up. */
#define LEAST_SIZE (64 * KIB)
/* A window serves an address for as long as this much code around it stays the same. */
#define COMPARED_BEFORE 16
#define COMPARED_AFTER 64
/* A program that rewrites its code without end gets one new window in this time, after a burst. */
#define WINDOW_COST_NS (2 * NS_PER_MS)
#define WINDOW_CREDIT_NS (4 * NS_PER_S)

static void page_free(void *pointer)
{
	struct code_page *page = pointer;

	g_clear_pointer(&page->window.bytes, g_bytes_unref);
	g_free(page);
}

void code_pages_init(struct code_pages *pages, struct process_memory *memory, _Atomic u64 *all_size)
{
	*pages = (struct code_pages){ memory, all_size };
}

static void size_add(struct code_pages *pages, s64 size)
{
	pages->size += size;
	*pages->all_size += size;
}

void code_pages_deinit(struct code_pages *pages)
{
	size_add(pages, -(s64)pages->size);
	g_clear_pointer(&pages->pages, g_hash_table_unref);
}

struct code_page *code_pages_peek(const struct code_pages *pages, u64 addr)
{
	addr -= addr % CODE_PAGE_SIZE;
	return pages->pages ? g_hash_table_lookup(pages->pages, GSIZE_TO_POINTER(addr)) : NULL;
}

static bool is_crowded(const struct code_pages *pages)
{
	return *pages->all_size > CODE_COPIES_MAX_SIZE && pages->size > LEAST_SIZE;
}

static struct code_page *page_add(struct code_pages *pages, u64 addr)
{
	struct code_page *page = g_new0(struct code_page, 1);

	if (is_crowded(pages))
		code_pages_deinit(pages);
	pages->pages = pages->pages ?: g_hash_table_new_full(NULL, NULL, NULL, page_free);
	page->addr = addr;
	g_hash_table_insert(pages->pages, GSIZE_TO_POINTER(addr), page);
	size_add(pages, sizeof(*page));
	return page;
}

struct code_page *code_pages_get(struct code_pages *pages, u64 addr, u64 since_ns)
{
	struct code_page *page = code_pages_peek(pages, addr);
	u8 bytes[CODE_PAGE_SIZE];
	u64 now_ns;

	if (page && page->read_ns >= since_ns)
		return page;
	addr -= addr % CODE_PAGE_SIZE;
	now_ns = monotonic_ns();
	if (!memory_read(pages->memory, addr, bytes, sizeof(bytes)))
		return page;
	page = page ?: page_add(pages, addr);
	page->read_ns = now_ns;
	memcpy(page->bytes, bytes, sizeof(bytes));
	return page;
}

static bool window_holds(const struct code_page *page, u64 addr)
{
	u64 offset = addr - page->addr, start = offset - MIN(offset, COMPARED_BEFORE);
	const u8 *bytes = g_bytes_get_data(page->window.bytes, NULL);

	return !memcmp(page->bytes + start, bytes + (page->addr - page->window.addr) + start,
		       MIN(offset + COMPARED_AFTER, CODE_PAGE_SIZE) - start);
}

static bool window_pay(struct code_pages *pages)
{
	u64 now_ns = monotonic_ns();

	if (pages->window_paid_ns > now_ns + WINDOW_CREDIT_NS)
		return false;
	pages->window_paid_ns = MAX(pages->window_paid_ns, now_ns) + WINDOW_COST_NS;
	return true;
}

static void window_read(struct code_pages *pages, struct code_page *page)
{
	u8 bytes[CODE_WINDOW_BEFORE + CODE_WINDOW_AFTER];
	u8 *own = bytes + CODE_WINDOW_BEFORE, *start = own, *end = own + CODE_PAGE_SIZE;
	struct process_memory *memory = pages->memory;
	XXH128_hash_t hash;

	memcpy(own, page->bytes, CODE_PAGE_SIZE);
	while (start > bytes &&
	       memory_read(memory, page->addr - (u64)(own - start) - CODE_PAGE_SIZE,
			   start - CODE_PAGE_SIZE, CODE_PAGE_SIZE))
		start -= CODE_PAGE_SIZE;
	end += memory->read(memory, page->addr + CODE_PAGE_SIZE, end,
			    CODE_WINDOW_AFTER - CODE_PAGE_SIZE);
	if (page->window.bytes)
		size_add(pages, -(s64)g_bytes_get_size(page->window.bytes));
	size_add(pages, end - start);
	g_clear_pointer(&page->window.bytes, g_bytes_unref);
	hash = XXH3_128bits(start, (size_t)(end - start));
	page->window = (struct code_window){ page->addr - (u64)(own - start),
					     g_bytes_new(start, (size_t)(end - start)),
					     file_id_make(FILE_ID_DIGEST, &hash, sizeof(hash)) };
}

const struct code_window *code_pages_window(struct code_pages *pages, u64 addr, u64 time_ns)
{
	struct code_page *page;

	if (is_crowded(pages))
		code_pages_deinit(pages);
	page = code_pages_get(pages, addr, time_ns);
	if (!page)
		return NULL;
	if (page->window.bytes && window_holds(page, addr))
		return &page->window;
	if (!window_pay(pages))
		return NULL;
	window_read(pages, page);
	return &page->window;
}
