/* SPDX-License-Identifier: GPL-2.0-only */
/* Every kind of record that a capture holds, as structures and in its stored form. */
#pragma once

#include <elf.h>

#include "capture/types/file_id.h"
#include "capture/types/sched_interval.h"

/*
 * Every number here is stored in captures. To extend the format, add a type or a last field, here
 * and in record_layouts[]: older readers skip it, and newer ones read it as zero or "" where it is
 * missing. A string may be NULL when written and never is when read.
 */
enum record_type {
	/* Facts hold for the whole capture, and may be written at any time. */
	RECORD_MACHINE = 1,
	RECORD_SETUP = 2,
	RECORD_EVENT = 3,
	RECORD_IMAGE = 4,
	RECORD_KERNEL_SYMBOL = 5,
	RECORD_JIT_SYMBOL = 6,
	RECORD_TOTALS = 7,
	RECORD_NOTE = 8,
	RECORD_END = 9,
	RECORD_ANALYSIS = 10,
	RECORD_METRIC = 11,
	RECORD_CALLS = 12,
	RECORD_SWITCHES = 15,
	RECORD_STEAL = 20,
	RECORD_ADVICE = 21,
	RECORD_USAGE = 25,
	RECORD_RUNTIME_FRAME = 26,
	RECORD_RUNTIME_GAP = 27,
	RECORD_JIT_CODE = 28,
	RECORD_WRAPPING = 29, /* the writer's own */

	/* The timeline is written in the order of time. */
	RECORD_PROCESS = 32, /* exists already; its names and mappings follow */
	RECORD_FORK = 33,
	RECORD_EXEC = 34,
	RECORD_NAME = 35, /* also says that the thread exists */
	RECORD_EXIT = 36,
	RECORD_MAPPING = 37,
	RECORD_GAP = 38,
	RECORD_PAUSE = 39,
	RECORD_SPAN_BEGIN = 40,
	RECORD_SPAN_END = 41,
	RECORD_MARK = 42,
	RECORD_RUN = 43,
	RECORD_CHECKPOINT = 44, /* the writer's own */

	/* Sample streams are in no strict order. */
	RECORD_SAMPLE = 64,
	RECORD_LOSS = 65,
	RECORD_THROTTLE = 66,
	RECORD_SCHED_INTERVAL = 70,
	RECORD_SWITCH_LOSS = 71, /* for that span, what threads did is unknown */
};

/* Of the machine that blip runs on. */
#ifdef __x86_64__
#define ELF_MACHINE EM_X86_64
#else
#define ELF_MACHINE EM_AARCH64
#endif

struct record_machine {
	u32 elf_machine; /* EM_X86_64, EM_AARCH64 */
	u32 cpu_count;
	const char *host_name;
	const char *kernel_release;
	const char *cpu_model;
	const char *blip_version;
};

enum call_graph {
	CALL_GRAPH_NONE,
	CALL_GRAPH_RAW,
	CALL_GRAPH_FP,
	CALL_GRAPH_UNWIND,
};

/* Whether the source must copy the stack's bytes, be it to store or to unwind them. */
static inline bool call_graph_takes_snapshots(enum call_graph call_graph)
{
	return call_graph == CALL_GRAPH_RAW || call_graph == CALL_GRAPH_UNWIND;
}

/* What the source could not see. */
enum blind_spot {
	BLIND_MASKED_INTERRUPTS = 1 << 0,
	BLIND_KERNEL = 1 << 1,	     /* no permission to sample the kernel */
	BLIND_KERNEL_NAMES = 1 << 2, /* /proc/kallsyms hid its addresses */
	BLIND_GUESTS = 1 << 3,	     /* KVM gave them the counters */
};

/* The source of a capture that was made from a perf.data. */
#define SOURCE_PERF_DATA "perf"
/* The target of such a capture, where no command is known. */
#define TARGET_OF_PERF "what perf recorded"

struct record_setup {
	u64 start_ns;	   /* when sampling began */
	u64 start_unix_ns; /* the same moment on CLOCK_REALTIME */
	const char *source;
	const char *command_line; /* of blip itself, quoted as for a shell */
	const char *target;	  /* in words: the command, the PIDs or the whole system */
	u32 call_graph;		  /* enum call_graph */
	u32 stack_size;		  /* 0 for the whole stack */
	u32 blind_spots;	  /* enum blind_spot */
	u32 owner_uid;		  /* who recorded: like root's, their files have no claimant */
	u64 inode_hash;		  /* of the file that it was recorded into, or 0 */
};

enum event_flag {
	EVENT_IS_TIME = 1 << 0, /* weights are nanoseconds */
	EVENT_IN_USER = 1 << 1,
	EVENT_IN_KERNEL = 1 << 2,
	EVENT_IS_PRECISE = 1 << 3,
	EVENT_TELLS_TIME = 1 << 4,	  /* cycles whose totals have the CPU time that they took */
	EVENT_IS_ON_WHOLE_CPUS = 1 << 5,  /* without the module: counted by CPU, not by task */
	EVENT_TOTAL_IS_INFERRED = 1 << 6, /* from its samples */
};

