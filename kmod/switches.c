// SPDX-License-Identifier: GPL-2.0-only
/* Tells when targets leave a CPU, are woken and come back. Most of it runs inside the scheduler. */
#include <linux/binfmts.h>
#include <linux/cpu.h>
#include <linux/percpu.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>
#include <linux/tracepoint.h>
#include <asm/syscall.h>
#include <trace/events/sched.h>

#include "compat.h"
#include "own_time.h"
#include "parameters.h"
#include "recording.h"
#include "ring.h"
#include "stack.h"
#include "switches.h"
#include "unit.h"

/* How far ahead of their share of a CPU the stacks may get in a burst. */
#define BURST_NS (100 * NSEC_PER_MSEC)
/* Enough to reach an interrupt's entry from the depths of the network stack. */
#define WAKER_DEPTH 48
#define CHAIN_SIZE (BLIP_MAX_KERNEL_CHAIN * sizeof(u64))

/* Changed only by its CPU, with interrupts off. */
struct switch_cpu {
	struct ring *ring; /* NULL if the CPU was added to the machine after the start */
	struct blip_lost loss;
	u64 paid_ns; /* until when the stacks so far use up their share */
};

struct switches {
	struct switch_cpu __percpu *cpus;
	bool resumed;
	unsigned int hook_count; /* registered */
};

static void flush_loss(struct switch_cpu *cpu, bool final)
{
	struct blip_lost *record = final ? ring_claim_spare(cpu->ring, sizeof(*record)) :
					   ring_claim(cpu->ring, sizeof(*record));

	if (!record)
		return;
	*record = cpu->loss;
	ring_commit(cpu->ring);
	cpu->loss.count = 0;
}

static void lose(struct switch_cpu *cpu, u64 time_ns)
{
	if (!cpu->loss.count++)
		cpu->loss.header = (struct blip_record){ .size = sizeof(cpu->loss),
							 .type = BLIP_RECORD_LOST,
							 .time_ns = time_ns };
	cpu->loss.last_ns = time_ns;
}

/* NULL unless what happens to @task is to be recorded. */
static struct switch_cpu *cpu_for(struct recording *recording, struct task_struct *task)
{
	struct switch_cpu *cpu = this_cpu_ptr(recording->switches->cpus);

	if (!READ_ONCE(recording->switches->resumed) || !cpu->ring || is_idle_task(task) ||
	    !target_has(recording, task))
		return NULL;
	if (unlikely(cpu->loss.count))
		flush_loss(cpu, false);
	return cpu;
}

static void identify(const struct recording *recording, struct task_struct *task, u32 *pid,
		     u32 *tid)
{
	*pid = recording->pid_ns ? task_tgid_nr_ns(task, recording->pid_ns) : task->tgid;
	*tid = recording->pid_ns ? task_pid_nr_ns(task, recording->pid_ns) : task->pid;
}

static struct blip_switch describe(const struct recording *recording, struct task_struct *task,
				   enum blip_switch_kind kind)
{
	struct blip_switch record = {
		.header = { .size = sizeof(record),
			    .type = BLIP_RECORD_SWITCH,
			    .event = kind,
			    .time_ns = ktime_get_mono_fast_ns() },
	};

	identify(recording, task, &record.pid, &record.tid);
	return record;
}

static void store(struct switch_cpu *cpu, const struct blip_switch *record)
{
	struct blip_switch *place = ring_claim(cpu->ring, sizeof(*place));

	if (!place) {
		lose(cpu, record->header.time_ns);
		return;
	}
	*place = *record;
	ring_commit(cpu->ring);
}

static u64 first_argument(void)
{
	unsigned long arguments[6] = {};

	if (!(current->flags & (PF_KTHREAD | PF_USER_WORKER)))
		syscall_get_arguments(current, task_pt_regs(current), arguments);
	return arguments[0];
}

/* Returns the bytes used. The chain goes to the ring as it is found, and is never read back. */
static u32 write_place(const struct recording *recording, const struct stack_plan *plan,
		       const struct ring_span *span, struct blip_switch *record)
{
	unsigned long *chain = span->start + sizeof(*record);
	void *end;

	record->argument = first_argument();
	if (recording->flags & BLIP_CONFIG_SWITCH_CHAIN)
		record->chain_length = stack_trace_save(chain, BLIP_MAX_KERNEL_CHAIN, 0);
	end = chain + record->chain_length;
	if (recording->has_stacks) {
		end = stack_write(plan, end, span->end);
		record->header.flags |= BLIP_SWITCH_STACK;
	}
	record->header.flags |= BLIP_SWITCH_PLACE;
	return end - span->start;
}

