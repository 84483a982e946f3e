// SPDX-License-Identifier: GPL-2.0-only
/* Decides which tasks are sampled, and keeps the counters still for all others. */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>
#include <trace/events/cgroup.h>
#include <trace/events/sched.h>

#include "recording.h"
#include "unit.h"

#define PID_WORDS BITS_TO_LONGS(PID_MAX_LIMIT)

bool target_has(const struct recording *recording, struct task_struct *task)
{
	const struct targets *targets = &recording->targets;

	if (targets->processes)
		return test_bit(task->tgid, targets->processes);
	if (targets->cgroup)
		return !is_idle_task(task) && task_under_cgroup_hierarchy(task, targets->cgroup);
	return recording->scope == BLIP_SCOPE_ALL;
}

/* Interrupts are off. */
static void follow(struct recording *recording, struct task_struct *task)
{
	struct unit *unit = recording->units[smp_processor_id()];
	bool in_scope;

	if (!unit)
		return;
	in_scope = target_has(recording, task);
	if (in_scope != unit->in_scope) {
		unit->in_scope = in_scope;
		unit_update(unit);
	}
}

static void follow_current(void *recording)
{
	follow(recording, current);
}

static void refresh(struct work_struct *work)
{
	on_each_cpu(follow_current, container_of(work, struct recording, targets.refresh_work),
		    true);
}

static void on_switch(void *recording, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	follow(recording, next);
}

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct recording *recording = data;
	struct targets *targets = &recording->targets;

	if (!thread_group_leader(child))
		return;
	clear_bit(child->tgid, targets->at_exec);
	assign_bit(child->tgid, targets->processes,
		   recording->flags & BLIP_CONFIG_CHILDREN &&
			   test_bit(parent->tgid, targets->processes));
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binprm)
{
	struct recording *recording = data;
	unsigned long flags;

	if (!test_and_clear_bit(task->tgid, recording->targets.at_exec))
		return;
	set_bit(task->tgid, recording->targets.processes);
	local_irq_save(flags);
	follow(recording, task);
	local_irq_restore(flags);
}

/* The task may be running anywhere, and this context can send no interrupts. */
static void on_cgroup_move(void *data, struct cgroup *cgroup, const char *path,
			   struct task_struct *task, bool whole_process)
{
	struct recording *recording = data;

	queue_work(system_highpri_wq, &recording->targets.refresh_work);
}

static const struct hook {
	const char *tracepoint;
	void *probe;
	unsigned int scopes;
} hooks[] = {
	{ "sched_switch", on_switch, BIT(BLIP_SCOPE_PROCESSES) | BIT(BLIP_SCOPE_CGROUP) },
	{ "sched_process_fork", on_fork, BIT(BLIP_SCOPE_PROCESSES) },
	{ "sched_process_exec", on_exec, BIT(BLIP_SCOPE_PROCESSES) },
	{ "cgroup_attach_task", on_cgroup_move, BIT(BLIP_SCOPE_CGROUP) },
};

/* Registering by name loses the types, so a kernel that changes one must fail to build here. */
static void __maybe_unused check_probe_types(void)
{
	check_trace_callback_type_sched_switch(on_switch);
	check_trace_callback_type_sched_process_fork(on_fork);
	check_trace_callback_type_sched_process_exec(on_exec);
	check_trace_callback_type_cgroup_attach_task(on_cgroup_move);
}

struct search {
	const char *name;
	struct tracepoint *found;
};

static void compare_tracepoint(struct tracepoint *tracepoint, void *data)
{
	struct search *search = data;

	if (!strcmp(tracepoint->name, search->name))
		search->found = tracepoint;
}

static struct tracepoint *find_tracepoint(const char *name)
{
	struct search search = { .name = name };

	for_each_kernel_tracepoint(compare_tracepoint, &search);
	return search.found;
}

int tracepoint_attach(const char *name, void *probe, void *data)
{
	struct tracepoint *tracepoint = find_tracepoint(name);

	return tracepoint ? tracepoint_probe_register(tracepoint, probe, data) : -EOPNOTSUPP;
}

void tracepoint_detach(const char *name, void *probe, void *data)
{
	tracepoint_probe_unregister(find_tracepoint(name), probe, data);
}

static int register_hooks(struct recording *recording)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(hooks); i++) {
		int err;

		if (!(hooks[i].scopes & BIT(recording->scope)))
			continue;
		err = tracepoint_attach(hooks[i].tracepoint, hooks[i].probe, recording);
		if (err)
			return err;
		recording->targets.hooks |= BIT(i);
	}
	return 0;
}

static int create_scope(struct targets *targets, enum blip_scope scope, int cgroup_fd)
{
	if (scope == BLIP_SCOPE_CGROUP) {
		struct cgroup *cgroup = cgroup_get_from_fd(cgroup_fd);

		if (IS_ERR(cgroup))
			return PTR_ERR(cgroup);
		targets->cgroup = cgroup;
	} else if (scope == BLIP_SCOPE_PROCESSES) {
		targets->processes = kvcalloc(2 * PID_WORDS, sizeof(long), GFP_KERNEL_ACCOUNT);
		if (!targets->processes)
			return -ENOMEM;
		targets->at_exec = targets->processes + PID_WORDS;
	}
	return 0;
}

int targets_init(struct recording *recording, int cgroup_fd)
{
	struct targets *targets = &recording->targets;
	int err;

	INIT_WORK(&targets->refresh_work, refresh);
	err = create_scope(targets, recording->scope, cgroup_fd) ?: register_hooks(recording);
	if (err)
		targets_deinit(recording);
	return err;
}

void targets_deinit(struct recording *recording)
{
	struct targets *targets = &recording->targets;
	unsigned int i;

	for_each_set_bit(i, &targets->hooks, ARRAY_SIZE(hooks))
		tracepoint_detach(hooks[i].tracepoint, hooks[i].probe, recording);
	if (targets->hooks)
		tracepoint_synchronize_unregister();
	cancel_work_sync(&targets->refresh_work);
	if (targets->cgroup)
		cgroup_put(targets->cgroup);
	kvfree(targets->processes);
}

int target_add(struct recording *recording, pid_t pid, bool at_exec)
{
	struct targets *targets = &recording->targets;
	struct task_struct *task;

	if (!targets->processes)
		return -EINVAL;
	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		set_bit(task->tgid, at_exec ? targets->at_exec : targets->processes);
	rcu_read_unlock();
	if (!task)
		return -ESRCH;
	if (!at_exec)
		refresh(&targets->refresh_work);
	return 0;
}
