/* SPDX-License-Identifier: MIT */
/*
 * Lets a C or C++ program tell blip what to record. There is nothing to link.
 *
 * The calls may be made from any thread. They never wait for blip and leave errno alone. While
 * nobody records, they only look for a recording, at most ten times a second. Defining
 * BLIP_DISABLE compiles them to nothing; BLIP_REGIONS=off in the environment turns them off.
 */
#ifndef BLIP_BLIP_H
#define BLIP_BLIP_H

/* Leaves this process, with all its threads, out of the profile until it resumes. */
static __inline__ void blip_pause(void);
/* Ends a blip_pause(), and for this process and its later children `blip record --start-paused`. */
static __inline__ void blip_resume(void);

/* Names what the calling thread does until the matching end. Tasks nest. */
static __inline__ void blip_task_begin(const char *name);
static __inline__ void blip_task_end(void);

/* Names what the whole process does, such as a time step. Any thread may end it. */
static __inline__ void blip_frame_begin(const char *name);
static __inline__ void blip_frame_end(const char *name);

/* Names this moment. */
static __inline__ void blip_mark(const char *name);

/* Names the calling thread in the profile, without the kernel's limit of 15 bytes. */
static __inline__ void blip_thread_name(const char *name);

/*
 * The rest of this file is no interface for programs, but it is one between them and later
 * versions of blip.
 *
 * A recording listens on the abstract Unix socket "blip/regions/" followed by $BLIP_REGIONS, or by
 * the PID that it has attached to. A program sends it a sealed memfd that holds a struct
 * blip_queue, and hangs up: it keeps no descriptor that it could close or reuse by mistake. A
 * connection without a descriptor only wakes the recording up.
 */

#include <stdint.h>

#define BLIP_QUEUE_VERSION 1
#define BLIP_QUEUE_SLOTS 8192
#define BLIP_QUEUE_PREFIX "blip/regions/"
#define BLIP_QUEUE_VARIABLE "BLIP_REGIONS"

enum blip_call {
	BLIP_CALL_PAUSE = 1,
	BLIP_CALL_RESUME = 2,
	BLIP_CALL_TASK_BEGIN = 3,
	BLIP_CALL_TASK_END = 4,
	BLIP_CALL_FRAME_BEGIN = 5,
	BLIP_CALL_FRAME_END = 6,
	BLIP_CALL_MARK = 7,
	BLIP_CALL_THREAD_NAME = 8
};

/* What the recording wants to be woken for. The program clears a bit as it does so. */
#define BLIP_WAKE_FILLING 1U
#define BLIP_WAKE_RESUME 2U

struct blip_slot {
	uint64_t sequence; /* its position plus 1, stored last */
	uint64_t time_ns;  /* CLOCK_MONOTONIC */
	uint32_t tid;
	uint32_t call;
	char name[104];
};

struct blip_queue {
	uint32_t version;
	uint32_t pid;	 /* as the program sees it */
	uint32_t closed; /* by either side, for good */
	uint32_t wake;
	uint64_t tail;	      /* the recording has read every position below */
	uint64_t dropped;     /* calls that found no room */
	uint64_t late_switch; /* the last pause or resume among them: time_ns * 2 + is_pause */
	uint64_t created_ns;
	uint64_t reserved[2];
	uint64_t head; /* the next position to claim; on a cache line of its own */
	uint64_t reserved_too[7];
	struct blip_slot slots[BLIP_QUEUE_SLOTS];
};

