// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/code_cache.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/table.h"
#include "runtime/hotspot/pieces.h"

#define MAX_HEAPS 8
#define MAX_SEGMENT_SHIFT 16
#define FREE_SEGMENT 0xff
#define MAP_READ_SIZE 1024
#define MAX_MAP_READS 256
#define MAX_BLOBS (1U << 18)
/* When the copies of all processes are too large, a JVM may still have these, and drops more. */
#define LEAST_COPIED_SIZE (256 * KIB)
#define DROPPED_SIZE (4 * MIB)
#define RECENT_BITS 11

struct code_heap {
	u64 addr;
	u64 end_addr;
	u64 map_addr;
	u32 segment_shift;
	/* The CodeHeap itself, whose counts and free list follow each block that comes or goes. */
	struct reuse_watch watch;
};

struct code_cache {
	struct jvm *jvm;
	struct reuse_watch *unloading;
	struct code_heap heaps[MAX_HEAPS];
	u32 heap_count;
	GTree *blobs;	    /* they do not overlap */
	GPtrArray *retired; /* to be freed once nobody looks at them */
	u64 copied_size;
	struct code_blob *recent[1 << RECENT_BITS]; /* by a hash of an address in them */
};

static int overlap_compare(const void *left, const void *right)
{
	const struct code_blob *a = left, *b = right;

	return a->end_addr <= b->addr ? -1 : a->addr >= b->end_addr;
}

struct code_cache *code_cache_new(struct jvm *jvm, struct reuse_watch *unloading)
{
	struct code_cache *cache = g_new0(struct code_cache, 1);

	cache->jvm = jvm;
	cache->unloading = unloading;
	cache->blobs = g_tree_new(overlap_compare);
	cache->retired = g_ptr_array_new_with_free_func((GDestroyNotify)code_blob_free);
	return cache;
}

static int blob_retire(void *key, void *blob, void *retired)
{
	g_ptr_array_add(retired, blob);
	return false;
}

/* Returns the size of the copies of all processes. */
static u64 copies_count(struct code_cache *cache, s64 change)
{
	_Atomic u64 *all = cache->jvm->host->code_size;

	cache->copied_size += change;
	return all ? atomic_fetch_add(all, change) + change : cache->copied_size;
}

void code_cache_free(struct code_cache *cache)
{
	copies_count(cache, -(s64)cache->copied_size);
	g_tree_foreach(cache->blobs, blob_retire, cache->retired);
	g_tree_unref(cache->blobs);
	g_ptr_array_unref(cache->retired);
	g_free(cache);
}

static void heap_read(struct code_heap *heap, struct jvm *jvm, u64 addr)
{
	const typeof(jvm->layout.heap) *layout = &jvm->layout.heap;
	u8 buffer[LAYOUT_MAX_SIZE];
	struct cursor bytes = jvm_read(jvm, addr, buffer, layout->size);

	*heap = (struct code_heap){
		.addr = member_read(bytes, layout->memory + layout->low, 8),
		.end_addr = member_read(bytes, layout->memory + layout->reserved_high, 8),
		.map_addr = member_read(bytes, layout->segment_map + layout->low, 8),
		.segment_shift =
			MIN((u32)member_read(bytes, layout->segment_shift, 4), MAX_SEGMENT_SHIFT),
		.watch = { addr, layout->size, REUSE_GRACE_NS },
	};
}

/* The JVM makes them all before it generates any code. */
static void heaps_read(struct code_cache *cache)
{
	struct jvm *jvm = cache->jvm;
	u64 array_addr = memory_word(&jvm->memory, jvm->layout.heaps_addr);
	u64 count = memory_uint(&jvm->memory, array_addr + jvm->layout.growable_array.length, 4);
	u64 data_addr = memory_word(&jvm->memory, array_addr + jvm->layout.growable_array.data);

	cache->heap_count = (u32)MIN(count, MAX_HEAPS);
	for (u32 i = 0; i < cache->heap_count; i++) {
		heap_read(&cache->heaps[i], jvm,
			  memory_word(&jvm->memory, data_addr + i * sizeof(u64)));
		if (!cache->heaps[i].map_addr)
			cache->heap_count = 0;
	}
}

