// SPDX-License-Identifier: GPL-2.0-only
#include "analyze/function_match.h"
#include "analyze/sample_origin.h"

/* What the name of a function in a sample's stack says about its origin. */
enum role {
	ROLE_NOT_KERNEL = 1,
	ROLE_NONE,
	ROLE_UNNAMED,
	/* These two roles also apply to samples in the function's callees. */
	ROLE_INTRUDER,
	ROLE_SCHEDULER,
	/* Returns to user space. A call of the scheduler from here is a preemption. */
	ROLE_WAY_OUT,
	/* The remaining roles apply only to samples in the function itself. */
	ROLE_HANDLER,
	ROLE_SWITCHING, /* also code that unmasks interrupts after a switch, and gets its samples */
	ROLE_SPINNING,
	ROLE_PAGE_WRITER,
};

/* The names of kernel functions on x86-64 and arm64. */
static const struct name_rule rules[] = {
	{ ROLE_INTRUDER,
	  "asm_sysvec_* sysvec_* __sysvec_* *common_interrupt *apic_timer_interrupt "
	  "fred_sysvec_* fred_extint el[01]_interrupt el[01]_irq* el[01][ht]_*_irq* "
	  "el[01][ht]_*_fiq* *gic_handle_irq* *irq_exit_rcu irq_exit *preempt_schedule* "
	  "try_to_free_pages try_to_compact_pages kvm_async_pf_task_wait_schedule" },
	{ ROLE_SCHEDULER, "schedule __schedule schedule_tail try_to_wake_up wake_up_new_task" },
	{ ROLE_WAY_OUT,
	  "*exit_to_user_mode* do_notify_resume do_syscall_64 el0_svc el0_[di]a *_cond_resched*" },
	{ ROLE_HANDLER,
	  "irqentry_* irq_enter* handle_softirqs *do_softirq* *_softirq handle_*_irq "
	  "*handle_irq_event* *hrtimer_interrupt __hrtimer_run_queues tick_* update_process_times "
	  "*run_timers sched_tick scheduler_tick task_tick_* rcu_core* rcu_do_batch "
	  "rcu_sched_clock_irq note_gp_changes net_rx_action *napi_poll *apic*_eoi* "
	  "*flush_smp_call_function_queue *sync_regs "
	  "shrink_*_list shrink_lruvec shrink_node* shrink_slab isolate_*pages* compact_zone" },
	{ ROLE_SWITCHING,
	  "finish_task_switch* *spin_unlock_irq* *__switch_to* cpu_switch_to switch_mm* "
	  "check_and_switch_context switch_fpu_return restore_fpregs_from_fpstate "
	  "save_fpregs_to_fpstate fpsimd_* *pick_next_* pick_task_* *pick_eevdf put_prev_* "
	  "set_next_* *queue_task* *queue_entit* reweight_entity update_curr* update_rq_clock* "
	  "*update_load_avg* update_cfs_group update_min_vruntime update_sd_lb_stats* "
	  "update_sg_lb_stats *update_blocked_* sched_balance_* *load_balance *newidle_balance "
	  "select_task_rq* select_idle_* available_idle_cpu ttwu_* *sched_clock* psi_* "
	  "*perf_event_task_sched_* *ctx_sched_* *_write_msr* *local_irq_enable *local_irq_restore "
	  "*rseq_handle_* rseq_update_* vruntime_eligible avg_vruntime" },
	{ ROLE_SPINNING,
	  "*queued_*_lock_slowpath _raw_spin_lock* osq_lock *_spin_on_owner *optimistic_spin "
	  "kvm_wait smp_call_function* *flush_tlb_multi *send_[Ii][Pp][Ii]* *ipi_send*" },
	{ ROLE_PAGE_WRITER, "clear_page* __pi_clear_page kernel_init_*pages post_alloc_hook "
			    "prep_new_page copy_page __pi_copy_page copy_mc_*" },
	{ ROLE_NONE },
};

static enum role role_learn(const struct location *location)
{
	if (location->kind != LOCATION_KERNEL)
		return ROLE_NOT_KERNEL;
	return location->unnamed ? ROLE_UNNAMED : name_rules_apply(rules, location->function);
}

static enum role role_get(struct resolver *resolver, struct table *roles, u32 location)
{
	enum role role = (enum role)table_get(roles, location);

	if (!role) {
		role = role_learn(resolver_location(resolver, location, DETAIL_FUNCTION));
		table_put(roles, location, role);
	}
	return role;
}

static enum sample_origin leaf_origin(enum role role, bool has_stack)
{
	switch (role) {
	case ROLE_NOT_KERNEL:
		return ORIGIN_USER;
	case ROLE_UNNAMED:
		return ORIGIN_UNNAMED;
	case ROLE_HANDLER:
		return ORIGIN_INTRUSION;
	case ROLE_SCHEDULER:
	case ROLE_SWITCHING:
		return has_stack ? ORIGIN_WAIT : ORIGIN_SWITCH;
	case ROLE_SPINNING:
		return ORIGIN_SPIN;
	case ROLE_PAGE_WRITER:
		return ORIGIN_FRESH_PAGE;
	default:
		return ORIGIN_KERNEL;
	}
}

/* Reads the locations, not the frames, from which a module filter may have dropped the kernel. */
enum sample_origin sample_origin_find(struct resolver *resolver, struct table *roles,
				      const struct resolved_sample *resolved)
{
	enum role callee = role_get(resolver, roles, resolved->stack.locations[0]);
	enum sample_origin origin =
		leaf_origin(callee, resolved->stack.end != STACK_END_NOT_RECORDED);

	if (resolved->sample->mode == MODE_NOT_SAMPLED)
		return ORIGIN_NOT_SAMPLED;
	for (u32 i = 1; i < resolved->stack.depth && callee > ROLE_NOT_KERNEL; i++) {
		enum role role = role_get(resolver, roles, resolved->stack.locations[i]);

		if (callee == ROLE_INTRUDER || (callee == ROLE_SCHEDULER && role == ROLE_WAY_OUT))
			return ORIGIN_INTRUSION;
		if (role == ROLE_SCHEDULER && origin == ORIGIN_KERNEL)
			origin = ORIGIN_WAIT;
		callee = role;
	}
	return callee == ROLE_INTRUDER ? ORIGIN_INTRUSION : origin;
}
