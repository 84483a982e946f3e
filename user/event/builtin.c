// SPDX-License-Identifier: GPL-2.0-only
#include "event/builtin.h"
#include "event/selector.h"

#define SOFTWARE(id) ON_ANY, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id
#define HARDWARE(vendors, id) vendors, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define CACHE(cache, operation, result) \
	ON_ANY, PERF_TYPE_HW_CACHE, CACHE_CONFIG(cache, operation, result)
#define INTEL(selector) ON_INTEL, PERF_TYPE_RAW, selector
#define ARM(number) ON_ARM, PERF_TYPE_RAW, number

const struct builtin generic_builtins[] = {
	{ "cycles", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "cpu-cycles", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "instructions", HARDWARE(ON_ANY, INSTRUCTIONS), "Retired instructions" },
	{ "branches", HARDWARE(ON_ANY, BRANCH_INSTRUCTIONS), "Retired branches" },
	{ "branch-instructions", HARDWARE(ON_ANY, BRANCH_INSTRUCTIONS), "Retired branches" },
	{ "branch-misses", HARDWARE(ON_ANY, BRANCH_MISSES), "Mispredicted branches" },
	{ "cache-references", HARDWARE(ON_ANY, CACHE_REFERENCES),
	  "Cache accesses: last level on Intel, L2 on AMD, L1 data on Arm" },
	{ "cache-misses", HARDWARE(ON_ANY, CACHE_MISSES),
	  "Cache misses: last level on Intel, L2 on AMD, L1 data on Arm" },
	{ "ref-cycles", HARDWARE(ON_ANY, REF_CPU_CYCLES), "Cycles at the nominal frequency" },
	{ "bus-cycles", HARDWARE(ON_ANY, BUS_CYCLES), "Bus or reference clock cycles" },
	{ "stalled-cycles-frontend", HARDWARE(ON_ANY, STALLED_CYCLES_FRONTEND),
	  "Cycles in which the front end delivered nothing" },
	{ "idle-cycles-frontend", HARDWARE(ON_ANY, STALLED_CYCLES_FRONTEND),
	  "Cycles in which the front end delivered nothing" },
	{ "stalled-cycles-backend", HARDWARE(ON_ANY, STALLED_CYCLES_BACKEND),
	  "Cycles in which the back end accepted nothing" },
	{ "idle-cycles-backend", HARDWARE(ON_ANY, STALLED_CYCLES_BACKEND),
	  "Cycles in which the back end accepted nothing" },

	{ "cpu-clock", SOFTWARE(CPU_CLOCK), "CPU time, from a timer" },
	{ "task-clock", SOFTWARE(CPU_CLOCK), "CPU time, from a timer" },
	{ "page-faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "faults", SOFTWARE(PAGE_FAULTS), "Page faults" },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN), "Page faults served from memory" },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ), "Page faults that waited for a disk" },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES), "Context switches" },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES), "Context switches" },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU" },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS), "Moves of a task to another CPU" },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS), "Unaligned accesses that trapped" },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS), "Instructions that the kernel emulated" },

	{ "L1-dcache-loads", CACHE(L1D, READ, ACCESS), "Loads from the L1 data cache" },
	{ "L1-dcache-load-misses", CACHE(L1D, READ, MISS), "Loads that missed the L1 data cache" },
	{ "L1-dcache-stores", CACHE(L1D, WRITE, ACCESS), "Stores to the L1 data cache" },
	{ "L1-dcache-store-misses", CACHE(L1D, WRITE, MISS), "Stores that missed the L1 cache" },
	{ "L1-dcache-prefetches", CACHE(L1D, PREFETCH, ACCESS), "Prefetches to the L1 data cache" },
	{ "L1-dcache-prefetch-misses", CACHE(L1D, PREFETCH, MISS), "Prefetches that missed L1" },
	{ "L1-icache-loads", CACHE(L1I, READ, ACCESS), "Fetches from the instruction cache" },
	{ "L1-icache-load-misses", CACHE(L1I, READ, MISS), "Instruction cache misses" },
	{ "LLC-loads", CACHE(LL, READ, ACCESS), "Loads from the last-level cache" },
	{ "LLC-load-misses", CACHE(LL, READ, MISS), "Loads that missed the last-level cache" },
	{ "LLC-stores", CACHE(LL, WRITE, ACCESS), "Stores to the last-level cache" },
	{ "LLC-store-misses", CACHE(LL, WRITE, MISS), "Stores that missed the last-level cache" },
	{ "LLC-prefetches", CACHE(LL, PREFETCH, ACCESS), "Prefetches to the last-level cache" },
	{ "LLC-prefetch-misses", CACHE(LL, PREFETCH, MISS), "Prefetches that missed every cache" },
	{ "dTLB-loads", CACHE(DTLB, READ, ACCESS), "Data TLB look-ups for loads" },
	{ "dTLB-load-misses", CACHE(DTLB, READ, MISS), "Loads that missed the data TLB" },
	{ "dTLB-stores", CACHE(DTLB, WRITE, ACCESS), "Data TLB look-ups for stores" },
	{ "dTLB-store-misses", CACHE(DTLB, WRITE, MISS), "Stores that missed the data TLB" },
	{ "iTLB-loads", CACHE(ITLB, READ, ACCESS), "Instruction TLB look-ups" },
	{ "iTLB-load-misses", CACHE(ITLB, READ, MISS), "Instruction TLB misses" },
	{ "branch-loads", CACHE(BPU, READ, ACCESS), "Branch predictions" },
	{ "branch-load-misses", CACHE(BPU, READ, MISS), "Wrong branch predictions" },
	{ "node-loads", CACHE(NODE, READ, ACCESS), "Loads from memory" },
	{ "node-load-misses", CACHE(NODE, READ, MISS), "Loads from another node's memory" },
	{ "node-stores", CACHE(NODE, WRITE, ACCESS), "Stores to memory" },
	{ "node-store-misses", CACHE(NODE, WRITE, MISS), "Stores to another node's memory" },
	{},
};