static struct code_heap *heap_of(struct code_cache *cache, u64 addr)
{
	if (!cache->heap_count && jvm_has_credit(cache->jvm))
		heaps_read(cache);
	for (u32 i = 0; i < cache->heap_count; i++)
		if (addr >= cache->heaps[i].addr && addr < cache->heaps[i].end_addr)
			return &cache->heaps[i];
	return NULL;
}

bool code_cache_holds(struct code_cache *cache, u64 addr)
{
	return heap_of(cache, addr);
}

/* The map has a byte for each segment, which says how far back to look for its block's start. */
static u64 block_find(struct jvm *jvm, const struct code_heap *heap, u64 addr)
{
	u64 segment = (addr - heap->addr) >> heap->segment_shift;
	u8 hops[MAP_READ_SIZE];

	for (u32 reads = 0; reads < MAX_MAP_READS; reads++) {
		u64 first = segment - MIN(segment, sizeof(hops) - 1);

		if (!memory_read(&jvm->memory, heap->map_addr + first, hops, segment - first + 1))
			return 0;
		while (segment >= first) {
			u8 hop = hops[segment - first];

			if (hop == FREE_SEGMENT || hop > segment)
				return 0;
			if (!hop)
				return heap->addr + (segment << heap->segment_shift);
			segment -= hop;
		}
	}
	return 0;
}

static struct code_blob *blob_read_at(struct jvm *jvm, const struct code_heap *heap, u64 addr)
{
	u64 block_addr = block_find(jvm, heap, addr);

	if (!block_addr ||
	    !memory_uint(&jvm->memory, block_addr + jvm->layout.heap.block_is_used, 1))
		return NULL;
	return code_blob_read(jvm, block_addr + jvm->layout.heap.block_size);
}

/* Its name must not go to what ran there after it was last seen. */
static void blob_end(const struct runtime_host *host, struct code_blob *blob)
{
	if (blob->is_named && !blob->is_dead)
		host->name_code(
			host, (struct record_jit_symbol){ .time_ns = blob->tenure.checked_ns + 1,
							  .addr = blob->code_addr,
							  .size = blob->end_addr - blob->code_addr,
							  .name = "[replaced code]",
							  .flags = JIT_TIME_IS_EXACT,
							  .tier = "" });
	blob->is_dead = true;
}

/* What comes to the part of @old that is still free must know that it follows something. */
static void remainder_add(struct code_cache *cache, const struct code_blob *old, u64 addr,
			  u64 end_addr)
{
	struct code_blob rest = { old->tenure, addr, end_addr, end_addr, .is_dead = true }, *copy;

	if (addr >= end_addr)
		return;
	copy = g_memdup2(&rest, sizeof(rest));
	g_tree_insert(cache->blobs, copy, copy);
}

/* Code is freed at once with its class. Otherwise that takes so long that it has been seen. */
static void blob_add(struct code_cache *cache, struct code_heap *heap, struct code_blob *blob)
{
	u64 since_ns = 0;

	for (struct code_blob *old; (old = g_tree_lookup(cache->blobs, blob));) {
		since_ns = MAX(since_ns, old->tenure.checked_ns + 1);
		blob_end(cache->jvm->host, old);
		g_tree_remove(cache->blobs, old);
		g_ptr_array_add(cache->retired, old);
		remainder_add(cache, old, old->addr, blob->addr);
		remainder_add(cache, old, blob->end_addr, old->end_addr);
	}
	if (since_ns) {
		since_ns = reuse_watch_postpone(&heap->watch, cache->jvm, since_ns);
		memset(cache->recent, 0, sizeof(cache->recent));
	}
	if (!blob_has_pieces(blob))
		blob->tenure.watches[0] = &heap->watch;
	/* A heap looks as before once a class has been replaced by one of the same shape. */
	if (blob->method_addr) {
		blob->tenure.watches[1] = cache->unloading;
		reuse_watch_unloading(cache->unloading, cache->jvm);
		since_ns = reuse_watch_postpone(cache->unloading, cache->jvm, since_ns);
	}
	blob->tenure.since_ns = since_ns;

	g_tree_insert(cache->blobs, blob, blob);
}

