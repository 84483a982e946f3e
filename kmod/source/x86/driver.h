/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the files of the pmu source on x86-64 share: a core's description, and the state of its PMU.
 *
 * pmu.c calls the others, which do not call each other. An NMI can come between any two
 * instructions of start() and stop(). The handler therefore touches a slot only while the counters
 * or IBS are marked as running, and start() and stop() only while they are not.
 */
#pragma once

#include "source_ops.h"
#include "source/x86/hw.h"
#include "source/x86/kernel.h"

#define X86_MAX_GENERAL 8
#define X86_MAX_FIXED 4
#define X86_FIRST_FIXED BLIP_FIXED_COUNTER(0)

/* To the core, IBS is one more counter, which precise events take turns on. */
#define X86_IBS_COUNTER 63

/* The fields of a select register that both vendors share. */
#define X86_SELECT_EVENT GENMASK_ULL(7, 0)
#define X86_SELECT_UMASK GENMASK_ULL(15, 8)
#define X86_SELECT_USER BIT_ULL(16)
#define X86_SELECT_KERNEL BIT_ULL(17)
#define X86_SELECT_EDGE BIT_ULL(18)
#define X86_SELECT_INTERRUPT BIT_ULL(20)
#define X86_SELECT_ANY_THREAD BIT_ULL(21)
#define X86_SELECT_ENABLE BIT_ULL(22)
#define X86_SELECT_INVERT BIT_ULL(23)
#define X86_SELECT_CMASK GENMASK_ULL(31, 24)
#define X86_SELECT_CODE (X86_SELECT_EVENT | X86_SELECT_UMASK)
#define X86_SELECT_THRESHOLD (X86_SELECT_EDGE | X86_SELECT_INVERT | X86_SELECT_CMASK)

/* An entry of the local APIC's vector table. */
#define X86_LVT_MODE GENMASK(10, 8)
#define X86_LVT_NMI (4U << 8)
#define X86_LVT_MASKED BIT(16)

/* Where in the handler a core wants its interrupt unmasked; elsewhere it raises spurious ones. */
enum x86_unmask {
	X86_UNMASK_FIRST,
	X86_UNMASK_BEFORE_RESTART,
	X86_UNMASK_AFTER_RESTART,
};

/* The counters of one CPU. Counter N is bit N, as in the global registers. */
struct x86_layout {
	u64 counters;
	u64 config_bits; /* of a select register, those that an event may set */
	u32 select_msr;	 /* of general counter 0 */
	u32 count_msr;
	u32 stride;
	u32 control_msr; /* the three global registers, or 0 */
	u32 status_msr;
	u32 clear_msr;
	u64 freeze_bits; /* of the status: they stop the counters until they are cleared */
	u8 general_width;
	u8 general_write_width; /* the hardware fills the rest with the sign */
	u8 fixed_width;
	enum x86_unmask unmask;
	bool slow_nmi; /* one can come long after its overflow was dealt with */

	u32 family;
	const struct intel_core *intel_core;
	u32 intel_missing_events; /* a bit for each architectural event */
};

struct x86_saved_msr {
	u32 msr;
	u64 value;
};

struct x86_counters {
	struct x86_layout layout;
	unsigned long running; /* the slots that the handler may touch */
	u64 enabled;	       /* their counters */
	bool started;	       /* since attach, so that an overflow may be outstanding */
	bool in_round;	       /* of the handler, which has stopped them if it can do so at once */
	u32 saved_lvtpc;
	unsigned int saved_count;
	struct x86_saved_msr saved[2 * X86_MAX_GENERAL + X86_MAX_FIXED + 2];
};

struct x86_ibs {
	enum blip_refusal_reason refusal; /* why it can take no event */
	struct event_slot *running;
	u64 control; /* as last written, or 0 if perf had the register then */
	u64 armed_ns;
	u64 saved_control;
	bool has_control_2;
	u64 saved_control_2;
	bool started;
};

/* Counters that can fail alone, and an event that keeps them busy. */
struct x86_check {
	u64 counters;
	u64 config;
	u32 flags;
};

struct x86_vendor {
	/* The addresses by which the kernel's reservation knows general counter 0. */
	u32 legacy_select_msr;
	u32 legacy_count_msr;
	struct x86_check checks[1 + X86_MAX_FIXED + 1]; /* the last has no counters */

	/* These return BLIP_REFUSED_NOT if all is well. describe() changes no register. */
	enum blip_refusal_reason (*describe)(struct x86_layout *layout);
	enum blip_refusal_reason (*init_slot)(const struct x86_layout *layout,
					      struct event_slot *slot);
};

extern const struct x86_vendor x86_intel;
extern const struct x86_vendor x86_amd;

static inline u32 x86_field(u32 value, unsigned int high, unsigned int low)
{
	return (value & GENMASK(high, low)) >> low;
}

/* Intel answers a leaf that it lacks with the contents of another. */
static inline struct x86_leaf x86_read_leaf(u32 leaf, u32 subleaf)
{
	if (x86_hw_cpuid(leaf & BIT(31), 0).eax < leaf)
		return (struct x86_leaf){};
	return x86_hw_cpuid(leaf, subleaf);
}

static inline u32 x86_read_family(void)
{
	u32 signature = x86_hw_cpuid(1, 0).eax;
	u32 family = x86_field(signature, 11, 8);

	return family == 0xf ? family + x86_field(signature, 27, 20) : family;
}

/* counters.c, once counters->layout is filled in. */
enum blip_refusal_reason x86_counters_attach(struct x86_counters *counters);
/* True if the NMI of an overflow may still be on its way. */
bool x86_counters_detach(struct x86_counters *counters);
void x86_counters_init_slot(const struct x86_layout *layout, struct event_slot *slot);
void x86_counters_start(struct x86_counters *counters, struct source_cpu *cpu, unsigned long slots);
void x86_counters_stop(struct x86_counters *counters, struct source_cpu *cpu);
void x86_counters_freeze(const struct x86_counters *counters, struct source_cpu *cpu, bool frozen);
/* In the NMI. Returns the number of overflows, as x86_ibs_handle() does. */
int x86_counters_handle(struct x86_counters *counters, struct source_cpu *cpu,
			struct pt_regs *regs);

/* ibs.c */
void x86_ibs_attach(struct x86_ibs *ibs);
void x86_ibs_detach(struct x86_ibs *ibs);
enum blip_refusal_reason x86_ibs_init_slot(const struct x86_ibs *ibs, struct event_slot *slot);
void x86_ibs_start(struct x86_ibs *ibs, struct event_slot *slot);
void x86_ibs_stop(struct x86_ibs *ibs);
int x86_ibs_handle(struct x86_ibs *ibs, struct pt_regs *regs);

/* kvm.c. -EOPNOTSUPP if a guest has the PMU already. */
int x86_kvm_hold_off(void);
void x86_kvm_let_in(void);
void x86_kvm_unload(void);
