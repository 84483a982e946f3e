// SPDX-License-Identifier: GPL-2.0-only
#include <linux/binfmts.h>
#include <linux/cpu.h>
#include <linux/percpu.h>
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <asm/syscall.h>
#include <trace/events/sched.h>

#include "compat.h"
#include "hooks.h"
#include "switches.h"
#include "walk/walk_output.h"

/* How far ahead of their share of a CPU the stacks may get in a burst. */
#define BURST_NS (100 * NSEC_PER_MSEC)
/* Enough to reach an interrupt's entry from the depths of the network stack. */
#define WAKER_DEPTH 48
#define CHAIN_SIZE (BLIP_MAX_KERNEL_CHAIN * sizeof(u64))

/* One for each CPU, which alone changes it, with interrupts off. */
struct switch_writer {
	struct ring *ring; /* NULL if the CPU was added to the machine after the start */
	struct blip_lost loss;
	u64 paid_ns; /* until when the stacks so far use up their share */
};

/* NULL unless what happens to @task is to be recorded. */
static struct switch_writer *writer_for(struct switches *switches, struct task_struct *task)
{
	struct switch_writer *writer = this_cpu_ptr(switches->writers);

	if (!READ_ONCE(switches->resumed) || !writer->ring || is_idle_task(task) ||
	    !is_target(switches->settings, task))
		return NULL;
	if (unlikely(writer->loss.count))
		ring_flush_loss(writer->ring, &writer->loss, false);
	return writer;
}

static void identify(const struct settings *settings, struct task_struct *task, u32 *pid, u32 *tid)
{
	*pid = settings->pid_ns ? task_tgid_nr_ns(task, settings->pid_ns) : task->tgid;
	*tid = settings->pid_ns ? task_pid_nr_ns(task, settings->pid_ns) : task->pid;
}

static struct blip_switch describe(const struct settings *settings, struct task_struct *task,
				   enum blip_switch_kind kind)
{
	struct blip_switch record = {
		.header = { .size = sizeof(record),
			    .type = BLIP_RECORD_SWITCH,
			    .event = kind,
			    .time_ns = ktime_get_mono_fast_ns() },
	};

	identify(settings, task, &record.pid, &record.tid);
	return record;
}

static void store(struct switch_writer *writer, const struct blip_switch *record)
{
	struct blip_switch *to = ring_claim(writer->ring, sizeof(*to));

	if (!to) {
		ring_count_loss(&writer->loss, 0, record->header.time_ns, 0);
		return;
	}
	*to = *record;
	ring_commit(writer->ring);
}

static u64 first_argument(void)
{
	unsigned long arguments[6] = {};

	if (!(current->flags & (PF_KTHREAD | PF_USER_WORKER)))
		syscall_get_arguments(current, task_pt_regs(current), arguments);
	return arguments[0];
}

/* Returns the bytes used. The chain goes to the ring as it is found, and is never read back. */
static u32 write_stacks(const struct settings *settings, const struct stack_plan *plan,
			struct ring *ring, const struct ring_span *span, struct blip_switch *record)
{
	unsigned long *chain = span->start + sizeof(*record);
	void *end;

	record->argument = first_argument();
	if (settings->flags & BLIP_CONFIG_SWITCH_CHAIN)
		record->chain_length = stack_trace_save(chain, BLIP_MAX_KERNEL_CHAIN, 0);
	end = chain + record->chain_length;
	if (plan->walker) {
		end = walk_write_with_stack(plan, ring, end, span->end);
		record->header.flags |= BLIP_SWITCH_STACK | BLIP_SWITCH_WALK;
	} else if (settings->has_stacks) {
		end = stack_write(plan, end, span->end);
		record->header.flags |= BLIP_SWITCH_STACK;
	}
	record->header.flags |= BLIP_SWITCH_PLACE;
	return end - span->start;
}

static bool can_afford_stack(const struct switch_writer *writer, u64 now_ns)
{
	return writer->paid_ns <= now_ns + BURST_NS;
}

