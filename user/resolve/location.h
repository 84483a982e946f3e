/* SPDX-License-Identifier: GPL-2.0-only */
/* What the resolver says of a code address: its module, function and source lines, or why not. */
#pragma once

#include "capture/types/file_id.h"
#include "resolve/functions.h"
#include "runtime/spin.h"

enum location_kind {
	LOCATION_BINARY, /* in a mapped file or the vDSO */
	LOCATION_KERNEL,
	LOCATION_JIT,	  /* in anonymous memory, with or without a name */
	LOCATION_RUNTIME, /* in a program that an interpreter runs; it has no address */
	LOCATION_GUEST,	  /* in a KVM guest or the hypervisor */
	LOCATION_UNKNOWN, /* in no known mapping */
};

/* Why a location has no function name of its own. */
enum unnamed_cause {
	UNNAMED_NOT, /* it has one */
	UNNAMED_NO_SYMBOL,
	UNNAMED_NO_BINARY,
	UNNAMED_NO_KERNEL_SYMBOL,
	UNNAMED_NO_JIT_SYMBOL,
	UNNAMED_UNLISTED_JIT,	   /* its process has given names to other code */
	UNNAMED_DROPPED_JIT,	   /* a wrapping capture had no room for all names */
	UNNAMED_MAYBE_DROPPED_JIT, /* the same, but its process may never have given any */
	UNNAMED_NO_MAPPING,
	UNNAMED_GAP, /* this and the next three follow enum gap_cause */
	UNNAMED_DAMAGED,
	UNNAMED_UNWRITTEN,
	UNNAMED_OVERWRITTEN,
	UNNAMED_GUEST,
	UNNAMED_COUNT,
};

struct unnamed_text {
	const char *key;    /* for scripts: "no_symbol" */
	const char *cause;  /* completes "N samples have no name because ..." */
	const char *remedy; /* an instruction that helps in every such case, or NULL */
};

const struct unnamed_text *unnamed_text(enum unnamed_cause cause);

/* Why frames of a language are missing. Its strings live as long as the resolver. */
struct language_gap {
	const char *language;
	const char *key;
	const char *cause;
	const char *remedy; /* or NULL */
};

enum location_detail {
	DETAIL_FUNCTION, /* symbol tables only, unless a function has a twin there */
	DETAIL_SOURCE,	 /* lines and inlined calls too, which opens debug information */
};

struct location_frame {
	const char *function;
	const char *file; /* NULL if unknown */
	u32 line;	  /* 0 if unknown */
	const struct function_identity
		*identity; /* NULL if unnamed, and outside binaries unless a twin */
};

/* One compiled version of a function of a runtime. */
struct generated_code {
	u32 number; /* from 1, in the order in which they were met */
	u16 elf_machine;
	u64 addr;
	u64 size;
	struct blob bytes; /* empty if the capture lacks them */
	struct blob lines; /* as in capture/types/jit_lines.h */
	/* Unless 0, when @bytes were read: before its name, and before all its samples so far. */
	u64 doubt_ns;
};

static inline bool generated_code_has_bytes(const struct generated_code *code)
{
	return code->bytes.size && !code->doubt_ns;
}

/*
 * For a caller, the address lies inside the call instruction. Strings may hold any bytes, and are
 * interned: within one resolver, equal strings are equal pointers.
 */
struct location {
	u8 kind;    /* enum location_kind */
	u8 unnamed; /* enum unnamed_cause */
	u8 runtime; /* enum runtime_id, of generated or interpreted code */
	struct spin_mark spin;
	/* Never NULL. Without a name: "libfoo.so+0x1a2b", or only the module: "[unknown]". */
	const char *function;
	const struct function_identity
		*twin;	    /* which function of that name; NULL if there is only one */
	const char *module; /* "libc.so.6", "[vdso]", "[kernel]", "[ext4]", "[jit]", "[unknown]" */
	const char *path;   /* of the binary as first mapped; otherwise the module again */
	const struct file_id *file_id; /* NULL unless in a binary */
	/*
	 * In a binary the ELF address, or the file offset if it was not found. Elsewhere the
	 * run-time address: one of a JIT function's addresses, and 0 where not even a module is
	 * known.
	 */
	u64 addr;
	u64 symbol_addr;  /* in the kernel: where its function starts */
	const char *tier; /* how a runtime ran the code: "interpreted", "C2"; or NULL */
	const struct generated_code *code; /* NULL unless more than its name is known */
	u32 claimant; /* outside binaries: another user who has chosen the names of its files, or 0
		       */

	/*
	 * From DETAIL_SOURCE on, at least one: the innermost inlined call first, and last @function
	 * itself. Each has the line that it had reached.
	 */
	const struct location_frame *frames;
	u32 frame_count;
};