/* Intel's names also serve on the other vendors' cores where those count the very same thing. */
const struct builtin architectural_builtins[] = {
	{ "CPU_CLK_UNHALTED", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "CPU_CLK_UNHALTED.THREAD", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "CPU_CLK_UNHALTED.THREAD_P", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "CPU_CLK_UNHALTED.CORE", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "CPU_CLK_UNHALTED.CORE_P", HARDWARE(ON_ANY, CPU_CYCLES), "Core cycles" },
	{ "UNHALTED_CORE_CYCLES", HARDWARE(ON_X86, CPU_CYCLES), "Core cycles" },
	{ "CPU_CLK_UNHALTED.REF_TSC", HARDWARE(ON_ANY, REF_CPU_CYCLES),
	  "Cycles at the nominal frequency" },
	{ "CPU_CLK_UNHALTED.REF", HARDWARE(ON_X86, REF_CPU_CYCLES),
	  "Cycles at the nominal frequency" },
	{ "UNHALTED_REFERENCE_CYCLES", HARDWARE(ON_X86, REF_CPU_CYCLES),
	  "Cycles at the nominal frequency" },
	{ "INST_RETIRED.ANY", HARDWARE(ON_ANY, INSTRUCTIONS), "Retired instructions" },
	{ "INST_RETIRED.ANY_P", HARDWARE(ON_ANY, INSTRUCTIONS), "Retired instructions" },
	{ "INSTRUCTION_RETIRED", HARDWARE(ON_X86, INSTRUCTIONS), "Retired instructions" },
	{ "BR_INST_RETIRED.ALL_BRANCHES", HARDWARE(ON_X86, BRANCH_INSTRUCTIONS),
	  "Retired branches" },
	{ "BR_MISP_RETIRED.ALL_BRANCHES", HARDWARE(ON_X86, BRANCH_MISSES),
	  "Retired branches that were mispredicted" },
	{ "LONGEST_LAT_CACHE.REFERENCE", INTEL(0x4f2e), "Requests to the last-level cache" },
	{ "LONGEST_LAT_CACHE.MISS", INTEL(0x412e), "Requests that missed the last-level cache" },
	{ "TOPDOWN.SLOTS", INTEL(SELECTOR_INTEL_FIXED(3)), "Issue slots, on the fixed counter" },
	{ "TOPDOWN.SLOTS_P", INTEL(SELECTOR_INTEL_SLOTS), "Issue slots, on a general counter" },

	{ "L1I_CACHE_REFILL", ARM(0x01), "Instruction cache misses" },
	{ "L1I_TLB_REFILL", ARM(0x02), "L1 instruction TLB misses" },
	{ "L1D_CACHE_REFILL", ARM(0x03), "L1 data cache misses" },
	{ "L1D_CACHE", ARM(0x04), "L1 data cache accesses" },
	{ "L1D_TLB_REFILL", ARM(0x05), "L1 data TLB misses" },
	{ "LD_RETIRED", ARM(0x06), "Retired loads" },
	{ "ST_RETIRED", ARM(0x07), "Retired stores" },
	{ "INST_RETIRED", HARDWARE(ON_ARM, INSTRUCTIONS), "Retired instructions" },
	{ "EXC_TAKEN", ARM(0x09), "Exceptions taken" },
	{ "EXC_RETURN", ARM(0x0a), "Returns from exceptions" },
	{ "CID_WRITE_RETIRED", ARM(0x0b), "Writes to the context ID register" },
	{ "PC_WRITE_RETIRED", ARM(0x0c), "Retired taken branches" },
	{ "BR_IMMED_RETIRED", ARM(0x0d), "Retired direct branches" },
	{ "BR_RETURN_RETIRED", ARM(0x0e), "Retired function returns" },
	{ "UNALIGNED_LDST_RETIRED", ARM(0x0f), "Retired unaligned loads and stores" },
	{ "BR_MIS_PRED", ARM(0x10), "Mispredicted branches, speculative ones too" },
	{ "CPU_CYCLES", HARDWARE(ON_ARM, CPU_CYCLES), "Core cycles" },
	{ "BR_PRED", ARM(0x12), "Predictable branches, speculative ones too" },
	{ "MEM_ACCESS", ARM(0x13), "Data memory accesses" },
	{ "L1I_CACHE", ARM(0x14), "Instruction cache accesses" },
	{ "L1D_CACHE_WB", ARM(0x15), "L1 data cache write-backs" },
	{ "L2D_CACHE", ARM(0x16), "L2 cache accesses" },
	{ "L2D_CACHE_REFILL", ARM(0x17), "L2 cache misses" },
	{ "L2D_CACHE_WB", ARM(0x18), "L2 cache write-backs" },
	{ "BUS_ACCESS", ARM(0x19), "Bus accesses" },
	{ "MEMORY_ERROR", ARM(0x1a), "Errors in the core's own memories" },
	{ "INST_SPEC", ARM(0x1b), "Instructions, speculative ones too" },
	{ "TTBR_WRITE_RETIRED", ARM(0x1c), "Writes to a translation table base register" },
	{ "BUS_CYCLES", ARM(0x1d), "Bus cycles" },
	{ "L1D_CACHE_ALLOCATE", ARM(0x1f), "L1 data lines allocated without a refill" },
	{ "L2D_CACHE_ALLOCATE", ARM(0x20), "L2 lines allocated without a refill" },
	{ "BR_RETIRED", ARM(0x21), "Retired branches" },
	{ "BR_MIS_PRED_RETIRED", ARM(0x22), "Retired branches that were mispredicted" },
	{ "STALL_FRONTEND", ARM(0x23), "Cycles in which the front end delivered nothing" },
	{ "STALL_BACKEND", ARM(0x24), "Cycles in which the back end accepted nothing" },
	{ "L1D_TLB", ARM(0x25), "L1 data TLB look-ups" },
	{ "L1I_TLB", ARM(0x26), "L1 instruction TLB look-ups" },
	{ "L2I_CACHE", ARM(0x27), "L2 instruction cache accesses" },
	{ "L2I_CACHE_REFILL", ARM(0x28), "L2 instruction cache misses" },
	{ "L3D_CACHE_ALLOCATE", ARM(0x29), "L3 lines allocated without a refill" },
	{ "L3D_CACHE_REFILL", ARM(0x2a), "L3 cache misses" },
	{ "L3D_CACHE", ARM(0x2b), "L3 cache accesses" },
	{ "L3D_CACHE_WB", ARM(0x2c), "L3 cache write-backs" },
	{ "L2D_TLB_REFILL", ARM(0x2d), "L2 TLB misses" },
	{ "L2I_TLB_REFILL", ARM(0x2e), "L2 instruction TLB misses" },
	{ "L2D_TLB", ARM(0x2f), "L2 TLB look-ups" },
	{ "L2I_TLB", ARM(0x30), "L2 instruction TLB look-ups" },
	{ "REMOTE_ACCESS", ARM(0x31), "Accesses to another socket" },
	{ "LL_CACHE", ARM(0x32), "Last-level cache accesses" },
	{ "LL_CACHE_MISS", ARM(0x33), "Last-level cache misses" },
	{ "DTLB_WALK", ARM(0x34), "Page-table walks for data" },
	{ "ITLB_WALK", ARM(0x35), "Page-table walks for instructions" },
	{ "LL_CACHE_RD", ARM(0x36), "Reads from the last-level cache" },
	{ "LL_CACHE_MISS_RD", ARM(0x37), "Reads that missed the last-level cache" },
	{ "REMOTE_ACCESS_RD", ARM(0x38), "Reads from another socket" },
	{ "L1D_CACHE_LMISS_RD", ARM(0x39), "Slow reads that missed the L1 data cache" },
	{ "OP_RETIRED", ARM(0x3a), "Retired micro-operations" },
	{ "OP_SPEC", ARM(0x3b), "Micro-operations, speculative ones too" },
	{ "STALL", ARM(0x3c), "Cycles in which nothing was issued" },
	{ "STALL_SLOT_BACKEND", ARM(0x3d), "Issue slots lost to the back end" },
	{ "STALL_SLOT_FRONTEND", ARM(0x3e), "Issue slots lost to the front end" },
	{ "STALL_SLOT", ARM(0x3f), "Issue slots lost" },
	{ "STALL_BACKEND_MEM", ARM(0x4005), "Cycles in which the back end waited for memory" },
	{ "L1I_CACHE_LMISS", ARM(0x4006), "Slow instruction cache misses" },
	{ "L2D_CACHE_LMISS_RD", ARM(0x4009), "Slow reads that missed the L2 cache" },
	{ "L2I_CACHE_LMISS", ARM(0x400a), "Slow L2 instruction cache misses" },
	{ "L3D_CACHE_LMISS_RD", ARM(0x400b), "Slow reads that missed the L3 cache" },
	{ "LDST_ALIGN_LAT", ARM(0x4020), "Loads and stores delayed by their alignment" },
	{ "LD_ALIGN_LAT", ARM(0x4021), "Loads delayed by their alignment" },
	{ "ST_ALIGN_LAT", ARM(0x4022), "Stores delayed by their alignment" },
	{},
};

