/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The interface of /dev/blip, and its specification.
 *
 * Opening the device takes CAP_PERFMON or CAP_SYS_ADMIN. One open file is one recording:
 *
 *	INFO			check .abi_version before anything else
 *	CONFIGURE		take and check the hardware, and allocate a ring for each CPU
 *	RING			get each ring's descriptor, to map and to poll
 *	ADD_TARGET		with BLIP_SCOPE_PROCESSES; at any time, any number of times
 *	SET_WALK		with blip_config.stack_size; likewise
 *	RESUME, PAUSE		a recording starts paused; both have taken effect on return
 *	TOTALS			at any time
 *
 * To finish: PAUSE, drain the rings, TOTALS. Closing the device stops the counters and restores
 * the hardware. A ring stays readable for as long as its descriptor or its mapping exists.
 *
 * Growth. Every argument starts with its own size. The module takes missing fields for zero,
 * and refuses nonzero bytes (E2BIG) and flags (EINVAL) that it does not know. A reader skips
 * record types that it does not know, and whatever a record holds past the fields that it knows.
 * BLIP_ABI_VERSION changes only for what these rules cannot carry.
 *
 * Times are CLOCK_MONOTONIC nanoseconds. Pointers are stored in __u64 fields.
 */
#ifndef BLIP_ABI_H
#define BLIP_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define BLIP_DEVICE "/dev/blip"
#define BLIP_ABI_VERSION 1

#define BLIP_MAX_EVENTS 32
#define BLIP_MAX_PERIOD (1ULL << 47)
#define BLIP_MAX_FREQUENCY 1000000
#define BLIP_MIN_RING_SIZE (1U << 16)
#define BLIP_MAX_RING_SIZE (1U << 30)
#define BLIP_MAX_KERNEL_CHAIN 128

/* The numbers leave the argument's size out, so that it can grow. */
#define BLIP_IOC_INFO _IO('b', 0xe0)	   /* struct blip_info; the same in every version */
#define BLIP_IOC_CONFIGURE _IO('b', 0xe1)  /* struct blip_config; again only after a failure */
#define BLIP_IOC_RING _IO('b', 0xe2)	   /* a CPU's number; returns a new descriptor */
#define BLIP_IOC_ADD_TARGET _IO('b', 0xe3) /* struct blip_target */
#define BLIP_IOC_RESUME _IO('b', 0xe4)
#define BLIP_IOC_PAUSE _IO('b', 0xe5)
#define BLIP_IOC_TOTALS _IO('b', 0xe6)	 /* struct blip_totals */
#define BLIP_IOC_SET_WALK _IO('b', 0xe7) /* struct blip_walk; an older module says ENOTTY */

/* With the CPU's number for RING: its ring of context switches. */
#define BLIP_RING_SWITCHES (1U << 30)

enum blip_source_id {
	BLIP_SOURCE_PMU,    /* counters programmed directly; one recording at a time */
	BLIP_SOURCE_SHARED, /* the kernel's perf counters, with the module's handler */
	BLIP_SOURCE_TIMER,  /* an hrtimer; its only event is PERF_COUNT_SW_CPU_CLOCK */
};

struct blip_info {
	__u32 size;
	__u32 abi_version;
	__u32 sources;		 /* bit N: enum blip_source_id N is built in */
	__u32 max_stack_size;	 /* of one snapshot */
	__u64 ring_memory_limit; /* for the rings of all recordings together */
	__u64 ring_memory_used;
	__u32 max_cpu_percent;	 /* past this share of a CPU, periods are lengthened */
	__u32 imprecise_sources; /* bit N: source N would refuse every precise event here */
};

#define BLIP_EVENT_USER (1U << 0)
#define BLIP_EVENT_KERNEL (1U << 1)
#define BLIP_EVENT_PRECISE (1U << 2)
/*
 * Vary the period by up to a quarter, so as not to lock on to a periodic program. A clock also
 * takes a random phase whenever a timer with slack expires, as its own interrupt can wake such a
 * sleeper.
 */