static bool can_afford_stack(const struct switch_cpu *cpu, u64 now_ns)
{
	return cpu->paid_ns <= now_ns + BURST_NS;
}

/* Returns the time since @start_ns. */
static u64 pay_for_stack(struct switch_cpu *cpu, u64 start_ns)
{
	u64 spent_ns = max_t(s64, ktime_get_mono_fast_ns() - start_ns, 0);

	cpu->paid_ns = max(cpu->paid_ns, start_ns) +
		       spent_ns * 100 / max(max_cpu_percent / max(recordings_count(), 1U), 1U);
	return spent_ns;
}

/* A stack is stored whole or not at all, so that times still find room when stacks do not. */
static bool store_with_place(struct switch_cpu *cpu, const struct recording *recording,
			     struct blip_switch *record)
{
	struct unit *unit = recording->units[smp_processor_id()];
	u64 start_ns = record->header.time_ns, own_ns = own_time_ns(), spent_ns;
	u32 most = sizeof(*record) + CHAIN_SIZE, used = sizeof(*record);
	struct stack_plan plan;
	struct ring_span span;
	bool frozen;

	if (!can_afford_stack(cpu, start_ns))
		return false;
	stack_plan(&plan, recording, task_pt_regs(current), 0);
	most += min(plan.most, max(plan.least, cpu->ring->size / 2));
	if (!ring_claim_span(cpu->ring, &span, sizeof(*record), most))
		return false;
	frozen = unit && stack_is_dear(&plan) && unit_freeze(unit);
	if (span.end - span.start >= most)
		used = write_place(recording, &plan, &span, record);
	record->header.size = ring_trim_span(cpu->ring, &span, used);
	*(struct blip_switch *)span.start = *record;
	ring_commit(cpu->ring);
	if (frozen)
		unit_thaw(unit);
	spent_ns = pay_for_stack(cpu, start_ns);
	if (stack_is_dear(&plan))
		own_time_add(own_ns, spent_ns);
	return true;
}

/* The chain says whether a timer, a disk or a packet has caused the wake-up. */
static bool store_with_interrupt(struct switch_cpu *cpu, struct blip_switch *record)
{
	u32 most = sizeof(*record) + WAKER_DEPTH * sizeof(u64);
	struct ring_span span;

	if (!can_afford_stack(cpu, record->header.time_ns) ||
	    !ring_claim_span(cpu->ring, &span, sizeof(*record), most))
		return false;
	if (span.end - span.start >= most)
		record->chain_length =
			stack_trace_save(span.start + sizeof(*record), WAKER_DEPTH, 0);
	record->header.size = ring_trim_span(cpu->ring, &span,
					     sizeof(*record) + record->chain_length * sizeof(u64));
	*(struct blip_switch *)span.start = *record;
	ring_commit(cpu->ring);
	pay_for_stack(cpu, record->header.time_ns);
	return true;
}

static void store_wake(struct switch_cpu *cpu, const struct recording *recording,
		       struct blip_switch *record)
{
	if (!in_hardirq() && !in_nmi())
		identify(recording, current, &record->waker_pid, &record->waker_tid);
	if (!in_task())
		record->header.flags = BLIP_SWITCH_BY_INTERRUPT;
	if (in_task() || !(recording->flags & BLIP_CONFIG_SWITCH_CHAIN) ||
	    !store_with_interrupt(cpu, record))
		store(cpu, record);
}

static void tell(struct recording *recording, struct task_struct *task, enum blip_switch_kind kind)
{
	struct switch_cpu *cpu;
	unsigned long flags;

	local_irq_save(flags);
	cpu = cpu_for(recording, task);
	if (cpu) {
		struct blip_switch record = describe(recording, task, kind);

		if (kind == BLIP_SWITCH_WAKE)
			store_wake(cpu, recording, &record);
		else
			store(cpu, &record);
	}
	local_irq_restore(flags);
}

static void tell_out(struct recording *recording, enum blip_switch_kind kind)
{
	struct switch_cpu *cpu = cpu_for(recording, current);
	struct blip_switch record;

	if (!cpu)
		return;
	record = describe(recording, current, kind);
	if (!store_with_place(cpu, recording, &record))
		store(cpu, &record);
}

/* Interrupts are off, and @previous is still the current task. */
static void on_switch(void *recording, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	if (previous_state & TASK_DEAD)
		tell(recording, previous, BLIP_SWITCH_EXIT);
	else if (preempt || task_is_running(previous))
		tell_out(recording, BLIP_SWITCH_PREEMPTED);
	else
		tell_out(recording,
			 previous->in_iowait ? BLIP_SWITCH_IO_WAIT : BLIP_SWITCH_BLOCKED);
	tell(recording, next, BLIP_SWITCH_IN);
}

