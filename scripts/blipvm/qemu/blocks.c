// SPDX-License-Identifier: GPL-2.0-only
/* Counts the instructions and branches of QEMU's blocks of translated code, and delivers NMIs. */
#include "qemu/osdep.h"

#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "exec/helper-gen.h"
#include "exec/translator.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "tcg/tcg-op.h"

#include "core.h"
#include "hooks.h"

/*
 * The model gives a budget: how much can retire before something happens. Each block subtracts its
 * cost as it starts. One that costs too much is cut short, so that the instruction at which
 * something happens runs alone. Records and interrupts are thus exact, with or without -icount.
 * A budget or a cost has the instructions in its low half, and the branches in its high half.
 */
#define BRANCH (1ULL << 32)
#define OVERDRAWN 0x8000000080000000ULL
#define LATE_ONE_IN 4

/* The two places in the current block's code that name its cost. */
static __thread TCGOp *cost_ops[2];

static unsigned int mode_of(uint32_t hflags)
{
	return (hflags & HF_CPL_MASK ? MODEL_IN_USER : 0) |
	       (hflags & HF_GUEST_MASK ? MODEL_IN_GUEST : 0);
}

static CPUX86State *env_of(CPUState *cpu)
{
	return cpu->env_ptr;
}

void pmu_translate_start(DisasContextBase *block)
{
	size_t offset = offsetof(CPUX86State, pmu_budget[mode_of(block->tb->flags)]);
	TCGLabel *paid;
	TCGv_i64 value;

	if (block->num_insns > 1)
		return;
	paid = gen_new_label();
	value = tcg_temp_new_i64();
	tcg_gen_ld_i64(value, cpu_env, offset);
	tcg_gen_sub_i64(value, value, tcg_constant_i64(1));
	cost_ops[0] = tcg_last_op();
	tcg_gen_st_i64(value, cpu_env, offset);
	tcg_gen_andi_i64(value, value, OVERDRAWN);
	tcg_gen_brcondi_i64(TCG_COND_EQ, value, 0, paid);
	tcg_gen_mov_i64(value, tcg_constant_i64(1));
	cost_ops[1] = tcg_last_op();
	gen_helper_pmu_budget_spent(cpu_env, value);
	gen_set_label(paid);
	tcg_temp_free_i64(value);
}

/* Jumps, calls and returns. In 32-bit code, what would be a REX prefix is a whole instruction. */
static bool is_branch(DisasContextBase *block, CPUX86State *env, uint64_t end)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					    0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	uint64_t at = block->pc_next;
	uint8_t code, next;

	do {
		code = at < end ? translator_ldub(env, block, at++) : 0;
	} while (memchr(prefixes, code, sizeof(prefixes)) || (code & 0xf0) == 0x40);
	next = at < end ? translator_ldub(env, block, at) : 0;

	switch (code) {
	case 0x70 ... 0x7f:
	case 0xc2 ... 0xc3:
	case 0xe0 ... 0xe3:
	case 0xe8 ... 0xeb:
		return true;
	case 0x0f:
		return (next & 0xf0) == 0x80;
	case 0xff:
		return (next >> 3 & 7) >= 2 && (next >> 3 & 7) <= 5;
	default:
		return false;
	}
}

/* A branch ends its block, so only the last instruction can be one. */
void pmu_translate_done(DisasContextBase *block, CPUState *cpu, uint64_t end)
{
	uint64_t cost = block->num_insns;
	TCGArg constant;

	if (block->is_jmp != DISAS_NEXT && is_branch(block, env_of(cpu), end))
		cost |= BRANCH;
	block->tb->pmu_cost = cost;
	constant = tcgv_i64_arg(tcg_constant_i64(cost));
	tcg_set_insn_param(cost_ops[0], 2, constant);
	tcg_set_insn_param(cost_ops[1], 1, constant);
}

void pmu_refund(CPUState *cpu, const TranslationBlock *block, int instructions)
{
	struct pmu_core *core = pmu_core_of(cpu);

	core->is_stepping = false;
	if (core->has_budget && core->mode == mode_of(block->flags))
		env_of(cpu)->pmu_budget[core->mode] += (block->pmu_cost & BRANCH) + instructions;
}

static void raise_nmi(CPUState *cpu)
{
	bool needs_lock = !qemu_mutex_iothread_locked();

	the_pmu->nmis++;
	if (needs_lock)
		qemu_mutex_lock_iothread();
	cpu->can_do_io = 1;
	cpu_interrupt(cpu, CPU_INTERRUPT_NMI);
	if (needs_lock)
		qemu_mutex_unlock_iothread();
}

static void advance_nmis(CPUState *cpu, uint64_t instructions)
{
	uint64_t *distances = pmu_core_of(cpu)->nmi_distances;

	for (size_t i = 0; i < PMU_NMIS_ON_THEIR_WAY; i++) {
		if (distances[i] && distances[i] <= instructions)
			raise_nmi(cpu);
		distances[i] -= MIN(distances[i], instructions);
	}
}

static uint64_t choose_distance(struct pmu_core *core)
{
	core->random = core->random * 1664525 + 1013904223;
	if (!the_pmu->late || (core->random >> 28) % LATE_ONE_IN)
		return the_pmu->skid - 1;
	return the_pmu->skid + (core->random >> 4) % the_pmu->late;
}

