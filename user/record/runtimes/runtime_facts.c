// SPDX-License-Identifier: GPL-2.0-only
#include <xxhash.h>

#include "base/buffer.h"
#include "base/table.h"
#include "linux/priority.h"
#include "record/runtimes/runtime_facts.h"

/* Past this, frames are numbered afresh. That costs a second record of those that come again. */
#define MAX_KNOWN (1U << 19)

struct waiting_fact {
	struct record *record;
	u64 alive_ns; /* 0 for a record of no process */
};

struct runtime_facts {
	_Atomic u64 code_size;
	pthread_mutex_t lock; /* for the rest */
	struct table ids;     /* by the hash of a record's stored form */
	u64 seed;	      /* a program that knew it could give its frame another's name */
	u32 last_id;
	struct buffer encoded;
	GArray *waiting;
};

struct runtime_facts *runtime_facts_new(void)
{
	struct runtime_facts *facts = g_new0(struct runtime_facts, 1);

	priority_lock_init(&facts->lock);
	facts->seed = (u64)g_random_int() << 32 | g_random_int();
	facts->waiting = g_array_new(FALSE, FALSE, sizeof(struct waiting_fact));
	return facts;
}

void runtime_facts_free(struct runtime_facts *facts)
{
	array_for_each(struct waiting_fact, fact, facts->waiting)
		g_free(fact->record);
	g_array_unref(facts->waiting);
	buffer_deinit(&facts->encoded);
	table_deinit(&facts->ids);
	pthread_mutex_destroy(&facts->lock);
	g_free(facts);
}

static void fact_append(struct runtime_facts *facts, const struct record *record, u64 alive_ns)
{
	struct waiting_fact fact = { record_copy(record), alive_ns };

	g_array_append_val(facts->waiting, fact);
}

u32 runtime_facts_number(struct runtime_facts *facts, struct record *record)
{
	u32 *id = record->type == RECORD_RUNTIME_FRAME ? &record->runtime_frame.id :
							 &record->runtime_gap.id;
	u64 hash;

	pthread_mutex_lock(&facts->lock);
	buffer_clear(&facts->encoded);
	record_encode(record, &facts->encoded);
	hash = XXH3_64bits_withSeed(facts->encoded.bytes, buffer_size(&facts->encoded),
				    facts->seed);
	*id = (u32)table_get(&facts->ids, hash);
	if (!*id) {
		if (facts->ids.count == MAX_KNOWN)
			table_clear(&facts->ids);
		*id = ++facts->last_id | (record->type == RECORD_RUNTIME_GAP ? GAP_ID_BIT : 0);
		table_put(&facts->ids, hash, *id);
		fact_append(facts, record, 0);
	}
	pthread_mutex_unlock(&facts->lock);
	return *id;
}

void runtime_facts_add(struct runtime_facts *facts, const struct record *record, u64 alive_ns)
{
	if (record->type == RECORD_JIT_CODE)
		facts->code_size += record->jit_code.bytes.size;
	pthread_mutex_lock(&facts->lock);
	fact_append(facts, record, alive_ns);
	pthread_mutex_unlock(&facts->lock);
}

u64 runtime_facts_code_size(const struct runtime_facts *facts)
{
	return facts->code_size;
}

void runtime_facts_note_freed_code(struct runtime_facts *facts, u64 size)
{
	facts->code_size -= size;
}

static GArray *ready_take(struct runtime_facts *facts, u64 settled_ns)
{
	GArray *ready = g_array_new(FALSE, FALSE, sizeof(struct waiting_fact));
	guint kept = 0;

	pthread_mutex_lock(&facts->lock);
	array_for_each(struct waiting_fact, fact, facts->waiting) {
		if (fact->alive_ns <= settled_ns)
			g_array_append_val(ready, *fact);
		else
			g_array_index(facts->waiting, struct waiting_fact, kept++) = *fact;
	}
	g_array_set_size(facts->waiting, kept);
	pthread_mutex_unlock(&facts->lock);
	return ready;
}

static bool owner_set(struct record *record, const struct timeline *timeline, u64 alive_ns)
{
	bool is_symbol = record->type == RECORD_JIT_SYMBOL;
	u32 pid = is_symbol ? record->jit_symbol.pid : record->jit_code.pid;
	/* The writer moves a record that has come late to a later time. */
	const struct process *process = timeline_process(timeline, pid, alive_ns) ?:
						timeline_process(timeline, pid, UINT64_MAX);

	if (!process)
		return false;
	*(is_symbol ? &record->jit_symbol.start_ns : &record->jit_code.start_ns) =
		process->start_ns;
	*(is_symbol ? &record->jit_symbol.exec_count : &record->jit_code.exec_count) =
		process->exec_count;
	return true;
}

void runtime_facts_release(struct runtime_facts *facts, const struct timeline *timeline,
			   u64 settled_ns, record_emitter *emit, void *context)
{
	g_autoptr(GArray) ready = ready_take(facts, settled_ns);

	array_for_each(struct waiting_fact, fact, ready) {
		if (!fact->alive_ns || owner_set(fact->record, timeline, fact->alive_ns))
			emit(context, fact->record);
		g_free(fact->record);
	}
}