#if defined(__linux__) && defined(__LP64__) && (defined(__x86_64__) || defined(__aarch64__)) && \
	!defined(BLIP_DISABLE)

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#ifdef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wzero-as-null-pointer-constant"
extern "C" {
#endif

/*
 * The system's headers hide most of what is needed under -std=c99, and would add names such as
 * bind and pause to the program. These numbers are the same on both architectures.
 */
enum {
	BLIP_SYS_CLOCK = 1,		 /* CLOCK_MONOTONIC */
	BLIP_SYS_COARSE_CLOCK = 6,	 /* CLOCK_MONOTONIC_COARSE */
	BLIP_SYS_UNIX = 1,		 /* AF_UNIX */
	BLIP_SYS_PACKETS = 5 | 0x80800,	 /* SOCK_SEQPACKET, SOCK_NONBLOCK, SOCK_CLOEXEC */
	BLIP_SYS_SOCKET_LEVEL = 1,	 /* SOL_SOCKET */
	BLIP_SYS_PEER = 17,		 /* SO_PEERCRED */
	BLIP_SYS_RIGHTS = 1,		 /* SCM_RIGHTS */
	BLIP_SYS_NO_SIGNAL = 0x4000,	 /* MSG_NOSIGNAL */
	BLIP_SYS_SEALABLE = 1 | 2,	 /* MFD_CLOEXEC, MFD_ALLOW_SEALING */
	BLIP_SYS_ADD_SEALS = 1033,	 /* F_ADD_SEALS */
	BLIP_SYS_FIXED_SIZE = 1 | 2 | 4, /* F_SEAL_SEAL, F_SEAL_SHRINK, F_SEAL_GROW */
	BLIP_SYS_READ_WRITE = 1 | 2,	 /* PROT_READ, PROT_WRITE */
	BLIP_SYS_SHARED = 1,		 /* MAP_SHARED */
	BLIP_SYS_FILE_SIZE_LIMIT = 1	 /* RLIMIT_FSIZE */
};

extern long blip_syscall_(long number, ...) __asm__("syscall");
extern int blip_clock_(int clock, struct timespec *now) __asm__("clock_gettime");

struct blip_address_ {
	uint16_t family;
	char name[62]; /* after a NUL */
};

/* The queue and the address of its recording, side by side so that one pointer publishes both. */
struct blip_link_ {
	struct blip_queue queue;
	struct blip_address_ address;
};

struct blip_process_ {
	struct blip_link_ *link;
	uint64_t next_search_ns;
	long attached_pid; /* after a fork, of the ancestor */
	int paused;
	int watches_forks;
};

struct blip_thread_ {
	uint32_t tid;
	uint32_t dropped_tasks; /* open tasks whose ends must be dropped too */
};

/* One of each for every executable or library that includes this file. */
extern struct blip_process_ blip_process_1_;
extern __thread struct blip_thread_ blip_thread_1_;
__attribute__((weak, visibility("hidden"))) struct blip_process_ blip_process_1_;
__attribute__((weak, visibility("hidden"))) __thread struct blip_thread_ blip_thread_1_;

#define BLIP_RARE_ static __attribute__((cold, noinline, unused))

static __inline__ uint64_t blip_now_(int clock)
{
	struct timespec now;

	blip_clock_(clock, &now);
	return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Anyone can listen on an abstract name, so only root and the program's own user are trusted. */
BLIP_RARE_ long blip_connect_(const struct blip_address_ *address)
{
	long fd = blip_syscall_(SYS_socket, BLIP_SYS_UNIX, BLIP_SYS_PACKETS, 0);
	uint32_t pid_uid_gid[3], size = sizeof(pid_uid_gid);
	int cause;

	if (fd < 0)
		return -1;
	if (!blip_syscall_(SYS_connect, fd, address, 3 + strlen(address->name + 1)) &&
	    !blip_syscall_(SYS_getsockopt, fd, BLIP_SYS_SOCKET_LEVEL, BLIP_SYS_PEER, pid_uid_gid,
			   &size) &&
	    (!pid_uid_gid[1] || pid_uid_gid[1] == blip_syscall_(SYS_geteuid)))
		return fd;
	cause = errno;
	blip_syscall_(SYS_close, fd);
	errno = cause;
	return -1;
}

BLIP_RARE_ long blip_connect_named_(struct blip_address_ *address, const char *name, long pid)
{
	memset(address, 0, sizeof(*address));
	address->family = BLIP_SYS_UNIX;
	if (name)
		__builtin_snprintf(address->name + 1, sizeof(address->name) - 1,
				   BLIP_QUEUE_PREFIX "%.40s", name);
	else
		__builtin_snprintf(address->name + 1, sizeof(address->name) - 1,
				   BLIP_QUEUE_PREFIX "%ld", pid);
	return name || pid ? blip_connect_(address) : -1;
}

BLIP_RARE_ long blip_find_recording_(struct blip_address_ *address, const char *name)
{
	long pid = __atomic_load_n(&blip_process_1_.attached_pid, __ATOMIC_RELAXED);
	long fd = blip_connect_named_(address, name, 0);

	if (fd < 0)
		fd = blip_connect_named_(address, NULL, pid);
	if (fd >= 0)
		return fd;
	pid = blip_syscall_(SYS_getpid);
	fd = blip_connect_named_(address, NULL, pid);
	__atomic_store_n(&blip_process_1_.attached_pid, fd < 0 ? 0 : pid, __ATOMIC_RELAXED);
	return fd;
}

BLIP_RARE_ int blip_send_fd_(long socket_fd, long fd)
{
	struct { /* struct cmsghdr and its data */
		size_t size;
		int level, type, fd;
	} rights = { 20, BLIP_SYS_SOCKET_LEVEL, BLIP_SYS_RIGHTS, 0 };
	uintptr_t iovec[2] = { 0, 1 }, msghdr[7] = { 0, 0, 0, 1, 0, sizeof(rights), 0 };

	rights.fd = (int)fd;
	iovec[0] = (uintptr_t) "q";
	msghdr[2] = (uintptr_t)iovec;
	msghdr[4] = (uintptr_t)&rights;
	return blip_syscall_(SYS_sendmsg, socket_fd, msghdr, BLIP_SYS_NO_SIGNAL) == 1;
}

BLIP_RARE_ struct blip_link_ *blip_link_map_(long fd)
{
	uint64_t limits[2] = { 0, 0 };
	long addr;

	/* Growing a file past `ulimit -f` would raise a fatal signal. */
	blip_syscall_(SYS_prlimit64, 0, BLIP_SYS_FILE_SIZE_LIMIT, NULL, limits);
	if (limits[0] < sizeof(struct blip_link_) ||
	    blip_syscall_(SYS_ftruncate, fd, sizeof(struct blip_link_)) ||
	    blip_syscall_(SYS_fcntl, fd, BLIP_SYS_ADD_SEALS, (long)BLIP_SYS_FIXED_SIZE))
		return NULL;
	addr = blip_syscall_(SYS_mmap, NULL, sizeof(struct blip_link_), (long)BLIP_SYS_READ_WRITE,
			     (long)BLIP_SYS_SHARED, fd, 0L);
	return addr == -1 ? NULL : (struct blip_link_ *)addr;
}

BLIP_RARE_ struct blip_link_ *blip_link_new_(const char *name)
{
	struct blip_address_ address;
	long socket_fd = blip_find_recording_(&address, name), fd;
	struct blip_link_ *link;

	if (socket_fd < 0)
		return NULL;
	fd = blip_syscall_(SYS_memfd_create, "blip-regions", BLIP_SYS_SEALABLE);
	link = fd < 0 ? NULL : blip_link_map_(fd);
	if (link) {
		link->address = address;
		link->queue.version = BLIP_QUEUE_VERSION;
		link->queue.pid = (uint32_t)blip_syscall_(SYS_getpid);
		link->queue.wake = BLIP_WAKE_FILLING;
		link->queue.created_ns = blip_now_(BLIP_SYS_CLOCK);
	}
	if (link && !blip_send_fd_(socket_fd, fd)) {
		blip_syscall_(SYS_munmap, link, sizeof(*link));
		link = NULL;
	}
	if (fd >= 0)
		blip_syscall_(SYS_close, fd);
	blip_syscall_(SYS_close, socket_fd);
	return link;
}

BLIP_RARE_ void blip_forked_(void)
{
	if (blip_process_1_.link) {
		blip_syscall_(SYS_munmap, blip_process_1_.link, sizeof(struct blip_link_));
		blip_process_1_.link = NULL;
		blip_process_1_.next_search_ns = 0;
	}
	blip_process_1_.paused = 0;
	memset(&blip_thread_1_, 0, sizeof(blip_thread_1_));
}

BLIP_RARE_ void blip_wake_(struct blip_link_ *link, uint32_t reason)
{
	int saved_errno = errno;
	long fd;

	if (!(__atomic_fetch_and(&link->queue.wake, ~reason, __ATOMIC_SEQ_CST) & reason))
		return;
	fd = blip_connect_(&link->address);
	if (fd >= 0)
		blip_syscall_(SYS_close, fd);
	else if (errno == ECONNREFUSED)
		__atomic_store_n(&link->queue.closed, 1U, __ATOMIC_RELAXED);
	errno = saved_errno;
}

/* As a queue fills, beginnings are refused first, so that ends and pauses still find room. */
static __inline__ uint64_t blip_room_(enum blip_call call)
{
	if (call == BLIP_CALL_PAUSE || call == BLIP_CALL_RESUME)
		return BLIP_QUEUE_SLOTS;
	if (call == BLIP_CALL_TASK_END || call == BLIP_CALL_FRAME_END)
		return BLIP_QUEUE_SLOTS / 8 * (call == BLIP_CALL_TASK_END ? 7U : 6U);
	return BLIP_QUEUE_SLOTS / 8 * 5;
}

/* Returns 0 if there is no room. */
static __inline__ int blip_push_(struct blip_link_ *link, enum blip_call call, const char *name)
{
	struct blip_queue *queue = &link->queue;
	uint64_t tail = __atomic_load_n(&queue->tail, __ATOMIC_ACQUIRE);
	uint64_t head = __atomic_load_n(&queue->head, __ATOMIC_RELAXED);
	struct blip_slot *slot;
	size_t length = 0;

	do {
		if (head - tail >= blip_room_(call))
			return 0;
	} while (!__atomic_compare_exchange_n(&queue->head, &head, head + 1, 1, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	if (!blip_thread_1_.tid)
		blip_thread_1_.tid = (uint32_t)blip_syscall_(SYS_gettid);

	slot = &queue->slots[head % BLIP_QUEUE_SLOTS];
	for (; name && name[length] && length < sizeof(slot->name) - 1; length++)
		slot->name[length] = name[length];
	slot->name[length] = 0;
	slot->tid = blip_thread_1_.tid;
	slot->call = (uint32_t)call;
	slot->time_ns = blip_now_(BLIP_SYS_CLOCK);
	__atomic_store_n(&slot->sequence, head + 1, __ATOMIC_RELEASE);

	if (head - tail >= BLIP_QUEUE_SLOTS / 8 &&
	    (__atomic_load_n(&queue->wake, __ATOMIC_RELAXED) & BLIP_WAKE_FILLING))
		blip_wake_(link, BLIP_WAKE_FILLING);
	return 1;
}

static __attribute__((noinline, unused)) void blip_send_(struct blip_link_ *link,
							 enum blip_call call, const char *name)
{
	uint32_t *dropped_tasks = &blip_thread_1_.dropped_tasks;

	if (call == BLIP_CALL_TASK_END && *dropped_tasks) {
		--*dropped_tasks;
	} else if ((call == BLIP_CALL_TASK_BEGIN && *dropped_tasks) ||
		   !blip_push_(link, call, name)) {
		*dropped_tasks += call == BLIP_CALL_TASK_BEGIN;
		__atomic_fetch_add(&link->queue.dropped, 1, __ATOMIC_RELAXED);
		if (call == BLIP_CALL_PAUSE || call == BLIP_CALL_RESUME)
			__atomic_store_n(&link->queue.late_switch,
					 blip_now_(BLIP_SYS_CLOCK) * 2 + (call == BLIP_CALL_PAUSE),
					 __ATOMIC_RELEASE);
	}
	/* The recording sets the bit and then reads the queue: one side must see the other. */
	if (call == BLIP_CALL_RESUME)
		blip_wake_(link, BLIP_WAKE_RESUME);
}

/* A closed link stays mapped, since other threads may be inside it. */
BLIP_RARE_ struct blip_link_ *blip_search_(struct blip_link_ *old)
{
	struct blip_process_ *process = &blip_process_1_;
	const char *name = getenv(BLIP_QUEUE_VARIABLE);
	int saved_errno = errno, is_off = name && !strcmp(name, "off");
	struct blip_link_ *link = is_off ? NULL : blip_link_new_(name);

	if (link && !__atomic_exchange_n(&process->watches_forks, 1, __ATOMIC_RELAXED))
		pthread_atfork(NULL, NULL, blip_forked_);
	if (!link || old)
		__atomic_store_n(&process->next_search_ns,
				 blip_now_(BLIP_SYS_COARSE_CLOCK) + 100000000U, __ATOMIC_RELAXED);

	if (link && !__atomic_compare_exchange_n(&process->link, &old, link, 0, __ATOMIC_ACQ_REL,
						 __ATOMIC_ACQUIRE)) {
		/* Another thread was faster. */
		__atomic_store_n(&link->queue.closed, 1U, __ATOMIC_RELAXED);
		blip_syscall_(SYS_munmap, link, sizeof(*link));
		link = old;
	} else if (link && __atomic_load_n(&process->paused, __ATOMIC_RELAXED)) {
		blip_send_(link, BLIP_CALL_PAUSE, NULL);
	}
	errno = saved_errno;
	return link;
}

static __inline__ void blip_call_(enum blip_call call, const char *name)
{
	struct blip_process_ *process = &blip_process_1_;
	struct blip_link_ *link = __atomic_load_n(&process->link, __ATOMIC_ACQUIRE);

	if (!link || __atomic_load_n(&link->queue.closed, __ATOMIC_RELAXED)) {
		uint64_t due_ns = __atomic_load_n(&process->next_search_ns, __ATOMIC_RELAXED);

		link = blip_now_(BLIP_SYS_COARSE_CLOCK) < due_ns ? NULL : blip_search_(link);
	}
	if (call == BLIP_CALL_PAUSE || call == BLIP_CALL_RESUME)
		__atomic_store_n(&process->paused, call == BLIP_CALL_PAUSE, __ATOMIC_RELAXED);
	if (link)
		blip_send_(link, call, name);
}

#undef BLIP_RARE_
#ifdef __cplusplus
}
#pragma GCC diagnostic pop
#endif

#else

static __inline__ void blip_call_(enum blip_call call, const char *name)
{
	(void)call;
	(void)name;
}

#endif

static __inline__ void blip_pause(void)
{
	blip_call_(BLIP_CALL_PAUSE, "");
}

static __inline__ void blip_resume(void)
{
	blip_call_(BLIP_CALL_RESUME, "");
}

static __inline__ void blip_task_begin(const char *name)
{
	blip_call_(BLIP_CALL_TASK_BEGIN, name);
}

static __inline__ void blip_task_end(void)
{
	blip_call_(BLIP_CALL_TASK_END, "");
}

static __inline__ void blip_frame_begin(const char *name)
{
	blip_call_(BLIP_CALL_FRAME_BEGIN, name);
}

static __inline__ void blip_frame_end(const char *name)
{
	blip_call_(BLIP_CALL_FRAME_END, name);
}

static __inline__ void blip_mark(const char *name)
{
	blip_call_(BLIP_CALL_MARK, name);
}

static __inline__ void blip_thread_name(const char *name)
{
	blip_call_(BLIP_CALL_THREAD_NAME, name);
}

#endif
