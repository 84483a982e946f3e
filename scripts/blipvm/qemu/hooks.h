/* SPDX-License-Identifier: GPL-2.0-only */
/* What QEMU calls on the CPUs' thread, from the lines that qemu_edits.py adds to it. */
#pragma once

struct DisasContextBase;
struct TranslationBlock;

/* Before and after the translation of each instruction. */
void pmu_translate_start(struct DisasContextBase *block);
void pmu_translate_done(struct DisasContextBase *block, CPUState *cpu, uint64_t end);

/* A block is left early, and its last @instructions do not run. */
void pmu_refund(CPUState *cpu, const struct TranslationBlock *block, int instructions);
/* Before an interrupt or an exception changes the registers. */
void pmu_leave_block(CPUState *cpu);
void pmu_enter_nmi(CPUState *cpu);
/* At hlt and pause. */
void pmu_wait(CPUState *cpu);
/* Between an INIT and the CPU's start. */
void pmu_init(CPUState *cpu);

/* Adds to what QEMU answers. */
void pmu_cpuid(CPUState *cpu, uint32_t *eax, uint32_t *ebx, uint32_t *ecx, uint32_t *edx);
void pmu_rdpmc(CPUState *cpu, uintptr_t return_address);
/* These return whether the register is the PMU's. */
bool pmu_rdmsr(CPUState *cpu, uintptr_t return_address);
bool pmu_wrmsr(CPUState *cpu, uintptr_t return_address);
bool pmu_read_apic(CPUState *cpu, uint32_t offset, uint32_t *value);
bool pmu_write_apic(CPUState *cpu, uint32_t offset, uint32_t value);
