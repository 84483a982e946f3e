/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Models of the performance-monitoring registers of x86 cores, for user space and for a guest's
 * kernel. They share no constant with the driver. Whatever would fault on the hardware, or breaks
 * a documented rule or erratum, is recorded in model_cpu.fault.
 */
#ifndef BLIP_MODEL_H
#define BLIP_MODEL_H

#include <linux/bitops.h>
#include <linux/kernel.h>

#include "source/x86_hw.h"

#define MODEL_FIXED 32 /* the number of fixed counter 0, as in the global registers */
#define MODEL_COUNTERS (MODEL_FIXED + 4)
#define MODEL_COUNT_MASK GENMASK_ULL(47, 0)

#define MODEL_USR BIT_ULL(16)
#define MODEL_OS BIT_ULL(17)
#define MODEL_INT BIT_ULL(20)
#define MODEL_EN BIT_ULL(22)

#define MODEL_LVT_NMI 0x400U
#define MODEL_LVT_MASKED 0x10000U

/* Events in 16 cycles. */
#define MODEL_RATE_CYCLES 16
#define MODEL_RATE_INSTRUCTIONS 24
#define MODEL_RATE_REFERENCE 12
#define MODEL_RATE_SLOTS 64
#define MODEL_RATE_OTHER 4

/* One IBS sample in so many has no valid address. */
#define MODEL_IBS_INVALID_EVERY 16

struct model_cpu;

/* What a counter is set to do. */
struct model_setting {
	u64 select; /* MODEL_USR, MODEL_OS, MODEL_INT and MODEL_EN */
	u32 rate;
};

/* Reads and writes return false for a register that is not there. */
struct model_vendor {
	bool (*read)(struct model_cpu *cpu, u32 msr, u64 *value);
	bool (*write)(struct model_cpu *cpu, u32 msr, u64 value);
	struct model_setting (*setting)(const struct model_cpu *cpu, unsigned int counter);
	/* Optional: a counter starts from a value that was written to it. */
	void (*check_load)(struct model_cpu *cpu, unsigned int counter);
};

struct model_leaf {
	u32 leaf, subleaf;
	struct x86_leaf value;
};

enum model_unmask_rule {
	MODEL_UNMASK_ANY_TIME,
	MODEL_UNMASK_BIG_CORE,	 /* not before the overflow is acknowledged */
	MODEL_UNMASK_SMALL_CORE, /* the same, and before the counters restart */
};

/* What CPUID says, and apart from it what the core really has. */
struct model_core {
	const struct model_vendor *vendor;
	const char *vendor_name;
	struct model_leaf leaves[10];
	u64 counters;
	bool global_registers;
	bool masks_on_interrupt;
	enum model_unmask_rule unmask_rule;

	bool capabilities_register; /* with full-width writes */
	bool any_thread;
	bool transactions_use_counter_3;
	bool memory_events_leak;
	u32 min_load;
	u32 min_instructions_load;
	u32 instructions_load_multiple;
	u16 qualified_events[4]; /* by a register that the model lacks */

	bool core_extension;
	bool zen;
	bool ibs;
};

struct model_profile {
	const char *name;
	const struct model_core *even_cpus;
	const struct model_core *odd_cpus; /* if they differ */
};

enum model_defect {
	MODEL_SOUND,
	MODEL_READS_ZERO, /* as under QEMU */
	MODEL_FAULTS,
	MODEL_NOT_COUNTING,
	MODEL_NO_INTERRUPT,
	MODEL_FIRMWARE_COUNTER,
	MODEL_NO_IBS_INTERRUPT,
};

/* All that a driver must leave as it found it. */
struct model_registers {
	u64 select[MODEL_FIXED];
	u64 count[MODEL_COUNTERS];
	u64 fixed_control;
	u64 global_control;
	u64 ibs_op_control;
	u64 lvtpc;
};

struct model_cpu {
	const struct model_core *core;
	enum model_defect defect;
	struct model_registers registers;
	struct model_registers at_reset;
	u64 status;
	u64 status_at_nmi; /* less what has been acknowledged since */
	bool in_nmi;
	u64 fresh; /* counters that were written and have not counted since */

	u64 ibs_rip;
	u64 ibs_data;
	u64 ibs_samples;
	bool ibs_nmi_after_stop; /* for the user to set */

	unsigned int raised; /* NMIs, for the user to deliver and to reset */
	const char *fault;   /* the first */
	u32 fault_register;

	u64 cycle;
	u64 counted[MODEL_COUNTERS];
	u64 writes;
	u64 unmasks_before_acknowledge;
	u64 unmasks_before_restart;
	u64 unmasks_after_restart;
};

extern const struct model_vendor model_intel;
extern const struct model_vendor model_amd;

const struct model_profile *model_find_profile(const char *name);

/* To the state that Linux leaves when perf is not in use. */
void model_reset(struct model_cpu *cpu, const struct model_profile *profile, unsigned int number,
		 enum model_defect defect);
bool model_is_restored(const struct model_cpu *cpu);

struct x86_leaf model_cpuid(const struct model_cpu *cpu, u32 leaf, u32 subleaf);
/* With @may_fault, a defect that takes registers away is not the driver's fault. */
bool model_read_msr(struct model_cpu *cpu, u32 msr, u64 *value, bool may_fault);
bool model_write_msr(struct model_cpu *cpu, u32 msr, u64 value, bool may_fault);
u64 model_rdpmc(struct model_cpu *cpu, u32 index);
u32 model_read_apic(struct model_cpu *cpu, u32 offset);
void model_write_apic(struct model_cpu *cpu, u32 offset, u32 value);

/* Executes at @ip for up to @cycles, or until something overflows. Returns the cycles used. */
u64 model_run(struct model_cpu *cpu, u64 cycles, u64 ip);
void model_enter_nmi(struct model_cpu *cpu);
void model_leave_nmi(struct model_cpu *cpu);
bool model_is_active(const struct model_cpu *cpu);
/* Whether sampling would stall if no NMI were on its way. */
bool model_needs_service(const struct model_cpu *cpu);

/* For the parts of the model. */
void model_fault(struct model_cpu *cpu, u32 reg, const char *text);
void model_check_reserved(struct model_cpu *cpu, u32 reg, u64 value, u64 defined);
bool model_is_counting(const struct model_cpu *cpu, unsigned int counter);
void model_write_select(struct model_cpu *cpu, u32 msr, unsigned int counter, u64 value);
void model_acknowledge(struct model_cpu *cpu, u64 bits);
u64 model_events_in(const struct model_cpu *cpu, u64 cycles, u32 rate);
u64 model_cycles_for(const struct model_cpu *cpu, u64 events, u32 rate);

bool model_ibs_read(struct model_cpu *cpu, u32 msr, u64 *value);
bool model_ibs_write(struct model_cpu *cpu, u32 msr, u64 value);
bool model_ibs_read_apic(const struct model_cpu *cpu, u32 offset, u32 *value);
u64 model_ibs_limit(const struct model_cpu *cpu, u64 cycles);
void model_ibs_run(struct model_cpu *cpu, u64 cycles, u64 ip);
bool model_ibs_is_enabled(const struct model_cpu *cpu);
bool model_ibs_is_waiting(const struct model_cpu *cpu);

#define model_for_each_counter(counter, cpu)                                               \
	for (u64 rest_ = (cpu)->core->counters; rest_ && ((counter) = __ffs(rest_), true); \
	     rest_ &= rest_ - 1)

static inline bool model_has_counter(const struct model_cpu *cpu, u64 counter)
{
	return counter < MODEL_COUNTERS && cpu->core->counters & BIT_ULL(counter);
}

#endif
