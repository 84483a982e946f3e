// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <sys/mman.h>

#include "capture/codec/difference.h"
#include "capture/codec/snapshot_codec.h"

#define PAGE_SHIFT 12
#define PAGE_BYTES ((size_t)1 << PAGE_SHIFT)
#define PAGE_WORDS (PAGE_BYTES / sizeof(u64))
#define MODEL_MAX_PAGES 6144

/* Registers, and the chains of format 1, are remembered at word offsets from no task's address. */
#define STATE_ADDR ((u64)1 << 53)
#define STATE_REGISTERS 0
#define STATE_KERNEL_CHAIN SAMPLE_MAX_REGISTERS
#define STATE_USER_CHAIN (STATE_KERNEL_CHAIN + SAMPLE_MAX_KERNEL_CHAIN)

/*
 * A run of changed words is stored as its length plus RUN_MAX_WORDS times its width. A run with a
 * width is bulk: that many low bytes of each word are stored as they are, and the high bytes stay.
 */
#define RUN_MAX_WORDS 64
#define NARROW_MAX_WIDTH 4
/* So many unknown words in a row are an array or a buffer, and skip the dictionary as bulk. */
#define BULK_MIN_WORDS 4
/* One such run in so many goes into the dictionary anyway, so that recurring contents get known. */
#define BULK_TRIAL_RUNS 64

G_STATIC_ASSERT(SAMPLE_MAX_REGISTERS <= GROUP_WORDS);
G_STATIC_ASSERT(GROUP_WORDS <= RUN_MAX_WORDS && RUN_MAX_WORDS < 0x80 && BULK_MIN_WORDS == 4);

static void page_model_deinit(struct page_model *model)
{
	table_deinit(&model->page_numbers);
	free(model->pages);
}

static void page_model_clear(struct page_model *model)
{
	table_clear(&model->page_numbers);
	model->end_addr = 0;
}

/* Only touched pages take memory. All but the first 2 MiB are huge, to spare many page faults. */
static u64 *pages_allocate(void)
{
	size_t size = MODEL_MAX_PAGES * PAGE_BYTES;
	u8 *pages = aligned_alloc(HUGE_PAGE_SIZE, size);

	g_assert(pages);
	madvise(pages + HUGE_PAGE_SIZE, size - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return (u64 *)pages;
}

static __attribute__((noinline)) u64 *page_model_add_page(struct page_model *model, u64 key)
{
	size_t index;

	if (!model->pages)
		model->pages = pages_allocate();
	if (model->page_numbers.count == MODEL_MAX_PAGES)
		table_clear(&model->page_numbers);
	index = model->page_numbers.count;
	table_put(&model->page_numbers, key, index + 1);
	return memset(model->pages + index * PAGE_WORDS, 0, PAGE_BYTES);
}

/* The remembered page, of zeros at first. Valid until the next call. */
static inline u64 *page_model_page(struct page_model *model, u32 tid, u64 addr)
{
	/* Two pages with one key would only pack worse. */
	u64 key = addr >> PAGE_SHIFT ^ (u64)tid << 42;
	u64 number = table_get(&model->page_numbers, key);

	return number ? model->pages + (number - 1) * PAGE_WORDS : page_model_add_page(model, key);
}

/* Predicts the stack pointer and program counter from the sample, so they rarely need storing. */
static inline void registers_predict(u64 *registers, const struct sample *sample,
				     const struct sample_stack *stack)
{
	static const struct {
		u8 sp, pc;
	} numbers[] = {
		[REGISTERS_X86_64] = { 7, 16 },
		[REGISTERS_ARM64] = { 31, 32 },
		[REGISTERS_I386] = { 4, 8 },
		[REGISTERS_ARM] = { 13, 15 },
	};

	if (!stack->register_set || stack->register_set >= G_N_ELEMENTS(numbers))
		return;
	if (stack->extent_count)
		registers[numbers[stack->register_set].sp] = stack->extents->addr;
	if (sample->mode == MODE_USER)
		registers[numbers[stack->register_set].pc] = sample->ip;
}

/* The part of a range of bytes that lies in its first page, and the words that it touches. */
struct page_slice {
	size_t offset;
	size_t size;
	size_t first_word;
	size_t word_count;
};

static inline struct page_slice slice_first(u64 addr, size_t size)
{
	size_t offset = addr % PAGE_BYTES;

	size = MIN(size, PAGE_BYTES - offset);
	return (struct page_slice){ offset, size, offset / 8, (offset % 8 + size + 7) / 8 };
}

/* What stays the same while one stack is packed. */
struct packing {
	struct snapshot_packer *packer;
	struct buffer *columns;
	u32 tid;
};

static bool run_is_bulk(struct snapshot_packer *packer, const u64 *old, const u8 *bytes,
			size_t length)
{
	const struct word_packer *words = &packer->words;
	u64 differences = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < BULK_MIN_WORDS; i++)
		differences |= old[i] ^ word_at(bytes, i);
	if (differences >> 8 * NARROW_MAX_WIDTH && length < GROUP_WORDS)
		return false;
	return !word_is_known(words, word_at(bytes, 0)) &&
	       !word_is_known(words, word_at(bytes, length / 2)) &&
	       !word_is_known(words, word_at(bytes, length - 1)) &&
	       packer->bulk_runs++ % BULK_TRIAL_RUNS;
}