void pmu_send_nmis(CPUState *cpu)
{
	struct pmu_core *core = pmu_core_of(cpu);

	for (; core->model.raised; core->model.raised--) {
		uint64_t distance = choose_distance(core);
		size_t i = 0;

		while (i < PMU_NMIS_ON_THEIR_WAY && core->nmi_distances[i])
			i++;
		if (distance && i < PMU_NMIS_ON_THEIR_WAY)
			core->nmi_distances[i] = distance;
		else
			raise_nmi(cpu);
	}
}

void pmu_settle(CPUState *cpu)
{
	struct pmu_core *core = pmu_core_of(cpu);
	uint64_t *left = &env_of(cpu)->pmu_budget[core->mode];
	uint64_t spent = core->budget - *left;

	if (core->model.in_nmi && !(env_of(cpu)->hflags2 & HF2_NMI_MASK))
		model_leave_nmi(&core->model);
	if (!core->has_budget)
		return;
	core->has_budget = false;
	*left = 0;
	model_pass(&core->model, core->mode, (struct model_span){ (uint32_t)spent, spent >> 32 });
	advance_nmis(cpu, (uint32_t)spent);
}

static bool copy_memory(void *cpu, uint64_t address, void *data, size_t size, bool is_write)
{
	if (!cpu_memory_rw_debug(cpu, address, data, size, is_write))
		return true;
	error_report("BUG: PEBS uses %#" PRIx64 ", which is not mapped", address);
	return false;
}

static void finish_step(CPUState *cpu)
{
	struct pmu_core *core = pmu_core_of(cpu);
	CPUX86State *env = env_of(cpu);
	struct model_instruction instruction = {
		.ip = core->step_ip,
		.mode = core->mode,
		.is_branch = core->step_is_branch,
		.next_ip = env->segs[R_CS].base + env->eip,
		.flags = cpu_compute_eflags(env) | 2,
		.copy = copy_memory,
		.context = cpu,
	};

	cpu->can_do_io = 1;
	instruction.tsc = cpu_get_tsc(env) + env->tsc_offset;
	for (size_t i = 0; i < MODEL_LENGTH(instruction.registers); i++) {
		instruction.registers[i] = env->regs[i];
		instruction.vectors[i][0] = env->xmm_regs[i].ZMM_Q(0);
		instruction.vectors[i][1] = env->xmm_regs[i].ZMM_Q(1);
	}
	core->is_stepping = false;
	advance_nmis(cpu, 1);
	model_retire(&core->model, &instruction);
	pmu_send_nmis(cpu);
}

void pmu_leave_block(CPUState *cpu)
{
	if (pmu_core_of(cpu)->is_stepping)
		finish_step(cpu);
}

void pmu_enter_nmi(CPUState *cpu)
{
	struct model_cpu *model = &pmu_core_of(cpu)->model;

	if (model->in_nmi)
		model_leave_nmi(model);
	model_enter_nmi(model);
}

/* An NMI's delay is counted in instructions, and a waiting CPU runs none: deliver them all now. */
void pmu_wait(CPUState *cpu)
{
	pmu_settle(cpu);
	pmu_leave_block(cpu);
	advance_nmis(cpu, UINT64_MAX);
}

static struct model_span quiet_span(const struct pmu_core *core)
{
	struct model_span span = model_quiet_span(&core->model, core->mode);

	for (size_t i = 0; i < PMU_NMIS_ON_THEIR_WAY; i++) {
		if (core->nmi_distances[i])
			span.instructions = MIN(span.instructions, core->nmi_distances[i] - 1);
	}
	return (struct model_span){ MIN(span.instructions, INT32_MAX),
				    MIN(span.branches, INT32_MAX) };
}

/* Called at the start of a block whose @cost has overdrawn the budget. */
void helper_pmu_budget_spent(CPUX86State *env, uint64_t cost)
{
	CPUState *cpu = env_cpu(env);
	struct pmu_core *core = pmu_core_of(cpu);
	unsigned int mode = mode_of(env->hflags);
	uint32_t length = (uint32_t)cost;
	struct model_span quiet;

	env->pmu_budget[mode] += cost;
	if (core->is_stepping) {
		/* An NMI must come before this block, and -icount's clock must not have run on. */
		cpu_restore_state(cpu, GETPC());
		finish_step(cpu);
		cpu_loop_exit_noexc(cpu);
	}
	pmu_settle(cpu);
	core->mode = mode;
	quiet = quiet_span(core);
	if (length <= quiet.instructions && cost >> 32 <= quiet.branches) {
		core->has_budget = true;
		core->budget = quiet.branches << 32 | quiet.instructions;
		env->pmu_budget[mode] = core->budget - cost;
	} else if (length > 1) {
		cpu_restore_state(cpu, GETPC());
		cpu->cflags_next_tb = (curr_cflags(cpu) & ~CF_COUNT_MASK) |
				      MAX(MIN(quiet.instructions, length - 1), 1);
		cpu_loop_exit_noexc(cpu);
	} else {
		core->is_stepping = true;
		core->step_is_branch = cost & BRANCH;
		core->step_ip = env->segs[R_CS].base + env->eip;
	}
}