#define BLIP_EVENT_DITHER (1U << 3)
/* It counts the core's cycles: the module measures its rate, and idling does not speed it up. */
#define BLIP_EVENT_CYCLES (1U << 4)
/* shared: it stands still while a KVM guest runs, which may then be given the PMU. */
#define BLIP_EVENT_NO_GUEST (1U << 5)

/* The bit in blip_event.counters for Intel's fixed counter N. Arm's cycle counter is N = 0. */
#define BLIP_FIXED_COUNTER(n) (32 + (n))

/*
 * For the timer and shared sources, @type, @config and @config1 are those of perf_event_attr.
 *
 * For pmu, @type is PERF_TYPE_RAW, @config1 is 0, and @config is Arm's event number, or the
 * event, unit mask, edge, any-thread, invert and count-mask fields of an x86 select register, in
 * place. Event 0 with unit mask N stands for Intel's fixed counter N - 1.
 */
struct blip_event {
	__u32 size;
	__u32 flags; /* BLIP_EVENT_* */
	__u32 type;
	__u32 frequency; /* samples a second to adapt the period to, or 0 to keep it */
	__u64 period;	 /* with @frequency only the first guess, and 0 leaves that to the module */
	__u64 config;
	__u64 config1;
	__u64 counters; /* pmu: a bit for each counter that may be used, if it exists */
};

/* Each CPU has its own list, as the cores of a hybrid processor encode an event differently. */
struct blip_cpu {
	__u32 size;
	__u32 cpu;    /* if it is offline, it joins when it comes online */
	__u64 events; /* struct blip_event[event_count]; the first one's size is the stride */
};

/* Outside the scope the counters stand still, and keep what remains of their periods. */
enum blip_scope {
	BLIP_SCOPE_ALL,
	BLIP_SCOPE_PROCESSES, /* those given to ADD_TARGET, with all their threads */
	BLIP_SCOPE_CGROUP,    /* the tasks in @cgroup_fd (version 2) and below */
};

#define BLIP_CONFIG_CHILDREN (1U << 0)	      /* a target's new children become targets */
#define BLIP_CONFIG_IDLE (1U << 1)	      /* store samples in the idle loop too */
#define BLIP_CONFIG_KERNEL_CHAIN (1U << 2)    /* return addresses in the kernel */
#define BLIP_CONFIG_USER_CHAIN (1U << 3)      /* user registers and a frame-pointer walk */
#define BLIP_CONFIG_SWITCH_CHAIN (1U << 7)    /* where in the kernel a target leaves its CPU */
#define BLIP_CONFIG_MARK_MAIN_STACK (1U << 8) /* set BLIP_SAMPLE_MAIN_STACK */
#define BLIP_CONFIG_SHOW_SKID (1U << 9)	      /* of exact samples: see struct blip_stack */

enum blip_refusal_reason {
	BLIP_REFUSED_NOT,	    /* see errno */
	BLIP_REFUSED_NO_PMU,	    /* the processor or hypervisor offers none */
	BLIP_REFUSED_UNKNOWN_PMU,   /* there is one, but the kernel's driver must program it */
	BLIP_REFUSED_KERNEL_OWNS,   /* arm64: the kernel's driver has had it since boot */
	BLIP_REFUSED_PERF_OWNS,	    /* x86: perf or the NMI watchdog is using it */
	BLIP_REFUSED_FIRMWARE_OWNS, /* a counter was running that the kernel knows nothing of */
	BLIP_REFUSED_BLIP_OWNS,	    /* another recording has it */
	BLIP_REFUSED_NOT_COUNTING,  /* the check's counter stood still */
	BLIP_REFUSED_NO_INTERRUPT,  /* none is described, or the check's never arrived */
	BLIP_REFUSED_EVENT,	    /* this source or CPU has no such event */
	BLIP_REFUSED_NO_COUNTER,    /* none of the event's counters exists */
	BLIP_REFUSED_PRECISE,	    /* this source cannot make the event precise */
	BLIP_REFUSED_PERIOD,	    /* a fixed period is out of range; @limit is the nearest */
	BLIP_REFUSED_LOCKDOWN,	    /* kernel lockdown forbids BLIP_EVENT_KERNEL */
	BLIP_REFUSED_RING_MEMORY,   /* the rings would pass @limit */
	BLIP_REFUSED_KVM_OWNS,	    /* a KVM guest gets the whole PMU whenever it runs */
};

