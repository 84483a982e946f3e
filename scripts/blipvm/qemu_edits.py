# SPDX-License-Identifier: GPL-2.0-only
"""The lines that connect QEMU 7.2's source to the files in qemu/."""

from .host import VmError

OWN_DIRECTORY = "target/i386/tcg/blip"


def _after(anchor: str, line: str) -> tuple[str, str]:
    return anchor, f"{anchor}\n{line}"


def _before(anchor: str, line: str) -> tuple[str, str]:
    return anchor, f"{line}\n{anchor}"


HOOKS = _after('#include "qemu/osdep.h"', f'#include "{OWN_DIRECTORY}/qemu/hooks.h"')
ENDS_BLOCK = "s->base.is_jmp = DISAS_TOO_MANY;"

# For each file, texts that occur once in it, and what they become.
EDITS = {
    "configs/targets/x86_64-softmmu.mak": [("TARGET_NEED_FDT=y", "")],
    "target/i386/tcg/meson.build": [_after("subdir('user')", "subdir('blip')")],
    "include/exec/exec-all.h": [_after("uint16_t icount;", "uint64_t pmu_cost;")],
    "target/i386/cpu.h": [_after("end_reset_fields;", "uint64_t pmu_budget[4];")],
    "target/i386/helper.h": [
        ("DEF_HELPER_FLAGS_1(rdpmc, TCG_CALL_NO_WG, noreturn, env)",
         "DEF_HELPER_1(rdpmc, void, env)\nDEF_HELPER_2(pmu_budget_spent, void, env, i64)")],
    "target/i386/tcg/translate.c": [
        HOOKS,
        _after("tcg_gen_insn_start(pc_arg, dc->cc_op);", "pmu_translate_start(dcbase);"),
        _after("if (disas_insn(dc, cpu)) {", "pmu_translate_done(dcbase, cpu, dc->pc);"),
        # Their helpers read the flags. Without this they take an operand for them just after an
        # interrupt, and a second interrupt returns with DF or TF set.
        _after("case 1: /* CMPXCHG8, CMPXCHG16 */", "gen_update_cc_op(s);"),
        _after("gen_helper_rdmsr(cpu_env);", ENDS_BLOCK),
        ("gen_helper_rdpmc(cpu_env);\n        s->base.is_jmp = DISAS_NORETURN;",
         f"gen_helper_rdpmc(cpu_env);\n{ENDS_BLOCK}")],
    "accel/tcg/translate-all.c": [
        HOOKS,
        _before("cpu->cc->tcg_ops->restore_state_to_opc(", "pmu_refund(cpu, tb, insns_left);")],
    # With --exact the CPUs share the time until the next timer. QEMU would give it all to the first
    # one that is busy, and Linux 6.1 would wait for ever for its second CPU to start.
    "accel/tcg/tcg-accel-ops-icount.c": [
        _after("cpu->icount_budget = icount_get_limit();",
               "int turns = 0;\n"
               "for (CPUState *next = cpu; next; next = CPU_NEXT(next)) turns++;\n"
               "cpu->icount_budget = DIV_ROUND_UP(cpu->icount_budget, turns);")],
    "target/i386/tcg/misc_helper.c": [
        HOOKS,
        _before("env->regs[R_EAX] = eax;", "pmu_cpuid(env_cpu(env), &eax, &ebx, &ecx, &edx);"),
        _before("cs->exception_index = EXCP_INTERRUPT;", "pmu_wait(cs);"),
        ("G_NORETURN void helper_rdpmc", "void helper_rdpmc"),
        _after("SVM_EXIT_RDPMC, 0, GETPC());", "return pmu_rdpmc(env_cpu(env), GETPC());")],
    "target/i386/tcg/sysemu/misc_helper.c": [
        HOOKS,
        _after("SVM_EXIT_MSR, 1, GETPC());", "if (pmu_wrmsr(env_cpu(env), GETPC())) return;"),
        _after("SVM_EXIT_MSR, 0, GETPC());", "if (pmu_rdmsr(env_cpu(env), GETPC())) return;"),
        _before("cs->halted = 1;", "pmu_wait(cs);")],
    "target/i386/tcg/sysemu/seg_helper.c": [
        HOOKS,
        _before("if (cs->exception_index == EXCP_VMEXIT) {", "pmu_leave_block(cs);"),
        _before("interrupt_request = x86_cpu_pending_interrupt(",
                "pmu_leave_block(cs);\ninterrupt_request = cs->interrupt_request;"),
        _before("do_cpu_sipi(cpu);", "if (cs->halted) pmu_init(cs);"),
        _after("env->hflags2 |= HF2_NMI_MASK;", "pmu_enter_nmi(cs);")],
    "hw/intc/apic.c": [
        HOOKS,
        _before("    index = (addr >> 4) & 0xff;\n    switch",
                "if (pmu_read_apic(CPU(s->cpu), addr, &val)) return val;"),
        _after("trace_apic_mem_writel(addr, val);",
               "if (pmu_write_apic(CPU(s->cpu), addr, val)) return;")],
}


def edited(name: str, text: str) -> str:
    for old, new in EDITS[name]:
        if text.count(old) != 1:
            raise VmError(f"QEMU's {name} has changed: it should have this once: {old}")
        text = text.replace(old, new)
    return text