/* How many low bytes hold all the changes of a run. Its last step may overlap the one before. */
static inline size_t bulk_width(const u64 *old, const u8 *bytes, size_t length)
{
	typedef u64 pair __attribute__((vector_size(16), aligned(1), may_alias));
	const pair *from = (const pair *)old, *last = (const pair *)(old + length - BULK_MIN_WORDS);
	const pair *to = (const pair *)(bytes + 8 * (length - BULK_MIN_WORDS));
	pair differences = (last[0] ^ to[0]) | (last[1] ^ to[1]);

	for (to = (const pair *)bytes; from < last; from += 2, to += 2)
		differences |= (from[0] ^ to[0]) | (from[1] ^ to[1]);
	return 8 - (size_t)__builtin_clzll(differences[0] | differences[1]) / 8;
}

/* Copies BULK_MIN_WORDS words to @old, and their low bytes to @at, which needs a word to spare. */
static inline void narrow_put(u8 *at, size_t width, u64 *old, const u8 *bytes)
{
	u64 a = word_at(bytes, 0), b = word_at(bytes, 1);
	u64 c = word_at(bytes, 2), d = word_at(bytes, 3);

	old[0] = a;
	old[1] = b;
	old[2] = c;
	old[3] = d;
	memcpy(at, &a, sizeof(a));
	memcpy(at + width, &b, sizeof(b));
	memcpy(at + 2 * width, &c, sizeof(c));
	memcpy(at + 3 * width, &d, sizeof(d));
}

/* Stores a run as bulk and returns its width; or returns 0 if it may well be new frames. */
static __attribute__((noinline)) size_t bulk_pack(const struct packing *packing, u64 *old,
						  const u8 *bytes, size_t length)
{
	struct buffer *out = &packing->columns[COLUMN_NARROW_BULK];
	size_t width, last = length - BULK_MIN_WORDS;
	u8 *at;

	if (!run_is_bulk(packing->packer, old, bytes, length))
		return 0;
	width = bulk_width(old, bytes, length);
	if (width > NARROW_MAX_WIDTH) {
		if (length < GROUP_WORDS)
			return 0;
		memcpy(old, bytes, 8 * GROUP_WORDS);
		buffer_append(&packing->columns[COLUMN_BULK], old, 8 * GROUP_WORDS);
		return 8;
	}
	buffer_reserve(out, 8 * length);
	at = out->at;
	out->at += length * width;
	for (size_t i = 0; i < last; i += BULK_MIN_WORDS)
		narrow_put(at + i * width, width, old + i, bytes + 8 * i);
	narrow_put(at + last * width, width, old + last, bytes + 8 * last);
	return width;
}

/* The lowest run of set bits, which is taken out of @mask. */
struct run {
	size_t start;
	size_t end;
};

static inline struct run run_take(u64 *mask)
{
	/* The carry goes through the run, and sets the bit after it. */
	u64 carried = *mask + (*mask & -*mask);
	struct run run = { (size_t)__builtin_ctzll(*mask),
			   carried ? (size_t)__builtin_ctzll(carried) : GROUP_WORDS };

	*mask &= carried;
	return run;
}

/* Queues the words that @changed marks, and copies them to @old. */
static inline void changes_queue(const struct packing *packing, u64 *old, const u8 *bytes,
				 u64 changed)
{
	struct word_packer *words = &packing->packer->words;
	struct word_change *change = words->pending + words->pending_count;

	for (; changed; changed &= changed - 1, change++) {
		size_t index = (size_t)__builtin_ctzll(changed);

		change->old = old[index];
		change->word = old[index] = word_at(bytes, index);
	}
	words->pending_count = (size_t)(change - words->pending);
	if (G_UNLIKELY(words->pending_count > PENDING_WORDS - GROUP_WORDS))
		word_packer_drain(words, packing->columns);
}

