// SPDX-License-Identifier: GPL-2.0-only
#include <linux/binfmts.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <trace/events/sched.h>

#include "compat.h"
#include "hooks.h"
#include "walk/interpreter.h"
#include "walk/walks.h"

#define TABLE_BITS 10
/* One that has left the table is spare again only after a grace period. */
#define WALKER_COUNT (BLIP_WALK_MAX_PROCESSES + 64)

struct walks {
	DECLARE_HASHTABLE(table, TABLE_BITS);

	raw_spinlock_t lock; /* for changes to the table, and for all below */
	unsigned int count;
	u64 last_serial;
	struct hlist_head spare;
	struct walker walkers[WALKER_COUNT]; /* A probe cannot allocate on a real-time kernel. */
};

static void walk_put(struct walk *walk)
{
	if (refcount_dec_and_test(&walk->references))
		kvfree(walk);
}

static struct walker *find(struct walks *walks, pid_t tgid)
{
	struct walker *walker;

	hash_for_each_possible_rcu(walks->table, walker, node, tgid)
	{
		if (walker->tgid == tgid)
			return walker;
	}
	return NULL;
}

const struct walker *walks_find(struct walks *walks)
{
	const struct walker *walker = find(walks, current->tgid);

	/* An execve that fails late leaves the task with new memory, and passes no probe. */
	return walker && walker->mm == current->mm ? walker : NULL;
}

static void recycle(struct rcu_head *rcu)
{
	struct walker *walker = container_of(rcu, struct walker, rcu);
	struct walks *walks = walker->walks;
	unsigned long flags;

	walk_put(walker->walk);
	raw_spin_lock_irqsave(&walks->lock, flags);
	hlist_add_head(&walker->node, &walks->spare);
	raw_spin_unlock_irqrestore(&walks->lock, flags);
}

/* With the lock, like the next. */
static void retire(struct walks *walks, struct walker *walker)
{
	hlist_del_rcu(&walker->node);
	walks->count--;
	call_rcu(&walker->rcu, recycle);
}

/* The new one goes in first, so that no sample finds neither. */
static int insert(struct walks *walks, pid_t tgid, const struct mm_struct *mm, struct walk *walk)
{
	struct walker *walker = hlist_entry_safe(walks->spare.first, struct walker, node);
	struct walker *old = find(walks, tgid);

	if (!old && walks->count == BLIP_WALK_MAX_PROCESSES)
		return -ENOSPC;
	if (!walker)
		return -EAGAIN;
	hlist_del(&walker->node);
	refcount_inc(&walk->references);
	*walker = (struct walker){
		.tgid = tgid, .mm = mm, .walk = walk, .serial = ++walks->last_serial, .walks = walks
	};
	hash_add_rcu(walks->table, &walker->node, tgid);
	walks->count++;
	if (old)
		retire(walks, old);
	return 0;
}

/*
 * Spares one for @new_mm, which has been given during the execve. It takes the lock even to look,
 * as give() may be about to insert for this very process.
 */
static void take_away(struct walks *walks, pid_t tgid, const struct mm_struct *new_mm)
{
	struct walker *walker;
	unsigned long flags;

	raw_spin_lock_irqsave(&walks->lock, flags);
	walker = find(walks, tgid);
	if (walker && walker->mm != new_mm)
		retire(walks, walker);
	raw_spin_unlock_irqrestore(&walks->lock, flags);
}

static void on_fork(void *data, struct task_struct *parent, struct task_struct *child)
{
	struct walks *walks = data;
	const struct walker *walker;
	unsigned long flags;

	if (!thread_group_leader(child))
		return;
	raw_spin_lock_irqsave(&walks->lock, flags);
	walker = walks_find(walks);
	if (walker && !find(walks, child->tgid))
		insert(walks, child->tgid, child->mm, walker->walk);
	raw_spin_unlock_irqrestore(&walks->lock, flags);
}

static void on_exec(void *data, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *binprm)
{
	take_away(data, task->tgid, task->mm);
}

static bool is_alive(const struct task_struct *task)
{
	return atomic_read(&task->signal->live);
}

static void on_exit(void *walks, EXIT_TRACED_ARGUMENTS)
{
	if (!is_alive(task))
		take_away(walks, task->tgid, NULL);
}