struct record_event {
	u32 index; /* as in struct sample */
	const char *name;
	u64 config;
	u64 period; /* 0 if it adapts to @frequency_hz */
	u64 frequency_hz;
	u32 flags; /* enum event_flag */
};

/* A binary that is no file: the vDSO. */
struct record_image {
	struct file_id id;
	struct blob contents;
};

/* A function; or with the name "" a whole module, whose functions may have no names. */
struct record_kernel_symbol {
	u64 addr;
	u64 size;
	const char *name;
	const char *module; /* "" for the kernel proper */
	u32 twin;	    /* 0, or from 2 on which of the module's functions of that name it is */
};

enum runtime_id {
	RUNTIME_NONE,
	RUNTIME_GO,
	RUNTIME_CPYTHON,
	RUNTIME_HOTSPOT,
	RUNTIME_V8,
	RUNTIME_OPENMP,
	RUNTIME_COUNT,
};

/* A place in a program of an interpreted language. Chains refer to it by its id. */
struct record_runtime_frame {
	u32 id;	     /* from 1; gaps take theirs from the same series */
	u32 runtime; /* enum runtime_id */
	const char *function;
	const char *file; /* "" if unknown */
	u32 line;	  /* 0 if unknown */
	const char *tier; /* "interpreted", or "" */
	u32 claimant;	  /* as of a JIT symbol */
};

/* Why some frames of a language are missing from the chains that refer to it. */
struct record_runtime_gap {
	u32 id;
	u32 runtime;
	const char *key;    /* for scripts: "unknown_version" */
	const char *cause;  /* completes "N stacks lack them because ..." */
	const char *remedy; /* an instruction, or "" if none helps */
};

/* Bytes of generated code, as they were when they were read. */
struct record_jit_code {
	u32 pid;
	u64 start_ns; /* with @pid and @exec_count, the identity of its process */
	u32 exec_count;
	u64 time_ns;
	u64 addr;
	struct blob bytes;
};

struct record_jit_symbol {
	u32 pid;
	u64 time_ns; /* when the name began to hold, as well as the JIT lets that be known */
	u64 addr;
	u64 size;
	const char *name;
	u32 flags;	    /* enum jit_flag */
	u64 uncertainty_ns; /* it may have begun up to this much earlier */
	u64 start_ns;	    /* with @pid and @exec_count, the identity of its process */
	u32 exec_count;
	u32 runtime;	   /* enum runtime_id, if its runtime was read; 0 for a name from a log */
	const char *tier;  /* of the compiler, or "" */
	struct blob lines; /* as in capture/types/jit_lines.h; may be empty */
	u32 claimant;	   /* the process's UID if it is another user's, who has chosen the files */
};

enum jit_flag {
	JIT_TIME_IS_EXACT = 1 << 0, /* from a jitdump; otherwise when the name was first read */
};

/* Running totals of one event on one CPU; the last such record holds. */
struct record_totals {
	u32 event;
	u32 cpu;
	u64 fired; /* = stored + lost + filtered */
	u64 stored;
	u64 lost;
	u64 filtered;
	u64 idle;  /* the filtered samples that fell in the idle task */
	u64 count; /* the event's exact total; 0 if unknown */
	u64 enabled_ns;
	u64 running_ns; /* less than enabled when multiplexed */
};

/* A warning from the recording that its readers should see too. */
struct record_note {
	const char *text;
};

/* What a hypervisor took from the sampled CPUs during the recording. */
struct record_steal {
	u64 stolen_ns;
	u64 all_ns;	   /* includes the stolen time; idle time only if all tasks were sampled */
	u32 is_unreported; /* there is a hypervisor, but it never reports stolen time */
};

/* What the kernel counted during the recording. */
struct record_usage {
	/* Of all runs of a command and the children that they reaped; 0 for other targets. */
	u64 cpu_ns;
	u64 waits;	 /* switches that a thread asked for */
	u64 preemptions; /* the other switches */
	u64 faults;
	/* Of the machine. */
	u64 interrupt_hz; /* on the average CPU */
	u32 is_virtual;
};

/* What a wrapping capture has given up for lack of room, from the oldest on. */
struct record_wrapping {
	u32 has_dropped_names; /* of runtimes */
	u32 has_dropped_code;
};

/* What would have helped where the capture was made. The last record of each topic holds. */
struct record_advice {
	u32 topic;	  /* enum advice_topic */
	const char *text; /* an instruction, or "" if there is none that helps */
};

struct record_analysis {
	const char *name; /* "" without --analysis */
	const char *view; /* that "blip report" shows unless told otherwise; "" for the usual one */
};

/* A reader ignores further metrics. */
#define CAPTURE_MAX_METRICS 32

enum metric_flag {
	METRIC_IS_PERCENT = 1 << 0,
};

struct record_metric {
	const char *name;
	const char *formula;  /* as in preset/formula.h; its names are those of events */
	u32 flags;	      /* enum metric_flag */
	const char *obstacle; /* why the recording could not measure it, or "" */
};