/* Packs the changed words of a slice, which are in @groups and their @masks, and copies them. */
static __attribute__((noinline)) void runs_pack(const struct packing *packing, u64 *old,
						const u8 *bytes, u32 groups, const u64 *masks)
{
	u8 *at = packing->columns[COLUMN_RUNS].at;
	size_t done = 0;

	do {
		size_t group = (size_t)__builtin_ctz(groups), first = GROUP_WORDS * group;
		u64 left = masks[group], coded = left;

		do {
			u64 before = left;
			struct run run = run_take(&left);
			size_t start = first + run.start, length = run.end - run.start, width;

			if (length >= BULK_MIN_WORDS &&
			    (width = bulk_pack(packing, old + start, bytes + 8 * start, length))) {
				at = put_varint(at, length + RUN_MAX_WORDS * width);
				coded ^= before ^ left;
			} else {
				*at++ = (u8)length;
			}
			at = put_varint(at, start - done);
			done = first + run.end;
		} while (left);
		changes_queue(packing, old + first, bytes + 8 * first, coded);
	} while (groups &= groups - 1);
	packing->columns[COLUMN_RUNS].at = at;
}

/* Stores the runs of @bytes that differ from @old, within one page. */
static inline void slice_pack(const struct packing *packing, u64 *old, const u8 *bytes,
			      size_t count, bool starts_changed)
{
	struct buffer *runs = &packing->columns[COLUMN_RUNS];
	u64 masks[PAGE_WORDS / GROUP_WORDS];
	u32 groups = groups_difference(old, bytes, count, starts_changed, masks);

	buffer_reserve(runs, 2 * PAGE_WORDS);
	if (groups)
		runs_pack(packing, old, bytes, groups, masks);
	*runs->at++ = 0;
}

static inline u64 *remembered_at(const struct packing *packing, u64 addr)
{
	return page_model_page(&packing->packer->model, packing->tid, addr) + addr % PAGE_BYTES / 8;
}

static __attribute__((noinline)) void unaligned_pack(const struct packing *packing, u64 *old,
						     const u8 *bytes, struct page_slice slice)
{
	u64 whole[PAGE_WORDS];

	memcpy(whole, old, 8 * slice.word_count);
	memcpy((u8 *)whole + slice.offset % 8, bytes, slice.size);
	slice_pack(packing, old, (const u8 *)whole, slice.word_count, false);
}

/* The start of an extent is the leaf's end, which has nearly always changed. */
static void extent_pack(const struct packing *packing, u64 start_addr, const u8 *bytes, size_t size)
{
	u64 addr = start_addr;

	while (size) {
		struct page_slice slice = slice_first(addr, size);
		u64 *old = remembered_at(packing, addr);

		if (G_UNLIKELY((slice.offset | slice.size) % 8))
			unaligned_pack(packing, old, bytes, slice);
		else
			slice_pack(packing, old, bytes, slice.size / 8, addr == start_addr);
		addr += slice.size;
		bytes += slice.size;
		size -= slice.size;
	}
}

/* Registers are one group and never bulk, so each number takes a byte. */
static void registers_pack(const struct packing *packing, u64 *old, const u8 *bytes, size_t count)
{
	u64 changed = G_LIKELY(count < GROUP_WORDS) ? rest_difference(old, bytes, count) :
						      group_difference(old, bytes);
	struct buffer *runs = &packing->columns[COLUMN_RUNS];
	size_t done = 0;
	u8 *at;

	buffer_reserve(runs, GROUP_WORDS + 1);
	at = runs->at;
	for (u64 left = changed; left;) {
		struct run run = run_take(&left);

		*at++ = (u8)(run.end - run.start);
		*at++ = (u8)(run.start - done);
		done = run.end;
	}
	*at++ = 0;
	runs->at = at;
	changes_queue(packing, old, bytes, changed);
}

void snapshot_packer_deinit(struct snapshot_packer *packer)
{
	page_model_deinit(&packer->model);
	dictionary_deinit(&packer->words.dictionary);
}

void snapshot_packer_restart(struct snapshot_packer *packer)
{
	page_model_clear(&packer->model);
	dictionary_clear(&packer->words.dictionary);
}

__attribute__((flatten)) u64 snapshot_pack(struct snapshot_packer *packer,
					   const struct sample *sample, u32 register_count,
					   struct buffer *columns)
{
	const struct packing packing = { packer, columns, sample->tid };
	const struct sample_stack *stack = sample->stack;
	struct buffer *shape = &columns[COLUMN_SHAPE];
	u64 size = 0;
	u8 *at;

