/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Runs the shipped x86 driver in user space. The bench plays the kernel (NMI delivery, the
 * reservation, the clock) and the module's core, and connects the driver to the models. Every
 * register access takes time, and an NMI can arrive before or after any of them. A fault in a
 * model, or an NMI that nobody claims, fails the test on the spot.
 */
#pragma once

#include <glib.h>

#include <linux/bitmap.h>
#include <linux/kernel.h>
#include <linux/percpu.h>

#include "pmu/model.h"
#include "source/source.h"
#include "source/x86_hw.h"

#define BENCH_USER_IP 0x401000ULL
#define BENCH_KERNEL_IP 0xffffffff81000000ULL
#define BENCH_SLOTS 14
#define BENCH_IBS_INVALID_EVERY 16

struct pt_regs {
	u64 ip;
};

struct bench_slot {
	struct blip_slot slot;
	u64 samples;
	u64 user_samples;
	u64 exact_samples;
	u64 last_exact_ip;
	u64 missed;  /* overflows that stop() reported */
	u64 counted; /* by the model */
	u64 counted_at_start;
	u64 throttled;
};

struct bench_cpu {
	struct model_cpu model;
	struct model_registers at_reset;
	struct blip_unit unit;
	struct bench_slot slots[BENCH_SLOTS];
	bool started;

	u64 nmi_due[16];
	unsigned int nmis_on_their_way;
	bool other_nmi; /* from another device, with a handler of its own */
	bool swallow_nmi;
	u64 ip;
};

struct bench {
	struct bench_cpu cpus[NR_CPUS];
	struct bench_cpu *cpu; /* the current one */
	struct blip_refusal refusal;
	u64 now_ns; /* a cycle is a nanosecond */
	GRand *random;

	u64 max_nmi_latency;
	u64 sample_cycles;
	int other_nmi_odds; /* one in so many accesses, or 0 */
	bool fail_registration;
	bool kvm_has_the_pmu;
	bool kvm_is_held_off;
	u64 accesses;
	u64 timed_accesses; /* in the last interrupt that was timed */

	/* The kernel's two bitmaps. */
	u64 reserved_counters;
	u64 reserved_selectors;
};

extern struct bench bench;

void bench_reset(const char *profile, enum model_defect defect);
void bench_switch_to(unsigned int cpu);

/* As the core does it, on the current CPU. These return the reason of a refusal. */
enum blip_refusal_reason bench_acquire(void);
enum blip_refusal_reason bench_attach(void);
enum blip_refusal_reason bench_place(struct blip_event event);
/* Gives the slots with these bits a counter each. */
void bench_start(unsigned long active);
void bench_stop(void);
void bench_detach(void);
/* Also checks that the registers and the reservation are as they were. */
void bench_release(void);

/* Outside the driver. Fails if that leaves the counters waiting for an NMI that will not come. */
void bench_run(u64 cycles, u64 ip);
/* Whether the driver claims an NMI that has no cause. */
bool bench_claims_stray_nmi(void);
/* Time in the kernel, in which NMIs arrive. */
void bench_spend(u64 cycles);