struct blip_refusal {
	__u32 reason; /* enum blip_refusal_reason */
	__s32 cpu;    /* or -1 */
	__s32 event;  /* or -1 */
	__u32 reserved;
	__u64 limit;
};

struct blip_config {
	__u32 size;
	__u32 abi_version; /* BLIP_ABI_VERSION, or the call fails with EPROTO */
	__u32 source;	   /* enum blip_source_id */
	__u32 flags;	   /* BLIP_CONFIG_* */
	__u32 scope;	   /* enum blip_scope */
	__s32 cgroup_fd;
	__u32 event_count;
	__u32 cpu_count;
	__u64 cpus;	    /* struct blip_cpu[cpu_count]; the first one's size is the stride */
	__u32 ring_size;    /* a power of two */
	__u32 watermark;    /* a ring is readable for poll() from this many bytes on; 0: half */
	__u32 stack_size;   /* nonzero: user registers, and up to this many bytes of user stack */
	__u32 interrupt_ns; /* out: what an empty interrupt was measured to cost */
	struct blip_refusal refusal; /* out, when the call fails */
	/* Nonzero: every present CPU, even if offline or not sampled, gets a ring of switches. */
	__u32 switch_ring_size;
	__u32 reserved;
	__u64 overflow_ns; /* out: what an overflow's NMI was measured to cost in all, or 0 */
	__u64 batching;	   /* out: nonzero if the precise events need no interrupt for a sample */
};

#define BLIP_TARGET_AT_EXEC (1U << 0) /* not before its next successful exec */

struct blip_target {
	__u32 size;
	__u32 flags; /* BLIP_TARGET_* */
	__u32 pid;   /* in the caller's PID namespace; any thread stands for its process */
	__u32 reserved;
};

/* One event on one CPU, at one instant: fired = stored + lost + filtered. */
struct blip_totals {
	__u32 size;
	__u16 cpu;   /* in */
	__u16 event; /* in */
	__u64 fired;
	__u64 stored;
	__u64 lost;	  /* the ring was full */
	__u64 filtered;	  /* idle, in an excluded mode, or outside the scope */
	__u64 idle;	  /* those of @filtered that were in the idle loop */
	__u64 throttled;  /* samples not taken, because of a longer period or the kernel's limit */
	__u64 count;	  /* the events counted */
	__u64 enabled_ns; /* resumed and in scope, less the time that storing stacks took */
	__u64 running_ns; /* of that, on a counter: less when events are multiplexed */
};

/*
 * A walk is a program that reads a process's memory whenever a snapshot is taken of one of its
 * stacks, to find what is not on that stack: the frames of an interpreter, for one. It has
 * registers of 64 bits, which start as 0, and it appends words to the record.
 */
#define BLIP_WALK_REGISTERS 16 /* register 0 stays 0: no instruction may set it */
#define BLIP_WALK_MAX_INSTRUCTIONS 512
#define BLIP_WALK_MAX_HASHED 256     /* bytes, by one instruction */
#define BLIP_WALK_MAX_PROCESSES 4096 /* that have a walk, in one recording */
/* The budgets of one run. */
#define BLIP_WALK_MAX_STEPS 65536 /* instructions */
#define BLIP_WALK_MAX_READS 16384 /* LOAD, COPY and HASH */
#define BLIP_WALK_MAX_FAULTS 32	  /* reads that fail */
#define BLIP_WALK_MAX_OUTPUT (1U << 17)

