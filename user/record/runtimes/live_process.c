// SPDX-License-Identifier: GPL-2.0-only
#include <stdatomic.h>

#include "base/clock.h"
#include "linux/priority.h"
#include "linux/proc.h"
#include "record/runtimes/live_process.h"

/* A page that keeps having samples may have gained code, so it is told of again after this. */
#define PAGE_INTERVAL_NS (50 * NS_PER_MS)
#define MAX_SAMPLED_PAGES 65536
#define MAX_GENERATED_RANGES 4096

#define attached_for_each(item, process)                                     \
	for (__typeof__(&(process)->runtimes[0]) item = (process)->runtimes; \
	     item < (process)->runtimes + RUNTIME_COUNT; item++)             \
		if (item->state)

static const struct attached_runtime *attached_of(const struct runtime_host *host)
{
	return (const struct attached_runtime *)host;
}

static const struct live_runtime_ops *ops_of(const struct attached_runtime *attached)
{
	return runtimes[attached->image->runtime]->live;
}

static u32 frame_id(const struct runtime_host *host, struct record_runtime_frame frame)
{
	frame.id = 0;
	frame.claimant = attached_of(host)->process->claimant;
	frame.runtime = attached_of(host)->image->runtime;
	return runtime_facts_number(
		attached_of(host)->process->services->facts,
		&(struct record){ RECORD_RUNTIME_FRAME, .runtime_frame = frame });
}

static u32 gap_id(const struct runtime_host *host, struct record_runtime_gap gap)
{
	gap.id = 0;
	gap.runtime = attached_of(host)->image->runtime;
	return runtime_facts_number(attached_of(host)->process->services->facts,
				    &(struct record){ RECORD_RUNTIME_GAP, .runtime_gap = gap });
}

static void name_code(const struct runtime_host *host, struct record_jit_symbol symbol)
{
	struct live_process *process = attached_of(host)->process;
	u64 now_ns = monotonic_ns();
	/* A runtime names only code that it has just seen, and that may have been there all along.
	 */
	struct record_jit_symbol seen = { .time_ns = now_ns,
					  .uncertainty_ns = now_ns,
					  .addr = symbol.addr,
					  .size = symbol.size };

	code_keeper_note_function(&process->keeper, &seen);
	symbol.claimant = process->claimant;
	symbol.pid = process->pid;
	symbol.runtime = attached_of(host)->image->runtime;
	runtime_facts_add(process->services->facts,
			  &(struct record){ RECORD_JIT_SYMBOL, .jit_symbol = symbol },
			  process->since_ns);
}

static bool describe(const struct runtime_host *host, const struct walk_program *program)
{
	const struct live_process *process = attached_of(host)->process;
	const struct process_services *services = process->services;

	/* Its PID now stands for the next program, which has a walk of its own. */
	if (process->until_ns != UINT64_MAX)
		return true;
	return services->describe && services->describe(services->context, host->pid, program);
}

static bool has_log(const struct runtime_host *host)
{
	return attached_of(host)->process->has_log;
}

struct live_process *live_process_new(u32 pid, u64 since_ns, struct process_services *services)
{
	struct live_process *process = g_atomic_rc_box_new0(struct live_process);

	process->pid = pid;
	process->since_ns = since_ns;
	process->due_ns = UINT64_MAX;
	process->until_ns = UINT64_MAX;
	process->services = services;
	priority_lock_init(&process->lock);
	proc_memory_init(&process->memory, pid);
	code_pages_init(&process->code_pages, &process->memory.memory, &services->code_size);
	process->keeper = (struct code_keeper){ &process->code_pages, services->facts, pid,
						since_ns, services->call_graph == CALL_GRAPH_RAW };
	return process;
}

struct live_process *live_process_hold(struct live_process *process)
{
	return g_atomic_rc_box_acquire(process);
}

static void process_clear(void *pointer)
{
	struct live_process *process = pointer;

	attached_for_each(attached, process) ops_of(attached)->detach(attached->state);
	code_keeper_deinit(&process->keeper);
	code_pages_deinit(&process->code_pages);
	g_clear_pointer(&process->generated, g_array_unref);
	table_deinit(&process->sampled_pages);
	proc_memory_deinit(&process->memory);
	pthread_mutex_destroy(&process->lock);
}

void live_process_release(struct live_process *process)
{
	g_atomic_rc_box_release_full(process, process_clear);
}

void live_process_add_runtime(struct live_process *process, const struct runtime_image *image,
			      u64 bias)
{
	struct attached_runtime *attached = &process->runtimes[image->runtime];

	if (attached->image)
		return;
	attached->process = process;
	attached->host = (struct runtime_host){
		.pid = process->pid,
		.bias = bias,
		.memory = &process->memory.memory,
		.code_size = &process->services->code_size,
		.unwinds = process->services->call_graph == CALL_GRAPH_UNWIND,
		.frame_id = frame_id,
		.gap_id = gap_id,
		.name_code = name_code,
		.describe = describe,
		.has_log = has_log,
	};
	attached->image = image;
	process->due_ns = 0;
}

void live_process_inherit(struct live_process *process, const struct live_process *parent)
{
	process->has_generated_code = parent->has_generated_code;
	process->has_log = parent->has_log;
	process->generated = parent->generated ? g_array_copy(parent->generated) : NULL;
	for (size_t id = 0; id < RUNTIME_COUNT; id++)
		if (parent->runtimes[id].image)
			live_process_add_runtime(process, parent->runtimes[id].image,
						 parent->runtimes[id].host.bias);
}

