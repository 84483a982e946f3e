/* SPDX-License-Identifier: GPL-2.0-only */
/* A running program that has a runtime or generated code, and the calls into its runtimes. */
#pragma once

#include <pthread.h>

#include "base/account.h"
#include "base/table.h"
#include "record/runtimes/proc_memory.h"
#include "record/runtimes/code_keeper.h"
#include "record/runtimes/runtime_images.h"
#include "runtime/live_runtime.h"

/* What the processes of one recording share. It outlives them. */
struct process_services {
	struct runtime_facts *facts;
	enum call_graph call_graph;
	_Atomic u64 code_size; /* of their copies of generated code */
	/* NULL unless the source can walk the heap. */
	bool (*describe)(void *context, u32 pid, const struct walk_program *program);
	void *context;
};

struct attached_runtime {
	struct runtime_host host;
	struct live_process *process;
	const struct runtime_image *_Atomic image; /* set once, after @host */
	void *state;
	bool has_tried;
	u64 due_ns; /* of its next tend(), or 0 */
};

/* From one fork or exec to the next. It is counted: see live_process_hold(). */
struct live_process {
	u32 pid;
	u64 since_ns; /* a time at which it ran, and before which it has no sample that counts */
	struct process_services *services;
	_Atomic bool has_generated_code;
	_Atomic bool has_log;
	_Atomic u64 due_ns; /* of the next live_process_tend() */

	/* The process_set's. */
	_Atomic u64 until_ns;	      /* UINT64_MAX while it runs */
	struct live_process *earlier; /* with the same PID */
	GArray *generated; /* of struct addr_range: where it has had such code, ascending; or NULL
			    */

	pthread_mutex_t lock; /* for the rest */
	struct proc_memory memory;
	struct attached_runtime runtimes[RUNTIME_COUNT];
	struct code_pages code_pages;
	struct code_keeper keeper;
	u32 claimant; /* of the names of its source files; set before any runtime is attached */
	struct table sampled_pages; /* when the runtimes were last told of each */
};

static inline u32 process_claimant(uid_t uid)
{
	return uid_is_stranger(uid) ? uid : 0;
}

struct live_process *live_process_new(u32 pid, u64 since_ns, struct process_services *services);
struct live_process *live_process_hold(struct live_process *process);
void live_process_release(struct live_process *process);

/* Calls of these four must not overlap. The first image of each runtime stays. */
void live_process_add_runtime(struct live_process *process, const struct runtime_image *image,
			      u64 bias);
void live_process_inherit(struct live_process *process, const struct live_process *parent);
void live_process_add_generated(struct live_process *process, u64 addr, u64 end_addr);
/* The range of generated code that holds @addr, or an empty one. */
struct addr_range live_process_find_generated(const struct live_process *process, u64 addr);

bool live_process_has_runtime(const struct live_process *process);
/* Whether its samples need its memory, which is gone once it has ended. */
bool live_process_needs_haste(const struct live_process *process);

/* Returns when it is next due, or UINT64_MAX. */
u64 live_process_tend(struct live_process *process, u64 now_ns);
/* The page at @addr, in the range @generated, has had @count more samples. */
void live_process_note_page(struct live_process *process, u64 addr, u32 count,
			    struct addr_range generated, u64 now_ns);
/* Its log has named some code. */
void live_process_note_logged(struct live_process *process, const struct record_jit_symbol *symbol);

/* The rest is called between these two, and passes each call to every runtime that has it. */
void live_process_lock(struct live_process *process);
void live_process_unlock(struct live_process *process);

void live_process_absorb(struct live_process *process, const struct sample *sample);
enum generated_step live_process_leave(struct live_process *process, const struct sample *sample,
				       struct generated_frame *generated);
void live_process_complete(struct live_process *process, struct runtime_stack *stack);