/* R is the register @reg, and X the sum of the register @base and @value. All wraps around. */
enum blip_walk_op {
	BLIP_WALK_STOP,

	BLIP_WALK_MOVE, /* R = X */
	BLIP_WALK_ADD,	/* R += X, and so on */
	BLIP_WALK_SUBTRACT,
	BLIP_WALK_MULTIPLY,
	BLIP_WALK_AND,
	BLIP_WALK_OR,
	BLIP_WALK_XOR,
	BLIP_WALK_SHIFT_LEFT, /* by X % 64, like the next two */
	BLIP_WALK_SHIFT_RIGHT,
	BLIP_WALK_SHIFT_RIGHT_SIGNED,

	BLIP_WALK_USER_REGISTER,  /* R = that of index X in the record's registers, or 0 if none */
	BLIP_WALK_THREAD_POINTER, /* R = the base of FS (i386: GS), or TPIDR_EL0 */
	BLIP_WALK_THREAD_ID,	  /* R = what gettid() returns to the thread */

	BLIP_WALK_JUMP_IF_EQUAL, /* to @target, if R == X */
	BLIP_WALK_JUMP_IF_NOT_EQUAL,
	BLIP_WALK_JUMP_IF_BELOW, /* unsigned, like the next */
	BLIP_WALK_JUMP_IF_NOT_BELOW,

	/*
	 * A read brings no page in. One that fails changes nothing and jumps to @target, or ends
	 * the walk if that is 0.
	 */
	BLIP_WALK_LOAD, /* R = the @size bytes at address X, unsigned: 1, 2, 4 or 8 */
	BLIP_WALK_COPY, /* appends the R bytes at address X, and zeros up to a whole word */
	BLIP_WALK_HASH, /* R = a hash of the R bytes at address X, or of as many as it may take */

	BLIP_WALK_EMIT, /* appends X */

	/*
	 * To copy what seldom changes only once. Each ring has a cache of keys, which are pairs
	 * (R, X). It may forget any, but a key is only ever seen after a REMEMBER of that very key
	 * for the same process, since its last SET_WALK. All that was appended before that REMEMBER
	 * is in this record or in an earlier one of the same ring, however that run ended.
	 */
	BLIP_WALK_JUMP_IF_SEEN,
	BLIP_WALK_REMEMBER,
	/* To search only once. Notes are in the same cache, and are forgotten likewise. */
	BLIP_WALK_NOTE,	  /* notes R under X */
	BLIP_WALK_RECALL, /* R = the last note under X in this ring, or 0 */
};

/* Fields that @op does not use are 0. */
struct blip_walk_instruction {
	__u8 op; /* enum blip_walk_op */
	__u8 reg;
	__u8 base;
	__u8 size;
	__u32 target; /* the index of an instruction */
	__u64 value;
};

/*
 * Gives a process a walk, in place of any that it had. It lasts until the process calls execve or
 * ends, and a child inherits it at fork, within BLIP_WALK_MAX_PROCESSES.
 *
 * A walk reads more than stacks, so the caller shows its right to that with @memory_fd (EACCES).
 * Other failures: ESRCH, ENOSPC for too many processes, and EINVAL.
 */
struct blip_walk {
	__u32 size;
	__u32 flags;		 /* none yet */
	__u32 pid;		 /* as in struct blip_target */
	__s32 memory_fd;	 /* its /proc/PID/mem, opened for reading since its last execve */
	__u64 instructions;	 /* struct blip_walk_instruction[]; the last one is a STOP */
	__u16 instruction_count; /* 0 takes the walk away, and needs no field but @pid */
	__u16 tag;		 /* any number, which comes back with the output */
	__u32 max_output;	 /* bytes: a multiple of 8, up to BLIP_WALK_MAX_OUTPUT */
};

