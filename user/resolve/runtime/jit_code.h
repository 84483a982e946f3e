/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the bytes that a capture has of generated code, and the unwind rules that they give. */
#pragma once

#include "capture/facts.h"
#include "capture/timeline/timeline.h"
#include "unwind/pc_lookup.h"

/* Of one capture, whose facts must outlive it. */
struct jit_code;

struct jit_code *jit_code_new(const struct capture_facts *facts);
void jit_code_free(struct jit_code *code);

struct code_copy {
	size_t size;
	u64 oldest_ns; /* when its parts were read */
	u64 newest_ns;
};

/* Copies the code from @addr on, as it most likely was at @time_ns. None is from before @since_ns.
 */
struct code_copy jit_code_read(const struct jit_code *code, const struct process *process, u64 addr,
			       u64 time_ns, u64 since_ns, u8 *to, size_t size);
/* NULL unless the instructions at @pc tell how to leave them. Lives as long as @code. */
const struct frame_rule *jit_code_rule(struct jit_code *code, const struct process *process,
				       const struct isa *isa, u64 pc, enum pc_kind kind,
				       u64 time_ns);
