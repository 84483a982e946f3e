// SPDX-License-Identifier: GPL-2.0-only
#include <limits.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/perf_lane.h"
#include "record/sideband.h"
#include "record/target.h"

#define RING_SIZE (512 * KIB)
/* Leaves most of an ordinary user's locked memory to the samples. */
#define USER_RING_SIZE (128 * KIB)
#define LEAST_RING_SIZE (32 * KIB)
#define MAX_RECORD_SIZE (PATH_MAX + 256)
/* The least time between two wake-ups, so that a busy target does not cause one for each record. */
#define GATHER_US 1000

struct sideband {
	struct target target;
	struct tracker *tracker;
	struct loop *loop;
	GPtrArray *lanes;
	u64 drained_ns;
	u64 gap_end_ns;
	u32 launched_pid;
	u64 launched_ns;
};

/* Ends every record. */
struct perf_trailer {
	u32 pid;
	u32 tid;
	u64 time_ns;
	u64 id;
};

struct perf_task {
	struct perf_event_header header;
	u32 pid;
	u32 parent_pid;
	u32 tid;
	u32 parent_tid;
};

struct perf_comm {
	struct perf_event_header header;
	u32 pid;
	u32 tid;
	char name[];
};

struct perf_mmap {
	struct perf_event_header header;
	u32 pid;
	u32 tid;
	u64 addr;
	u64 size;
	u64 file_offset;
	union {
		struct {
			u32 major;
			u32 minor;
			u64 inode;
			u64 generation;
		};
		struct {
			u8 build_id_size;
			u8 reserved[3];
			u8 build_id[20];
		};
	};
	u32 protection;
	u32 flags;
	char path[];
};

static void task_add(struct sideband *sideband, enum record_type type, struct record_task task)
{
	tracker_task(sideband->tracker, &(struct record){ .type = type, .task = task });
}

static void task_take(struct sideband *sideband, const struct perf_task *record, u64 time_ns)
{
	struct record_task task = { .time_ns = time_ns, .pid = record->pid, .tid = record->tid };

	if (record->header.type == PERF_RECORD_EXIT) {
		task_add(sideband, RECORD_EXIT, task);
	} else if (sideband->target.follows_children || record->pid == record->parent_pid) {
		task.parent_pid = record->parent_pid;
		task.parent_tid = record->parent_tid;
		task_add(sideband, RECORD_FORK, task);
	}
}

static void comm_take(struct sideband *sideband, const struct perf_comm *record, u64 time_ns)
{
	bool is_exec = record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
	struct record_task task = { time_ns, record->pid, record->tid, record->name };

	if (is_exec && record->pid == sideband->launched_pid) {
		task.time_ns = MIN(time_ns, sideband->launched_ns);
		sideband->launched_pid = 0;
	}
	task_add(sideband, is_exec ? RECORD_EXEC : RECORD_NAME, task);
}

static void mmap_take(struct sideband *sideband, const struct perf_mmap *record, u64 time_ns)
{
	struct record_mapping mapping = {
		.time_ns = time_ns,
		.pid = record->pid,
		.addr = record->addr,
		.size = record->size,
		.file_offset = record->file_offset,
		.path = record->path,
	};
	struct file_claim claim = {};

	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		claim.id = file_id_make(FILE_ID_BUILD, record->build_id,
					MIN(record->build_id_size, sizeof(record->build_id)));
	} else {
		claim.device = makedev(record->major, record->minor);
		claim.inode = record->inode;
	}
	tracker_map(sideband->tracker, mapping, &claim);
}

static void record_take(struct sideband *sideband, const struct perf_event_header *header,
			u64 time_ns)
{
	/* Each kind begins with its PID: none for a task of another namespace, or a dying one. */
	u32 pid = ((const struct perf_comm *)header)->pid;

	if (!pid || pid == UINT32_MAX)
		return;
	if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT)
		task_take(sideband, (const void *)header, time_ns);
	else if (header->type == PERF_RECORD_COMM)
		comm_take(sideband, (const void *)header, time_ns);
	else if (header->type == PERF_RECORD_MMAP2)
		mmap_take(sideband, (const void *)header, time_ns);
}

/*
 * The kernel tells of a loss only with the next record, by when a wrong name may be on the disk.
 * So any time in which the ring had too little room for the longest record counts as a gap.
 */