/*
 * A ring's descriptor is mapped whole and shared: one page that starts with this header, then the
 * ring_size bytes of data twice over, so that no record wraps. Positions count bytes for ever;
 * the record at position P starts at byte P % ring_size of the data.
 *
 * The reader loads @head with acquire semantics, reads the records up to it, and stores @tail
 * with release semantics. The module reads nothing but @tail, and a wrong one costs only samples.
 * poll() also gives POLLHUP once the device is closed.
 */
struct blip_ring_header {
	__u64 head;
	__u64 reserved[15]; /* keeps the two on different cache lines */
	__u64 tail;
};

enum blip_record_type {
	BLIP_RECORD_SAMPLE = 1,
	BLIP_RECORD_LOST,
	BLIP_RECORD_THROTTLE,
	BLIP_RECORD_SWITCH,
};

struct blip_record {
	__u32 size; /* of the whole record: a multiple of 8 */
	__u8 type;  /* enum blip_record_type */
	__u8 event; /* the index in blip_cpu.events */
	__u16 flags;
	__u64 time_ns;
};

#define BLIP_SAMPLE_KERNEL (1U << 0)
#define BLIP_SAMPLE_GUEST (1U << 1)	 /* the CPU was running a KVM guest; @ip is the host's */
#define BLIP_SAMPLE_EXACT (1U << 2)	 /* @ip is the instruction that caused the event */
#define BLIP_SAMPLE_STACK (1U << 3)	 /* struct blip_stack follows */
#define BLIP_SAMPLE_MAIN_STACK (1U << 4) /* its snapshot is of the process's first stack */
#define BLIP_SAMPLE_NO_SKID (1U << 5)	 /* its stack is as the instruction at @ip left it */
#define BLIP_SAMPLE_WALK (1U << 6)	 /* struct blip_walk_output follows its stack */

/* The CPU is the ring's. A batched sample reaches it up to 50 ms late, after later ones. */
struct blip_sample {
	struct blip_record header; /* with BLIP_SAMPLE_* */
	__u64 ip;
	__u64 period; /* the events that the sample stands for */
	__u32 pid;    /* in the namespace of CONFIGURE's caller; 0 if idle or not visible there */
	__u32 tid;
};

/* Registers are indexed by their DWARF numbers. */
enum blip_register_set {
	BLIP_REGISTERS_NONE,   /* no user mode: a kernel thread, or inside execve or exit */
	BLIP_REGISTERS_X86_64, /* rax rdx rcx rbx rsi rdi rbp rsp r8-r15 rip */
	BLIP_REGISTERS_ARM64,  /* x0-x30 sp pc, and the pointer-authentication mask if it is used */
	BLIP_REGISTERS_I386,   /* eax ecx edx ebx esp ebp esi edi eip */
	BLIP_REGISTERS_ARM,    /* r0-r15 */
};

/* Why the snapshot ends where it does; without a snapshot, why the user chain does. */
enum blip_cut {
	BLIP_CUT_NONE,	      /* it reaches the top */
	BLIP_CUT_REQUEST,     /* blip_config.stack_size */
	BLIP_CUT_LIMIT,	      /* blip_info.max_stack_size, or the budget of faults */
	BLIP_CUT_RING,	      /* the ring had no room for more */
	BLIP_CUT_FAULT,	      /* unreadable memory, in a stack whose top is not known */
	BLIP_CUT_UNKNOWN_TOP, /* 64 KiB of such a stack */
};

/*
 * Followed by, in this order:
 *	__u64 kernel_chain[]	return addresses above the sample's address, leaf first
 *	__u64 registers[]	of user mode, also for a sample in the kernel
 *	__u64 user_chain[]	return addresses above the user program counter, leaf first
 *	struct blip_extent	@extent_count times, ascending; pages between two were absent
 *
 * All of it is as the interrupt found it, which for an exact sample is some instructions after @ip.
 * With BLIP_CONFIG_SHOW_SKID, that sample's kernel chain starts with the interrupted address plus
 *1, and is empty if the interrupt came in user mode. BLIP_SAMPLE_NO_SKID needs that flag too.
 */
