// SPDX-License-Identifier: GPL-2.0-only
#include "resolve/runtime/jit_code.h"

#include "resolve/cover_tree.h"
#include "unwind/decoder.h"
#include "runtime/generated_rule.h"

/* Code is read after its samples: bytes that were read up to this much later are still theirs. */
#define READING_LAG_NS (100 * NS_PER_MS)

struct jit_code {
	GArray *records; /* by process, then oldest first */
	struct cover_tree tree;
	bool lacks_oldest;
	struct decoder decoders[REGISTERS_ARM + 1];
	struct table rules; /* by a record's number, an offset in it and a kind of address */
};

static int order_compare(const void *left, const void *right)
{
	const struct record_jit_code *a = left, *b = right;
	int order = COMPARE(a->pid, b->pid) ?: COMPARE(a->start_ns, b->start_ns);

	return order ?: COMPARE(a->exec_count, b->exec_count) ?: COMPARE(a->time_ns, b->time_ns);
}

static const struct record_jit_code *record_at(const struct jit_code *code, u32 number)
{
	return &g_array_index(code->records, struct record_jit_code, number);
}

struct jit_code *jit_code_new(const struct capture_facts *facts)
{
	struct jit_code *code = g_new0(struct jit_code, 1);
	struct ranges ranges = {};

	code->lacks_oldest = facts->wrapping.has_dropped_code;
	code->records = g_array_copy(facts->jit_code);
	g_array_sort(code->records, order_compare);
	array_for_each(const struct record_jit_code, record, code->records)
		if (record->addr + record->bytes.size > record->addr)
			ranges_add(&ranges, record->addr, record->addr + record->bytes.size,
				   (u64)(record - record_at(code, 0)));
	cover_tree_init(&code->tree, &ranges);
	ranges_deinit(&ranges);
	return code;
}

void jit_code_free(struct jit_code *code)
{
	for (size_t i = 0; i < code->rules.capacity; i++)
		g_free((void *)(uintptr_t)code->rules.slots[i].value);
	for (size_t i = 0; i < G_N_ELEMENTS(code->decoders); i++)
		decoder_close(&code->decoders[i]);
	table_deinit(&code->rules);
	cover_tree_deinit(&code->tree);
	g_array_unref(code->records);
	g_free(code);
}

/* How many records of @list come before @key. */
static size_t rank_of(const struct jit_code *code, const u32 *list, size_t count,
		      const struct record_jit_code *key)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (order_compare(record_at(code, list[middle]), key) < 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static bool is_of(const struct record_jit_code *record, const struct process *process)
{
	return record->pid == process->pid && record->start_ns == process->start_ns &&
	       record->exec_count == process->exec_count;
}

static const struct record_jit_code *record_find_since(const struct jit_code *code,
						       const struct process *process, u64 addr,
						       u64 time_ns, u64 since_ns)
{
	struct record_jit_code key = { process->pid, process->start_ns, process->exec_count,
				       time_ns };
	const struct record_jit_code *before = NULL, *after = NULL;

	cover_tree_for_each(node, &code->tree, addr) {
		size_t count;
		const u32 *list = cover_tree_list(&code->tree, node, &count);
		size_t rank = rank_of(code, list, count, &key);
		const struct record_jit_code *last = rank ? record_at(code, list[rank - 1]) : NULL;
		const struct record_jit_code *next =
			rank < count ? record_at(code, list[rank]) : NULL;

		if (last && is_of(last, process) && last->time_ns >= since_ns &&
		    (!before || last > before))
			before = last;
		if (next && is_of(next, process) && (!after || next < after))
			after = next;
	}
	return after && (!before || after->time_ns - time_ns < READING_LAG_NS) ? after : before;
}

static const struct record_jit_code *
record_find(const struct jit_code *code, const struct process *process, u64 addr, u64 time_ns)
{
	return record_find_since(code, process, addr, time_ns, 0);
}

struct code_copy jit_code_read(const struct jit_code *code, const struct process *process, u64 addr,
			       u64 time_ns, u64 since_ns, u8 *to, size_t size)
{
	const struct record_jit_code *record;
	u64 oldest_ns = UINT64_MAX, newest_ns = 0;
	size_t done = 0;

	while (done < size &&
	       (record = record_find_since(code, process, addr + done, time_ns, since_ns))) {
		size_t offset = addr + done - record->addr;
		size_t count = MIN(size - done, record->bytes.size - offset);

		memcpy(to + done, (const u8 *)record->bytes.bytes + offset, count);
		done += count;
		oldest_ns = MIN(oldest_ns, record->time_ns);
		newest_ns = MAX(newest_ns, record->time_ns);
	}
	return (struct code_copy){ done, oldest_ns, newest_ns };
}

static struct frame_rule *rule_derive(struct jit_code *code, const struct process *process,
				      const struct record_jit_code *record, const struct isa *isa,
				      u64 pc, enum pc_kind kind)
{
	u8 bytes[CODE_WINDOW_BEFORE + CODE_WINDOW_AFTER];
	u64 page_addr = (pc - pc_bias(kind)) & ~(CODE_PAGE_SIZE - 1);
	struct code_span span = { isa, &code->decoders[isa->register_set], bytes,
				  MAX(record->addr, page_addr) };
	const struct record_jit_code *earlier;
	struct frame_rule rule;
	size_t size;

	while (page_addr - MIN(span.addr, page_addr) < CODE_WINDOW_BEFORE && span.addr &&
	       (earlier = record_find(code, process, span.addr - 1, record->time_ns)))
		span.addr = MAX(earlier->addr, page_addr - MIN(page_addr, CODE_WINDOW_BEFORE));
	size = page_addr + CODE_WINDOW_AFTER - span.addr;
	span.size = jit_code_read(code, process, span.addr, record->time_ns, 0, bytes, size).size;
	generated_rule_derive(&span, pc, kind, &rule);
	return g_memdup2(&rule, rule_stored_size(&rule));
}

const struct frame_rule *jit_code_rule(struct jit_code *code, const struct process *process,
				       const struct isa *isa, u64 pc, enum pc_kind kind,
				       u64 time_ns)
{
	const struct record_jit_code *record =
		record_find(code, process, pc - pc_bias(kind), time_ns);
	const struct frame_rule *rule;
	u64 key;

	if (!record || (code->lacks_oldest && record->time_ns > time_ns + READING_LAG_NS))
		return NULL;
	key = (u64)(record - record_at(code, 0)) << 36 | (pc - record->addr) << 4 |
	      (u64)isa->register_set << 1 | pc_bias(kind);
	rule = (const void *)(uintptr_t)table_get(&code->rules, key);
	if (!rule) {
		rule = rule_derive(code, process, record, isa, pc, kind);
		table_put(&code->rules, key, (uintptr_t)rule);
	}
	return rule->kind == RULE_JIT ? NULL : rule;
}