#define CAPTURE_MAX_COUNTED 256

enum calls_flag {
	CALLS_ARE_SHORT = 1 << 0, /* some calls could not be counted */
};

/* The running count of one function's calls; the last such record holds. */
struct record_calls {
	u32 index; /* below CAPTURE_MAX_COUNTED */
	const char *function;
	const char *path; /* of its binary */
	u64 calls;
	u64 cost_ns; /* about what counting adds to one call */
	u32 flags;   /* enum calls_flag */
};

enum end_reason {
	END_NONE, /* the capture was never closed */
	END_TARGET_EXITED,
	END_INTERRUPTED,
	END_DURATION,
	END_DATA_LIMIT,
	END_DISK_SPACE,
	END_CONTROL,
	END_FAILURE,
	END_UNSTATED, /* read from a perf.data */
};

struct record_end {
	u64 time_ns;
	u32 reason; /* enum end_reason */
};

/* For PROCESS, FORK, EXEC, NAME, EXIT, SPAN_BEGIN, SPAN_END and MARK. */
struct record_task {
	u64 time_ns;
	u32 pid;
	u32 tid; /* in a span, 0 makes it a frame of the process and not a task of a thread */
	const char *name;
	u32 parent_pid; /* FORK: equal to @pid for a new thread */
	u32 parent_tid;
	u64 start_ns;	/* PROCESS: when it was created, to within a clock tick */
	u32 exec_count; /* PROCESS */
};

/* Executable memory. It replaces whatever it overlaps. */
struct record_mapping {
	u64 time_ns;
	u32 pid;
	u64 addr;
	u64 size;
	u64 file_offset;
	const char *path; /* as the process saw it; "[vdso]" and the like; "" if anonymous */
	struct file_id id;
};

/*
 * Timeline records were lost from @time_ns on. Write none from the gap itself, and restate the
 * processes after it: until then no address of theirs gets a name.
 */
struct record_gap {
	u64 time_ns;
	u64 until_ns;
};

/*
 * A process is paused if the later of its own and the recording's last such record says so. A child
 * inherits its parent's last record if that is a resume.
 */
struct record_pause {
	u64 time_ns;
	u32 pid; /* 0 for the whole recording */
	u32 paused;
};

/* --repeat starts a run. */
struct record_run {
	u64 time_ns;
	u64 number; /* from 1 */
};

struct record_checkpoint {
	u64 time_ns;
	u64 count; /* of the records that follow, and restate every live process */
};

enum loss_cause {
	LOSS_RING_FULL,	      /* LOSS: the collector did not keep up */
	LOSS_DISK_SLOW,	      /* LOSS: the write queue was full */
	LOSS_KERNEL_THROTTLE, /* THROTTLE: the kernel left out periods; their time is missing */
	LOSS_BACKED_OFF, /* THROTTLE: the module lengthened the period; weights make up for it */
	LOSS_HARDWARE,	 /* LOSS: the precise hardware dropped or mixed up its records */
};

/* For LOSS and THROTTLE: about @count samples that are missing from a span of time. */
struct record_loss {
	u64 time_ns;
	u64 until_ns;
	u32 cpu;
	u64 count;
	u32 cause; /* enum loss_cause */
};

struct record {
	enum record_type type;
	union {
		struct record_machine machine;
		struct record_setup setup;
		struct record_event event;
		struct record_image image;
		struct record_kernel_symbol kernel_symbol;
		struct record_jit_symbol jit_symbol;
		struct record_jit_code jit_code;
		struct record_runtime_frame runtime_frame;
		struct record_runtime_gap runtime_gap;
		struct record_totals totals;
		struct record_note note;
		struct record_end end;
		struct record_switches switches;
		struct record_analysis analysis;
		struct record_metric metric;
		struct record_calls calls;
		struct record_steal steal;
		struct record_advice advice;
		struct record_usage usage;
		struct record_wrapping wrapping;

		u64 time_ns; /* of any record but a fact */
		struct record_task task;
		struct record_mapping mapping;
		struct record_gap gap;
		struct record_pause pause;
		struct record_run run;
		struct record_checkpoint checkpoint;
		struct sample sample;
		struct record_loss loss;
		struct record_sched_interval interval;
	};
};

static inline bool record_is_fact(const struct record *record)
{
	return record->type < RECORD_PROCESS;
}

typedef void record_emitter(void *context, const struct record *record);

struct buffer;
struct cursor;

/* None of these is for a sample, whose stored form is in codec/columns.h. */
void record_encode(const struct record *record, struct buffer *out);
/* Steps over one stored record and returns its fields. */
struct cursor record_fields_take(struct cursor *records, u64 *type);
/* False for a type that this version does not know. Strings and blobs point into @fields. */
bool record_decode(u64 type, struct cursor *fields, struct record *record);
/* Moves the strings and blobs of @record into @storage. */
void record_keep(struct record *record, GStringChunk *storage);
/* A copy that owns its strings and blobs; g_free() frees all of it. */
struct record *record_copy(const struct record *record);