struct blip_stack {
	__u8 register_set; /* enum blip_register_set */
	__u8 register_count;
	__u8 cut; /* enum blip_cut */
	__u8 kernel_chain_length;
	__u16 user_chain_length;
	__u16 extent_count;
};

/* Followed by @size bytes, padded to a multiple of 8. */
struct blip_extent {
	__u64 addr;
	__u64 size;
};

enum blip_walk_end {
	BLIP_WALK_END_STOP,
	BLIP_WALK_END_FAULT,  /* a read without a @target failed */
	BLIP_WALK_END_BUDGET, /* of steps, reads or faults */
	BLIP_WALK_END_OUTPUT, /* blip_walk.max_output */
	BLIP_WALK_END_RING,   /* the ring had no room for more */
};

/* Followed by @word_count words: all that was appended, each instruction's whole or not at all. */
struct blip_walk_output {
	__u32 word_count;
	__u16 tag;
	__u8 end; /* enum blip_walk_end */
	__u8 reserved;
};

#define BLIP_LOST_BY_HARDWARE (1U << 0) /* not the ring was full, but the hardware's buffer */

/* Samples that found the ring full. Written once there is room again, and always by PAUSE. */
struct blip_lost {
	struct blip_record header; /* at the time of the first; with BLIP_LOST_* */
	__u64 last_ns;
	__u64 count;
	__u64 weight; /* the sum of their periods */
};

enum blip_throttle_cause {
	BLIP_THROTTLE_MODULE, /* the period was lengthened; the weights keep the profile right */
	BLIP_THROTTLE_KERNEL, /* perf stopped the counter until its next tick */
};

/* A span in which an event gave fewer samples than asked for. Written at its end, or by PAUSE. */
struct blip_throttle {
	struct blip_record header; /* at the span's start */
	__u64 last_ns;
	__u64 count;  /* the samples not taken; an estimate with BLIP_THROTTLE_KERNEL */
	__u64 period; /* the one in use */
	__u32 cause;  /* enum blip_throttle_cause */
	__u32 reserved;
};

enum blip_switch_kind {
	BLIP_SWITCH_PREEMPTED, /* this and the next two: it leaves the CPU */
	BLIP_SWITCH_BLOCKED,
	BLIP_SWITCH_IO_WAIT,
	BLIP_SWITCH_WAKE, /* on the waker's CPU, maybe just before the task has left its own */
	BLIP_SWITCH_IN,
	BLIP_SWITCH_NEW, /* a new task is ready to run */
	BLIP_SWITCH_EXEC,
	BLIP_SWITCH_EXIT, /* it leaves the CPU for good */
};

/*
 * @argument and @chain_length are set. A task that leaves without this has found the ring nearly
 * full, or stacks were taking more than max_cpu_percent of the CPU.
 */
#define BLIP_SWITCH_PLACE (1U << 0)
#define BLIP_SWITCH_STACK (1U << 1) /* a struct blip_stack follows the chain */
/*
 * A wake-up from an interrupt. With BLIP_CONFIG_SWITCH_CHAIN it has a chain, within the same two
 * limits. Only a soft interrupt has a waker: the task that it ran on, which need not be its cause.
 */
#define BLIP_SWITCH_BY_INTERRUPT (1U << 2)
#define BLIP_SWITCH_WALK (1U << 3) /* struct blip_walk_output follows its stack */

/*
 * Something that happens to a task in the scope. Followed by @chain_length return addresses in the
 * kernel, leaf first. A ring of switches holds only these and struct blip_lost, and is readable
 * from an eighth on.
 */
struct blip_switch {
	struct blip_record header; /* its event is an enum blip_switch_kind; with BLIP_SWITCH_* */
	__u32 pid;		   /* as in a sample */
	__u32 tid;
	__u32 waker_pid;
	__u32 waker_tid;
	__u64 argument; /* the first of the system call, if it is in one */
	__u32 chain_length;
	__u32 reserved;
};

#endif