static void lane_drain(struct sideband *sideband, struct perf_lane *lane)
{
	struct perf_ring *ring = &lane->ring;
	u64 safe_end = ring->tail + ring->size - MAX_RECORD_SIZE;
	u64 safe_ns = sideband->drained_ns;
	const struct perf_event_header *header;

	perf_ring_refresh(ring);
	if (ring->tail == ring->head)
		return;
	while ((header = perf_ring_next(ring))) {
		const struct perf_trailer *trailer =
			(const void *)((const u8 *)header + header->size - sizeof(*trailer));

		if (ring->tail <= safe_end)
			safe_ns = MAX(safe_ns, trailer->time_ns);
		if (!perf_lane_repeats(lane, trailer->tid, trailer->id, trailer->time_ns))
			record_take(sideband, header, trailer->time_ns);
	}
	perf_ring_release(ring);
	/* The new head must be read after the kernel can see the new tail. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	perf_ring_refresh(ring);
	if (ring->head <= safe_end)
		return;
	sideband->gap_end_ns = monotonic_ns();
	sorter_add(
		sideband->tracker->sorter,
		&(struct record){ .type = RECORD_GAP, .gap = { safe_ns, sideband->gap_end_ns } });
}

void sideband_drain(struct sideband *sideband)
{
	u64 now_ns = monotonic_ns();

	pointers_for_each(struct perf_lane, lane, sideband->lanes)
		lane_drain(sideband, lane);
	sideband->drained_ns = now_ns;
}

static bool has_records(const struct sideband *sideband)
{
	pointers_for_each(struct perf_lane, lane, sideband->lanes) {
		perf_ring_refresh(&lane->ring);
		if (lane->ring.tail != lane->ring.head)
			return true;
	}
	return false;
}

static void ring_ready(void *context)
{
	struct sideband *sideband = context;

	if (!has_records(sideband))
		return;
	if (monotonic_ns() - sideband->drained_ns < GATHER_US * NS_PER_US)
		g_usleep(GATHER_US);
	sideband_drain(sideband);
}

static bool lanes_add(struct sideband *sideband, GError **error)
{
	const struct target *target = &sideband->target;
	struct perf_event_attr attr = perf_attr_dummy(target);
	struct cpu_list online;
	int errnum = 0;

	attr.disabled = attr.enable_on_exec = target->scope == SCOPE_COMMAND;
	attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID;
	attr.sample_id_all = 1;
	attr.task = attr.comm = attr.comm_exec = attr.mmap = attr.mmap2 = attr.build_id = 1;
	/* Mappings made on any CPU matter, whichever are sampled. */
	if (!cpus_read_online(&online, error))
		return false;
	for (u32 cpu = 0; cpu < CPU_LIMIT && !errnum; cpu++) {
		if (!cpu_list_has(&online, cpu))
			continue;
		if (!sideband->lanes->len)
			errnum = perf_attr_try(&attr, target, cpu);
		perf_lanes_add(sideband->lanes, &attr, cpu);
	}
	return !errnum || fail_perf(error, errnum, target);
}

struct sideband *sideband_open(const struct target *target, struct tracker *tracker,
			       struct loop *loop, GError **error)
{
	struct sideband *sideband = g_new(struct sideband, 1);
	u64 size = geteuid() ? USER_RING_SIZE : RING_SIZE;

	*sideband = (struct sideband){
		.target = *target,
		.tracker = tracker,
		.loop = loop,
		.lanes = perf_lanes_new(),
		.drained_ns = monotonic_ns(),
	};
	/* A task brings its mappings along when it joins a cgroup. */
	if (target->scope == SCOPE_CGROUP)
		sideband->target.scope = SCOPE_SYSTEM;
	if (!lanes_add(sideband, error) ||
	    !perf_lanes_map(sideband->lanes, &size, LEAST_RING_SIZE, 0, error) ||
	    !perf_lanes_attach(sideband->lanes, &sideband->target, error)) {
		sideband_close(sideband);
		return NULL;
	}
	pointers_for_each(struct perf_lane, lane, sideband->lanes)
		loop_watch(loop, lane->ring_fd, ring_ready, sideband);
	return sideband;
}

void sideband_close(struct sideband *sideband)
{
	pointers_for_each(struct perf_lane, lane, sideband->lanes)
		loop_unwatch(sideband->loop, lane->ring_fd);
	g_ptr_array_unref(sideband->lanes);
	g_free(sideband);
}

bool sideband_add_command(struct sideband *sideband, u32 pid, GError **error)
{
	sideband_drain(sideband);
	return perf_lanes_move(sideband->lanes, pid, true, error);
}

void sideband_expect_exec(struct sideband *sideband, u32 pid, u64 time_ns)
{
	sideband->launched_pid = pid;
	sideband->launched_ns = time_ns;
}

u64 sideband_gap_end(const struct sideband *sideband)
{
	return sideband->gap_end_ns;
}