	buffer_reserve(shape, (1 + 2 * (size_t)stack->extent_count) * VARINT_MAX_SIZE);
	at = put_varint(shape->at, stack->extent_count);
	for (u32 i = 0; i < stack->extent_count; i++) {
		struct stack_extent extent = stack->extents[i];

		at = put_varint(at, zigzag(extent.addr + extent.size - packer->model.end_addr));
		at = put_varint(at, extent.size);
		packer->model.end_addr = extent.addr + extent.size;
		extent_pack(&packing, extent.addr, extent.bytes, extent.size);
		size += extent.size;
	}
	shape->at = at;
	if (register_count) {
		u64 *old = remembered_at(&packing, STATE_ADDR + 8 * STATE_REGISTERS);

		registers_predict(old, sample, stack);
		registers_pack(&packing, old, (const u8 *)stack->registers, register_count);
	}
	return size;
}

typedef u16 index_vector __attribute__((vector_size(16)));

#define VECTOR_INDEXES (sizeof(index_vector) / sizeof(u16))

G_STATIC_ASSERT(PAGE_WORDS <= UNPACK_MAX_WORDS);

/* What stays the same while one stack is unpacked. */
struct unpacking {
	struct snapshot_unpacker *unpacker;
	struct cursor *columns;
	u32 tid;
};

void snapshot_unpacker_deinit(struct snapshot_unpacker *unpacker)
{
	page_model_deinit(&unpacker->model);
	dictionary_deinit(&unpacker->words.dictionary);
	buffer_deinit(&unpacker->extents);
	buffer_deinit(&unpacker->bytes);
}

void snapshot_unpacker_restart(struct snapshot_unpacker *unpacker)
{
	page_model_clear(&unpacker->model);
	dictionary_clear(&unpacker->words.dictionary);
}

static void bulk_unpack(struct cursor *columns, u64 *words, size_t length, size_t width)
{
	struct cursor *in = &columns[width > NARROW_MAX_WIDTH ? COLUMN_BULK : COLUMN_NARROW_BULK];
	const u8 *bytes = cursor_take(in, length * width);

	for (size_t i = 0; bytes && i < length; i++)
		memcpy(&words[i], bytes + i * width, width);
}

/* Writes @length indexes from @first on, in whole vectors, so that most runs cause no branch. */
static void indexes_put(u16 *at, size_t first, size_t length)
{
	index_vector next = (index_vector){ 0, 1, 2, 3, 4, 5, 6, 7 } + (u16)first;

	for (size_t i = 0; i < length; i += VECTOR_INDEXES, next += VECTOR_INDEXES)
		memcpy(at + i, &next, sizeof(next));
}

/* Applies the stored runs to @words. Returns the index after the last word that changed. */
static size_t slice_unpack(const struct unpacking *unpacking, u64 *words, size_t count)
{
	struct cursor runs = unpacking->columns[COLUMN_RUNS];
	u16 indexes[PAGE_WORDS + VECTOR_INDEXES];
	size_t index = 0, changes = 0;
	u64 run;

	while ((run = cursor_varint(&runs))) {
		u64 length = (run - 1) % RUN_MAX_WORDS + 1, width = (run - 1) / RUN_MAX_WORDS;
		u64 skip = cursor_varint(&runs);

		if (skip > count - index || length > count - index - skip || width > sizeof(u64)) {
			cursor_fail(&runs);
			break;
		}
		if (width) {
			bulk_unpack(unpacking->columns, words + index + skip, length, width);
		} else {
			indexes_put(indexes + changes, index + skip, length);
			changes += length;
		}
		index += skip + length;
	}
	unpacking->columns[COLUMN_RUNS] = runs;
	if (changes)
		words_unpack(&unpacking->unpacker->words, unpacking->columns, words, indexes,
			     changes);
	return index;
}

/* Unpacks memory into @out. From @kept_addr on, @out has the last sample's bytes already. */
static void range_unpack(const struct unpacking *unpacking, u64 addr, size_t size, u64 kept_addr,
			 u8 *out)
{
	struct page_model *model = &unpacking->unpacker->model;

	while (size && !unpacking->columns[COLUMN_RUNS].failed) {
		struct page_slice slice = slice_first(addr, size);
		size_t page_count = model->page_numbers.count;
		u64 *page = page_model_page(model, unpacking->tid, addr);
		size_t stale =
			8 * slice_unpack(unpacking, page + slice.first_word, slice.word_count);

		if (model->page_numbers.count != page_count)
			stale = slice.size;
		if (addr < kept_addr)
			stale = MAX(stale, kept_addr - addr);
		/*
		 * Not memcpy(): GCC knows a bound for the size, and would emit a slow "rep movsq".
		 */
		memmove(out, (u8 *)page + slice.offset, MIN(stale, slice.size));
		out += slice.size;
		addr += slice.size;
		size -= slice.size;
	}
}