static void on_waking(void *recording, struct task_struct *task)
{
	tell(recording, task, BLIP_SWITCH_WAKE);
}

static void on_new(void *recording, struct task_struct *task)
{
	tell(recording, task, BLIP_SWITCH_NEW);
}

static void on_exec(void *recording, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binprm)
{
	tell(recording, task, BLIP_SWITCH_EXEC);
}

static const struct {
	const char *tracepoint;
	void *probe;
} hooks[] = {
	{ "sched_switch", on_switch },
	{ "sched_waking", on_waking },
	{ "sched_wakeup_new", on_new },
	{ "sched_process_exec", on_exec },
};

/* Registering by name loses the types, so a kernel that changes one must fail to build here. */
static void __maybe_unused check_probe_types(void)
{
	check_trace_callback_type_sched_switch(on_switch);
	check_trace_callback_type_sched_waking(on_waking);
	check_trace_callback_type_sched_wakeup_new(on_new);
	check_trace_callback_type_sched_process_exec(on_exec);
}

static int register_hooks(struct recording *recording)
{
	unsigned int *count = &recording->switches->hook_count;

	for (; *count < ARRAY_SIZE(hooks); ++*count) {
		int err =
			tracepoint_attach(hooks[*count].tracepoint, hooks[*count].probe, recording);

		if (err)
			return err;
	}
	return 0;
}

static int create_rings(struct switches *switches, struct blip_config *config)
{
	u32 size = config->switch_ring_size;
	unsigned int cpu;

	switches->cpus = alloc_percpu_gfp(struct switch_cpu, GFP_KERNEL_ACCOUNT);
	if (!switches->cpus)
		return -ENOMEM;
	for_each_present_cpu(cpu) {
		struct ring *ring = ring_create(cpu, size, size / 8, sizeof(struct blip_lost));

		if (ring == ERR_PTR(-EDQUOT)) {
			config->refusal.reason = BLIP_REFUSED_RING_MEMORY;
			config->refusal.limit = (u64)ring_memory_mib * SZ_1M;
		}
		if (IS_ERR(ring))
			return PTR_ERR(ring);
		per_cpu_ptr(switches->cpus, cpu)->ring = ring;
	}
	return 0;
}

int switches_init(struct recording *recording, struct blip_config *config)
{
	int err;

	if (!config->switch_ring_size)
		return 0;
	recording->switches = kzalloc(sizeof(*recording->switches), GFP_KERNEL_ACCOUNT);
	if (!recording->switches)
		return -ENOMEM;
	err = create_rings(recording->switches, config) ?: register_hooks(recording);
	if (err)
		switches_deinit(recording);
	return err;
}

void switches_deinit(struct recording *recording)
{
	struct switches *switches = recording->switches;
	unsigned int cpu;

	if (!switches)
		return;
	for (unsigned int i = 0; i < switches->hook_count; i++)
		tracepoint_detach(hooks[i].tracepoint, hooks[i].probe, recording);
	tracepoint_synchronize_unregister();
	for_each_possible_cpu(cpu) {
		struct ring *ring = switches_ring(recording, cpu);

		if (ring)
			ring_hang_up(ring);
	}
	free_percpu(switches->cpus);
	kfree(switches);
	recording->switches = NULL;
}

static void settle(struct switch_cpu *cpu)
{
	if (cpu->loss.count)
		flush_loss(cpu, true);
}

static void settle_here(void *data)
{
	struct switches *switches = data;

	settle(this_cpu_ptr(switches->cpus));
}

void switches_set_resumed(struct recording *recording, bool resumed)
{
	struct switches *switches = recording->switches;
	unsigned int cpu;

	if (!switches)
		return;
	WRITE_ONCE(switches->resumed, resumed);
	cpus_read_lock();
	/* Probes write with interrupts off, so a CPU has seen the change once it has answered. */
	on_each_cpu(settle_here, switches, true);
	/* The ring of an offline CPU stands still, so any CPU may act for it. */
	for_each_possible_cpu(cpu) {
		if (!cpu_online(cpu))
			settle(per_cpu_ptr(switches->cpus, cpu));
	}
	cpus_read_unlock();
}

struct ring *switches_ring(const struct recording *recording, unsigned long cpu)
{
	const struct switches *switches = recording->switches;

	if (!switches || !switches->cpus || cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return NULL;
	return per_cpu_ptr(switches->cpus, array_index_nospec(cpu, nr_cpu_ids))->ring;
}