/* Books the time since @start_ns against the stacks' share of the CPU, and returns it. */
static u64 pay_for_stack(struct switch_writer *writer, u64 start_ns)
{
	u64 spent_ns = ns_between(start_ns, ktime_get_mono_fast_ns());

	writer->paid_ns =
		max(writer->paid_ns, start_ns) +
		spent_ns * 100 / max(max_cpu_percent / (atomic_read(&recording_count) ?: 1U), 1U);
	return spent_ns;
}

/* A stack is stored whole or not at all, so that times still find room when stacks do not. */
static bool store_with_stacks(struct switch_writer *writer, const struct switches *switches,
			      struct blip_switch *record)
{
	struct cpu_state *cpu = switches->cpus[smp_processor_id()];
	u64 start_ns = record->header.time_ns, stack_ns = stack_time_ns(), spent_ns;
	u32 max_size = sizeof(*record) + CHAIN_SIZE, used = sizeof(*record);
	struct stack_plan plan;
	struct ring_span span;
	bool frozen;

	if (!can_afford_stack(writer, start_ns))
		return false;
	plan = stack_plan(switches->settings, task_pt_regs(current), 0);
	max_size += min(plan.max_size, max(plan.min_size, writer->ring->size / 2));
	if (!ring_claim_span(writer->ring, &span, sizeof(*record), max_size))
		return false;
	frozen = cpu && stack_is_slow(&plan) && cpu_state_freeze(cpu);
	if (span.end - span.start >= max_size)
		used = write_stacks(switches->settings, &plan, writer->ring, &span, record);
	record->header.size = ring_trim_span(writer->ring, &span, used);
	*(struct blip_switch *)span.start = *record;
	ring_commit(writer->ring);
	if (frozen)
		cpu_state_thaw(cpu);
	spent_ns = pay_for_stack(writer, start_ns);
	if (stack_is_slow(&plan))
		stack_time_add(stack_ns, spent_ns);
	return true;
}

/* The chain says whether a timer, a disk or a packet has caused the wake-up. */
static bool store_with_waker_chain(struct switch_writer *writer, struct blip_switch *record)
{
	u32 max_size = sizeof(*record) + WAKER_DEPTH * sizeof(u64);
	struct ring_span span;

	if (!can_afford_stack(writer, record->header.time_ns) ||
	    !ring_claim_span(writer->ring, &span, sizeof(*record), max_size))
		return false;
	if (span.end - span.start >= max_size)
		record->chain_length =
			stack_trace_save(span.start + sizeof(*record), WAKER_DEPTH, 0);
	record->header.size = ring_trim_span(writer->ring, &span,
					     sizeof(*record) + record->chain_length * sizeof(u64));
	*(struct blip_switch *)span.start = *record;
	ring_commit(writer->ring);
	pay_for_stack(writer, record->header.time_ns);
	return true;
}

static void store_wake(struct switch_writer *writer, const struct settings *settings,
		       struct blip_switch *record)
{
	if (!in_hardirq() && !in_nmi())
		identify(settings, current, &record->waker_pid, &record->waker_tid);
	if (!in_task())
		record->header.flags = BLIP_SWITCH_BY_INTERRUPT;
	if (in_task() || !(settings->flags & BLIP_CONFIG_SWITCH_CHAIN) ||
	    !store_with_waker_chain(writer, record))
		store(writer, record);
}

static void record_switch(struct switches *switches, struct task_struct *task,
			  enum blip_switch_kind kind)
{
	struct switch_writer *writer;
	unsigned long flags;

	local_irq_save(flags);
	writer = writer_for(switches, task);
	if (writer) {
		struct blip_switch record = describe(switches->settings, task, kind);

		if (kind == BLIP_SWITCH_WAKE)
			store_wake(writer, switches->settings, &record);
		else
			store(writer, &record);
	}
	local_irq_restore(flags);
}