/* Fills the last @size bytes of the buffer, so a stack's top stays in place between samples. */
static void extents_unpack(const struct unpacking *unpacking, struct stack_extent *extents,
			   u32 count, size_t size)
{
	struct snapshot_unpacker *unpacker = unpacking->unpacker;
	const struct stack_extent old = unpacker->top;
	u8 *out = unpacker->bytes.end - size;

	unpacker->top = (struct stack_extent){};
	for (struct stack_extent *extent = extents; extent < extents + count; extent++) {
		u64 end_addr = extent->addr + extent->size;
		bool is_kept = count == 1 && old.size && unpacker->tid == unpacking->tid &&
			       end_addr == old.addr + old.size && end_addr < STATE_ADDR;

		range_unpack(unpacking, extent->addr, extent->size, is_kept ? old.addr : UINT64_MAX,
			     out);
		extent->bytes = out;
		out += extent->size;
		unpacker->top = *extent;
	}
	unpacker->tid = unpacking->tid;
}

static u64 *state_unpack(const struct unpacking *unpacking, size_t state_word, u32 count)
{
	struct buffer *out = &unpacking->unpacker->bytes;
	u8 *bytes = out->at;

	range_unpack(unpacking, STATE_ADDR + 8 * state_word, 8 * (size_t)count, UINT64_MAX, bytes);
	out->at += 8 * (size_t)count;
	return (u64 *)bytes;
}

/* Format 1 has a chain root first. */
static const u64 *chain_unpack(const struct unpacking *unpacking, size_t state_word, u32 length)
{
	u64 *chain = state_unpack(unpacking, state_word, length);

	for (u32 i = 0; i < length / 2; i++) {
		u64 outer = chain[i];

		chain[i] = chain[length - 1 - i];
		chain[length - 1 - i] = outer;
	}
	return chain;
}

/* Fills in all but the contents of the extents, and returns their size. */
static size_t bounds_unpack(struct snapshot_unpacker *unpacker, struct cursor *shape,
			    struct sample_stack *stack)
{
	struct page_model *model = &unpacker->model;
	u32 size = 0;

	stack->extent_count = cursor_count(shape, SAMPLE_MAX_EXTENTS);
	buffer_clear(&unpacker->extents);
	for (u32 i = 0; i < stack->extent_count && !shape->failed; i++) {
		struct stack_extent extent = {};

		model->end_addr += unzigzag(cursor_varint(shape));
		extent.size = cursor_count(shape, SAMPLE_MAX_STACK_SIZE - size);
		extent.addr = model->end_addr - extent.size;
		buffer_append(&unpacker->extents, &extent, sizeof(extent));
		size += extent.size;
	}
	return size;
}

bool snapshot_unpack(struct snapshot_unpacker *unpacker, struct cursor *columns,
		     const struct sample *sample, struct sample_stack *stack, bool has_chains)
{
	const struct unpacking unpacking = { unpacker, columns, sample->tid };
	size_t size = bounds_unpack(unpacker, &columns[COLUMN_SHAPE], stack);
	struct stack_extent *extents = (struct stack_extent *)unpacker->extents.bytes;
	struct buffer *out = &unpacker->bytes;
	size_t room;

	/* Each page takes a byte of runs at least, which bounds what a forged size can claim. */
	if (columns[COLUMN_SHAPE].failed || size > unpacker->max_size ||
	    size / PAGE_BYTES > cursor_left(&columns[COLUMN_RUNS]))
		return false;
	buffer_clear(out);
	room = size + 8 * (STATE_USER_CHAIN + (has_chains ? (size_t)stack->user_chain_length : 0));
	if ((size_t)(out->end - out->bytes) <= room) {
		buffer_grow(out, room + MIN(room, MIB));
		unpacker->top.size = 0;
	}
	extents_unpack(&unpacking, extents, stack->extent_count, size);
	stack->extents = extents;
	if (stack->register_count)
		registers_predict(page_model_page(&unpacker->model, sample->tid, STATE_ADDR) +
					  STATE_REGISTERS,
				  sample, stack);
	stack->registers = state_unpack(&unpacking, STATE_REGISTERS, stack->register_count);
	if (!has_chains)
		return true;
	stack->kernel_chain =
		chain_unpack(&unpacking, STATE_KERNEL_CHAIN, stack->kernel_chain_length);
	stack->user_chain = chain_unpack(&unpacking, STATE_USER_CHAIN, stack->user_chain_length);
	return true;
}