static const struct hook hooks[] = {
	HOOK(sched_process_fork, on_fork),
	HOOK(sched_process_exec, on_exec),
	HOOK(sched_process_exit, on_exit),
	{},
};

struct walks *walks_create(void)
{
	struct walks *walks = kvzalloc(sizeof(*walks), GFP_KERNEL_ACCOUNT);
	int err;

	if (!walks)
		return ERR_PTR(-ENOMEM);
	raw_spin_lock_init(&walks->lock);
	for (unsigned int i = 0; i < WALKER_COUNT; i++)
		hlist_add_head(&walks->walkers[i].node, &walks->spare);
	err = hooks_attach(hooks, walks);
	if (!err)
		return walks;
	kvfree(walks);
	return ERR_PTR(err);
}

void walks_destroy(struct walks *walks)
{
	struct walker *walker;
	unsigned int bucket;

	hooks_detach(hooks, walks);
	tracepoint_synchronize_unregister();
	rcu_barrier();
	hash_for_each(walks->table, bucket, walker, node) walk_put(walker->walk);
	kvfree(walks);
}

/* What is checked is the module's own copy. */
static struct walk *walk_from_user(const struct blip_walk *request)
{
	u32 count = request->instruction_count, room = roundup_pow_of_two(count);
	struct walk *walk;
	int err = -EFAULT;

	if (count > BLIP_WALK_MAX_INSTRUCTIONS || request->max_output > BLIP_WALK_MAX_OUTPUT ||
	    request->max_output % sizeof(u64))
		return ERR_PTR(-EINVAL);
	walk = kvzalloc(struct_size(walk, instructions, room), GFP_KERNEL_ACCOUNT);
	if (!walk)
		return ERR_PTR(-ENOMEM);
	refcount_set(&walk->references, 1);
	walk->mask = room - 1;
	walk->max_output = request->max_output;
	walk->tag = request->tag;
	if (!copy_from_user(walk->instructions, u64_to_user_ptr(request->instructions),
			    count * sizeof(*walk->instructions)))
		err = walk_is_valid(walk->instructions, count) ? 0 : -EINVAL;
	if (!err)
		return walk;
	kvfree(walk);
	return ERR_PTR(err);
}

/*
 * The memory that @file reads if it is a /proc/PID/mem, or NULL. No module can ask whether its
 * caller may trace a task, but the kernel and its security modules did when this file was opened.
 */
static const struct mm_struct *memory_behind(struct file *file)
{
	if (file_inode(file)->i_sb->s_magic != PROC_SUPER_MAGIC || !(file->f_mode & FMODE_READ) ||
	    strcmp(file_dentry(file)->d_name.name, "mem") != 0)
		return NULL;
	return file->private_data;
}

/* An exec or an exit shows in the task before its probe takes the lock, so neither is missed. */
static int give(struct walks *walks, pid_t pid, const struct mm_struct *mm, struct walk *walk)
{
	struct task_struct *task;
	int err;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	raw_spin_lock_irq(&walks->lock);
	if (!task || !is_alive(task))
		err = -ESRCH;
	else if (!mm || mm != READ_ONCE(task->mm))
		err = -EACCES;
	else
		err = insert(walks, task->tgid, mm, walk);
	raw_spin_unlock_irq(&walks->lock);
	rcu_read_unlock();
	return err;
}

static int give_patiently(struct walks *walks, const struct blip_walk *request, struct walk *walk)
{
	struct file *file = fget(request->memory_fd);
	int err;

	if (!file)
		return -EBADF;
	while ((err = give(walks, request->pid, memory_behind(file), walk)) == -EAGAIN &&
	       !fatal_signal_pending(current))
		rcu_barrier();
	fput(file);
	return err;
}

static int take_from(struct walks *walks, pid_t pid)
{
	struct task_struct *task;

	rcu_read_lock();
	task = pid_task(find_vpid(pid), PIDTYPE_PID);
	if (task)
		take_away(walks, task->tgid, NULL);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

int walks_set(struct walks *walks, const struct blip_walk *request)
{
	struct walk *walk;
	int err;

	if (!request->instruction_count)
		return take_from(walks, request->pid);
	walk = walk_from_user(request);
	if (IS_ERR(walk))
		return PTR_ERR(walk);
	err = give_patiently(walks, request, walk);
	walk_put(walk);
	return err;
}