static struct code_blob *blob_refresh(struct code_cache *cache, u64 addr, struct code_blob *known,
				      u64 time_ns)
{
	struct code_heap *heap = heap_of(cache, addr);
	u64 read_ns = monotonic_ns();
	struct code_blob *blob, *same;

	if (!heap || !jvm_has_credit(cache->jvm))
		return NULL;
	blob = blob_read_at(cache->jvm, heap, addr);
	if (!blob && cache->jvm->host->memory->is_gone)
		return known && !known->is_dead ? known : NULL;
	if (!blob) {
		if (known)
			blob_end(cache->jvm->host, known);
		return NULL;
	}
	same = g_tree_lookup(cache->blobs, blob);
	if (same && !same->is_dead && code_blob_is_same(same, blob)) {
		code_blob_free(blob);
		blob = same;
	} else if (g_tree_nnodes(cache->blobs) < (int)MAX_BLOBS) {
		blob_add(cache, heap, blob);
	} else {
		g_clear_pointer(&blob, code_blob_free);
		return NULL;
	}
	tenure_renew(&blob->tenure, time_ns, read_ns);
	return blob;
}

static bool blob_holds(const struct code_blob *blob, u64 addr)
{
	return blob && addr >= blob->code_addr && addr < blob->end_addr;
}

static bool code_copy(struct code_cache *cache, struct code_blob *blob)
{
	u64 size = blob->end_addr - blob->code_addr;

	if ((copies_count(cache, 0) + size > 2 * CODE_COPIES_MAX_SIZE &&
	     cache->copied_size + size > LEAST_COPIED_SIZE) ||
	    !jvm_has_credit(cache->jvm))
		return false;
	blob->code = jvm_copy(cache->jvm, blob->code_addr, size, BLOB_MAX_SIZE);
	if (!blob->code)
		return false;
	copies_count(cache, (s64)size);
	if (!blob->pieces)
		blob->pieces = blob_pieces_read(cache->jvm, blob);
	return true;
}

struct code_blob *code_cache_find(struct code_cache *cache, u64 addr, u64 time_ns)
{
	struct code_blob **recent = &cache->recent[hash_u64(addr) >> (64 - RECENT_BITS)];
	struct code_blob *blob = *recent;
	u64 asked_ns = time_ns == UINT64_MAX ? monotonic_ns() : time_ns;

	if (!blob_holds(blob, addr))
		blob = g_tree_lookup(cache->blobs,
				     &(struct code_blob){ .addr = addr, .end_addr = addr + 1 });
	if (!blob || (blob->is_dead && asked_ns > blob->tenure.checked_ns) ||
	    !tenure_lasts(&blob->tenure, cache->jvm, asked_ns))
		blob = blob_refresh(cache, addr, blob, asked_ns);
	if (!blob_holds(blob, addr) || time_ns < blob->tenure.since_ns ||
	    (!blob->code && !code_copy(cache, blob)))
		return NULL;
	*recent = blob;
	return blob;
}

static int code_drop(void *key, void *blob, void *unused)
{
	g_clear_pointer(&((struct code_blob *)blob)->code, g_free);
	return false;
}

void code_cache_tidy(struct code_cache *cache)
{
	if (cache->retired->len)
		g_ptr_array_set_size(cache->retired, 0);
	if (cache->copied_size > DROPPED_SIZE && copies_count(cache, 0) > CODE_COPIES_MAX_SIZE) {
		g_tree_foreach(cache->blobs, code_drop, NULL);
		copies_count(cache, -(s64)cache->copied_size);
	}
}