static void record_switch_out(struct switches *switches, enum blip_switch_kind kind)
{
	struct switch_writer *writer = writer_for(switches, current);
	struct blip_switch record;

	if (!writer)
		return;
	record = describe(switches->settings, current, kind);
	if (!store_with_stacks(writer, switches, &record))
		store(writer, &record);
}

/* Interrupts are off, and @previous is still the current task. */
static void on_switch(void *switches, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	if (previous_state & TASK_DEAD)
		record_switch(switches, previous, BLIP_SWITCH_EXIT);
	else if (preempt || task_is_running(previous))
		record_switch_out(switches, BLIP_SWITCH_PREEMPTED);
	else
		record_switch_out(switches,
				  previous->in_iowait ? BLIP_SWITCH_IO_WAIT : BLIP_SWITCH_BLOCKED);
	record_switch(switches, next, BLIP_SWITCH_IN);
}

static void on_waking(void *switches, struct task_struct *task)
{
	record_switch(switches, task, BLIP_SWITCH_WAKE);
}

static void on_new(void *switches, struct task_struct *task)
{
	record_switch(switches, task, BLIP_SWITCH_NEW);
}

static void on_exec(void *switches, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binprm)
{
	record_switch(switches, task, BLIP_SWITCH_EXEC);
}

static const struct hook hooks[] = {
	HOOK(sched_switch, on_switch),
	HOOK(sched_waking, on_waking),
	HOOK(sched_wakeup_new, on_new),
	HOOK(sched_process_exec, on_exec),
	{},
};

static int create_rings(struct switches *switches, u32 size, struct blip_refusal *refusal)
{
	unsigned int cpu;

	for_each_present_cpu(cpu) {
		struct ring *ring =
			ring_create(cpu, size, size / 8, sizeof(struct blip_lost), refusal);

		if (IS_ERR(ring))
			return PTR_ERR(ring);
		per_cpu_ptr(switches->writers, cpu)->ring = ring;
	}
	return 0;
}

static void free_writers(struct switches *switches)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct ring *ring = switches_ring(switches, cpu);

		if (ring)
			ring_hang_up(ring);
	}
	free_percpu(switches->writers);
	switches->writers = NULL;
}

int switches_init(struct switches *switches, const struct settings *settings,
		  struct cpu_state **cpus, struct blip_config *config)
{
	int err;

	if (!config->switch_ring_size)
		return 0;
	*switches = (struct switches){ .settings = settings, .cpus = cpus };
	switches->writers = alloc_percpu_gfp(struct switch_writer, GFP_KERNEL_ACCOUNT);
	if (!switches->writers)
		return -ENOMEM;
	err = create_rings(switches, config->switch_ring_size, &config->refusal);
	err = err ?: hooks_attach(hooks, switches);
	if (err)
		free_writers(switches);
	return err;
}

void switches_deinit(struct switches *switches)
{
	if (!switches->writers)
		return;
	hooks_detach(hooks, switches);
	tracepoint_synchronize_unregister();
	free_writers(switches);
}

static void flush(struct switch_writer *writer)
{
	ring_flush_loss(writer->ring, &writer->loss, true);
}

static void flush_here(void *switches)
{
	flush(this_cpu_ptr(((struct switches *)switches)->writers));
}

void switches_set_resumed(struct switches *switches, bool resumed)
{
	unsigned int cpu;

	if (!switches->writers)
		return;
	WRITE_ONCE(switches->resumed, resumed);
	cpus_read_lock();
	/* Probes write with interrupts off, so a CPU has seen the change once it has answered. */
	on_each_cpu(flush_here, switches, true);
	/* The ring of an offline CPU stands still, so any CPU may act for it. */
	for_each_possible_cpu(cpu) {
		if (!cpu_online(cpu))
			flush(per_cpu_ptr(switches->writers, cpu));
	}
	cpus_read_unlock();
}

struct ring *switches_ring(const struct switches *switches, unsigned long cpu)
{
	if (!switches->writers || cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return NULL;
	return per_cpu_ptr(switches->writers, array_index_nospec(cpu, nr_cpu_ids))->ring;
}
