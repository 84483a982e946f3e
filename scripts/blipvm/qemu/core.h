/* SPDX-License-Identifier: GPL-2.0-only */
/* The PMU of one of QEMU's CPUs: the model, and how far the CPU has run ahead of it. */
#pragma once

#include "../pmu/model.h"

#define PMU_NMIS_ON_THEIR_WAY 8

/* Saved with a guest as it is, so device.c must renew every pointer in it after a load. */
struct pmu_core {
	struct model_cpu model;

	/* What the CPU may run in @mode without asking. It counts pmu_budget[@mode] down. */
	bool has_budget;
	unsigned int mode;
	uint64_t budget;

	/* An instruction at which something happens is running, or has just retired. */
	bool is_stepping;
	bool step_is_branch;
	uint64_t step_ip;

	uint64_t nmi_distances[PMU_NMIS_ON_THEIR_WAY]; /* in instructions; 0 for none */
	uint32_t random;
};

/* One for the machine. */
struct pmu {
	DeviceState parent;

	char *processor;
	char *limits;
	uint32_t defect;
	uint32_t ibs_discarded_percent;
	uint32_t ibs_invalid_every;
	uint32_t skid;
	uint32_t late;
	uint32_t access_ns;
	uint32_t cold_nmis;

	uint64_t accesses;
	uint64_t nmis;

	struct pmu_core *cores;
	uint32_t cores_size;
};

extern struct pmu *the_pmu;

static inline struct pmu_core *pmu_core_of(const CPUState *cpu)
{
	return &the_pmu->cores[cpu->cpu_index];
}

/* Brings the model up to date, at the end of a block or between two. */
void pmu_settle(CPUState *cpu);
/* Sends off the NMIs that the model has raised. */
void pmu_send_nmis(CPUState *cpu);