static const struct builtin *table_find(const struct builtin *table, const char *name, u32 vendors)
{
	for (; table->name; table++)
		if ((table->vendors & vendors) && !g_ascii_strcasecmp(table->name, name))
			return table;
	return NULL;
}

const struct builtin *builtin_find(const char *name, u32 vendors)
{
	g_autofree char *dotted = g_strdelimit(g_strdup(name), ":", '.');

	return table_find(generic_builtins, dotted, vendors) ?:
		       table_find(architectural_builtins, dotted, vendors);
}

struct event builtin_event(const struct builtin *builtin)
{
	struct event event = { .perf_type = builtin->perf_type,
			       .in_user = true,
			       .in_kernel = true };

	g_strlcpy(event.name, builtin->name, sizeof(event.name));
	if (builtin->perf_type != PERF_TYPE_RAW) {
		event.perf_config = builtin->config;
		event.is_time = builtin->perf_type == PERF_TYPE_SOFTWARE &&
				builtin->config == PERF_COUNT_SW_CPU_CLOCK;
		return event;
	}
	event.vendor = builtin->vendors == ON_ARM ? PMU_VENDOR_ARM : PMU_VENDOR_INTEL;
	for (int kind = 0; kind < CORE_KIND_COUNT; kind++)
		event.bits[kind] =
			(struct event_bits){ .selector = builtin->config, .exists = true };
	return event;
}

struct event event_default(bool with_pmu)
{
	struct event event = builtin_event(builtin_find(with_pmu ? "cycles" : "cpu-clock", ON_ANY));

	event.is_default = true;
	event.precision = with_pmu ? PRECISION_PREFERRED : PRECISION_ANY;
	return event;
}
