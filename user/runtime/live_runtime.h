/* SPDX-License-Identifier: GPL-2.0-only */
/* What a runtime does for the collector, to find its language's frames in a running process. */
#pragma once

#include "capture/types/elf_headers.h"
#include "capture/types/record.h"
#include "runtime/process_memory.h"
#include "unwind/pc_lookup.h"

struct walk_program;

/* What the collector does for a runtime, in one process. It outlives the runtime's state. */
struct runtime_host {
	u32 pid;
	u64 bias; /* from an ELF address in the runtime's binary to its run-time address */
	struct process_memory *memory;
	_Atomic u64
		*code_size; /* of the copies of all processes' code, to be added to; may be NULL */
	bool unwinds;	 /* the recording has -g; otherwise only tend() and sampled() are called */
	bool has_module; /* its source can walk the heap at the moment of a sample */

	/* Both copy what they are given, set its id and runtime, and give equal ones one id. */
	u32 (*frame_id)(const struct runtime_host *host, struct record_runtime_frame frame);
	u32 (*gap_id)(const struct runtime_host *host, struct record_runtime_gap gap);
	/*
	 * Names generated code: give its address, size, name, tier and lines. The name holds from
	 * @time_ns on, or from up to @uncertainty_ns earlier; the first name of an address also
	 * holds for all earlier times.
	 */
	void (*name_code)(const struct runtime_host *host, struct record_jit_symbol symbol);
	/* Has the module run @program in each later sample of the process. False, with
	 * errno set. */
	bool (*describe)(const struct runtime_host *host, const struct walk_program *program);
	/* Whether the process has named any code in a log, as CPython does with -X perf. */
	bool (*has_log)(const struct runtime_host *host);
};

/* A sample whose native frames have been found, as far as they go. */
struct runtime_stack {
	const struct sample *sample;
	/* Its addrs have the chain from index 1 on. The leaf is at @user_pc. */
	struct backtrace *backtrace;
	u64 user_pc;
	enum stack_end end; /* may be changed, to one that stack_end_to_stored() knows */
};

/*
 * All but the first four may be NULL. Calls for one process never overlap, though they come from
 * several threads, and workers wait for them: each must do bounded work. A sample may be walked
 * several times, and samples come in no strict order, up to a second late.
 */
struct live_runtime_ops {
	/*
	 * Once for each distinct file that a process maps as code, so it must be quick to say no.
	 * The file is anyone's. Returns what its processes share, or NULL if it is not this
	 * runtime.
	 */
	void *(*image_new)(const char *path, struct elf_input file,
			   const struct elf_headers *headers);
	void (*image_free)(void *image);

	/*
	 * A process has mapped that file, or was forked from one that had, or had it when the
	 * recording began. It may not have relocated it yet, let alone have started the runtime.
	 */
	void *(*attach)(const void *image, const struct runtime_host *host);
	void (*detach)(void *state);

	/* On the recording's thread, while the process lives. Returns when it is next due, or 0. */
	u64 (*tend)(void *state, u64 now_ns);
	/* The page of generated code at @addr has had samples, mostly within the last 10 ms. */
	void (*sampled)(void *state, u64 addr, u64 size);

	/*
	 * Before each walk of a sample. Those of one ring come here first in their order, but for
	 * the rare one that is dropped, as when the disk is too slow.
	 */
	void (*absorb)(void *state, const struct sample *sample);
	/* During a walk. With STACK_END_ABSENT_PAGE, the snapshot's last miss tells the
	 * true end. */
	enum generated_step (*leave_generated)(void *state, const struct sample *sample,
					       struct generated_frame *generated);
	/* After a walk that may be the sample's last: may put frames and gaps anywhere behind the
	 * leaf. */
	void (*complete)(void *state, struct runtime_stack *stack);

	bool wants_sps;	   /* complete() reads the stack pointers of a sample with a heap walk */
	bool reads_memory; /* for samples, so their rings must be drained while the process lives */
};