/* How many of the ranges end below @addr. */
static guint generated_rank(const GArray *ranges, u64 addr)
{
	guint low = 0;

	for (guint high = ranges->len; low < high;) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(ranges, struct addr_range, middle).end_addr < addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void live_process_add_generated(struct live_process *process, u64 addr, u64 end_addr)
{
	GArray *ranges = process->generated ?: g_array_new(FALSE, FALSE, sizeof(struct addr_range));
	struct addr_range joined = { addr, end_addr };
	guint first = generated_rank(ranges, addr), end = first;

	process->generated = ranges;
	process->has_generated_code = true;
	for (; end < ranges->len; end++) {
		const struct addr_range *range = &g_array_index(ranges, struct addr_range, end);

		if (range->addr > end_addr)
			break;
		joined = (struct addr_range){ MIN(joined.addr, range->addr),
					      MAX(joined.end_addr, range->end_addr) };
	}
	g_array_remove_range(ranges, first, end - first);
	if (ranges->len < MAX_GENERATED_RANGES)
		g_array_insert_val(ranges, first, joined);
}

struct addr_range live_process_find_generated(const struct live_process *process, u64 addr)
{
	const GArray *ranges = process->generated;
	guint rank = ranges ? generated_rank(ranges, addr + 1) : 0;

	if (!ranges || rank == ranges->len ||
	    g_array_index(ranges, struct addr_range, rank).addr > addr)
		return (struct addr_range){};
	return g_array_index(ranges, struct addr_range, rank);
}

bool live_process_has_runtime(const struct live_process *process)
{
	for (size_t id = 0; id < RUNTIME_COUNT; id++)
		if (process->runtimes[id].image)
			return true;
	return false;
}

bool live_process_needs_haste(const struct live_process *process)
{
	for (size_t id = 0; id < RUNTIME_COUNT; id++)
		if (process->runtimes[id].image && ops_of(&process->runtimes[id])->reads_memory)
			return true;
	return process->has_generated_code;
}

void live_process_lock(struct live_process *process)
{
	pthread_mutex_lock(&process->lock);
	/* Opened only now, the memory would be the next program's. */
	if (process->until_ns != UINT64_MAX && process->memory.fd < 0)
		process->memory.memory.is_gone = true;
	for (size_t id = 0; id < RUNTIME_COUNT; id++) {
		struct attached_runtime *attached = &process->runtimes[id];

		if (attached->has_tried || !attached->image)
			continue;
		attached->has_tried = true;
		process->claimant =
			process_claimant(proc_read_status(process->pid, "Uid", UID_NOBODY));
		attached->host.has_module = process->services->describe;
		attached->state =
			ops_of(attached)->attach(attached->image->shared, &attached->host);
		attached->due_ns = !!ops_of(attached)->tend;
	}
}

void live_process_unlock(struct live_process *process)
{
	pthread_mutex_unlock(&process->lock);
}

u64 live_process_tend(struct live_process *process, u64 now_ns)
{
	u64 due_ns = UINT64_MAX, was_due_ns = process->due_ns;

	if (was_due_ns > now_ns)
		return was_due_ns;
	/* A runtime that is added from here on sets it to 0 again. */
	process->due_ns = was_due_ns = 1;
	live_process_lock(process);
	attached_for_each(attached, process)
	{
		if (attached->due_ns && attached->due_ns <= now_ns)
			attached->due_ns = ops_of(attached)->tend(attached->state, now_ns);
		due_ns = MIN(due_ns, attached->due_ns ?: UINT64_MAX);
	}
	live_process_unlock(process);
	atomic_compare_exchange_strong(&process->due_ns, &was_due_ns, due_ns);
	return due_ns;
}

void live_process_note_page(struct live_process *process, u64 addr, u32 count,
			    struct addr_range generated, u64 now_ns)
{
	live_process_lock(process);
	if (table_get(&process->sampled_pages, addr) + PAGE_INTERVAL_NS <= now_ns) {
		if (process->sampled_pages.count == MAX_SAMPLED_PAGES)
			table_clear(&process->sampled_pages);
		table_put(&process->sampled_pages, addr, now_ns);
		attached_for_each(attached, process) if (ops_of(attached)->sampled) ops_of(attached)
			->sampled(attached->state, addr, CODE_PAGE_SIZE);
	}
	code_keeper_note_page(&process->keeper, addr, count, generated);
	live_process_unlock(process);
}

void live_process_note_logged(struct live_process *process, const struct record_jit_symbol *symbol)
{
	live_process_lock(process);
	code_keeper_note_function(&process->keeper, symbol);
	live_process_unlock(process);
}

void live_process_absorb(struct live_process *process, const struct sample *sample)
{
	attached_for_each(attached, process) if (ops_of(attached)->absorb) ops_of(attached)->absorb(
		attached->state, sample);
}

enum generated_step live_process_leave(struct live_process *process, const struct sample *sample,
				       struct generated_frame *generated)
{
	enum generated_step step = GENERATED_UNKNOWN;

	attached_for_each(attached, process) if (step == GENERATED_UNKNOWN &&
						 ops_of(attached)->leave_generated) step =
		ops_of(attached)->leave_generated(attached->state, sample, generated);
	return step;
}

void live_process_complete(struct live_process *process, struct runtime_stack *stack)
{
	attached_for_each(attached, process) if (ops_of(attached)->complete) ops_of(attached)
		->complete(attached->state, stack);
}
