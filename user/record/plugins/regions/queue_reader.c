// SPDX-License-Identifier: GPL-2.0-only
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <blip/blip.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/shortage.h"
#include "linux/proc.h"
#include "record/plugins/regions/queue_reader.h"

#define SLOT_READ ((u64)1 << 63)
#define MAX_TRANSLATIONS 4096

static const struct meaning {
	enum record_type type;
	bool is_per_thread;
	const char *default_name;
} meanings[] = {
	[BLIP_CALL_PAUSE] = { RECORD_PAUSE },
	[BLIP_CALL_RESUME] = { RECORD_PAUSE },
	[BLIP_CALL_TASK_BEGIN] = { RECORD_SPAN_BEGIN, true, "task" },
	[BLIP_CALL_TASK_END] = { RECORD_SPAN_END, true, "" },
	[BLIP_CALL_FRAME_BEGIN] = { RECORD_SPAN_BEGIN, false, "frame" },
	[BLIP_CALL_FRAME_END] = { RECORD_SPAN_END, false, "frame" },
	[BLIP_CALL_MARK] = { RECORD_MARK, true, "mark" },
	[BLIP_CALL_THREAD_NAME] = { RECORD_NAME, true, "thread" },
};

/* Any other file could turn an access to the mapping into SIGBUS, or into a long wait. */
static bool is_sealed_memory(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs file_system;
	struct stat status;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && !fstatfs(fd, &file_system) &&
	       file_system.f_type == TMPFS_MAGIC && !fstat(fd, &status) &&
	       (u64)status.st_size >= sizeof(struct blip_queue);
}

struct queue_reader *queue_open(int fd, u32 pid)
{
	struct blip_queue *shared;
	struct queue_reader *queue;

	if (!is_sealed_memory(fd))
		return NULL;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED) {
		shortage_note(errno);
		return NULL;
	}

	queue = g_new(struct queue_reader, 1);
	*queue = (struct queue_reader){
		.shared = shared,
		.created_ns = MIN(monotonic_from_program(shared->created_ns), monotonic_ns()),
		.pid = pid,
		.tids = shared->pid == pid ? NULL : g_hash_table_new(NULL, NULL),
	};
	if (shared->version == BLIP_QUEUE_VERSION)
		return queue;
	queue_close(queue);
	return NULL;
}

void queue_close(struct queue_reader *queue)
{
	__atomic_store_n(&queue->shared->closed, 1, __ATOMIC_RELAXED);
	munmap(queue->shared, sizeof(*queue->shared));
	g_clear_pointer(&queue->tids, g_hash_table_unref);
	g_free(queue);
}

bool queue_is_abandoned(const struct queue_reader *queue)
{
	return __atomic_load_n(&queue->shared->closed, __ATOMIC_RELAXED);
}

u64 queue_dropped(const struct queue_reader *queue)
{
	return __atomic_load_n(&queue->shared->dropped, __ATOMIC_RELAXED);
}

static void tids_learn(struct queue_reader *queue)
{
	g_autoptr(GArray) tids = proc_list_threads(queue->pid);

	array_for_each(const u32, tid, tids)
		g_hash_table_insert(queue->tids,
				    GUINT_TO_POINTER(proc_read_status(*tid, "NSpid", 0)),
				    GUINT_TO_POINTER(*tid));
}

/* 0 for a thread that ended before its number could be looked up. */
static u32 tid_translate(struct queue_reader *queue, u32 tid)
{
	void *key = GUINT_TO_POINTER(tid);

	if (!queue->tids)
		return tid;
	if (tid == queue->shared->pid)
		return queue->pid;
	if (!g_hash_table_contains(queue->tids, key)) {
		if (g_hash_table_size(queue->tids) >= MAX_TRANSLATIONS)
			g_hash_table_remove_all(queue->tids);
		g_hash_table_insert(queue->tids, key, NULL);
		tids_learn(queue);
	}
	return GPOINTER_TO_UINT(g_hash_table_lookup(queue->tids, key));
}

/* Ends the name with a NUL, and drops a last character that was cut to fit the slot. */
static void name_end(char *name, size_t size)
{
	const char *valid_end;

	name[size - 1] = '\0';
	if (strlen(name) == size - 1 && !g_utf8_validate(name, -1, &valid_end) &&
	    g_utf8_get_char_validated(valid_end, name + size - 1 - valid_end) == (gunichar)-2)
		name[valid_end - name] = '\0';
}

/* @slot is a private copy. False if it makes no sense. */
static bool slot_translate(struct queue_reader *queue, struct blip_slot *slot, u64 now_ns,
			   struct record *record)
{
	const struct meaning *meaning =
		&meanings[slot->call < G_N_ELEMENTS(meanings) ? slot->call : 0];
	u64 time_ns = CLAMP(monotonic_from_program(slot->time_ns), queue->created_ns, now_ns);

	*record = (struct record){ .type = meaning->type };
	if (meaning->type == RECORD_PAUSE) {
		record->pause =
			(struct record_pause){ time_ns, queue->pid, slot->call == BLIP_CALL_PAUSE };
		queue->last_request_ns = MAX(queue->last_request_ns, time_ns);
		return true;
	}
	name_end(slot->name, sizeof(slot->name));
	record->task = (struct record_task){
		.time_ns = time_ns,
		.pid = queue->pid,
		.tid = meaning->is_per_thread ? tid_translate(queue, slot->tid) : 0,
		.name = *slot->name ? slot->name : meaning->default_name,
	};
	return meaning->type && (record->task.tid || !meaning->is_per_thread);
}

void queue_drain(struct queue_reader *queue, bool wake_on_resume,
		 void (*emit)(void *context, const struct record *record), void *context)
{
	struct blip_queue *shared = queue->shared;
	struct record record;
	u64 late, head, count;

	/* Pairs with the exchange in blip_wake_(): a resume is either read below or wakes us. */
	__atomic_exchange_n(&shared->wake,
			    BLIP_WAKE_FILLING | (wake_on_resume ? BLIP_WAKE_RESUME : 0),
			    __ATOMIC_SEQ_CST);
	late = __atomic_load_n(&shared->late_switch, __ATOMIC_ACQUIRE);
	head = __atomic_load_n(&shared->head, __ATOMIC_ACQUIRE);
	count = MIN(head - queue->tail, BLIP_QUEUE_SLOTS);

	/* Skip unfinished slots, so that a preempted thread does not hold up later calls. */
	for (u64 position = queue->tail; count--; position++) {
		struct blip_slot *slot = &shared->slots[position % BLIP_QUEUE_SLOTS];
		u64 sequence = __atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE);

		if (sequence == position + 1) {
			struct blip_slot copy = *slot;

			__atomic_store_n(&slot->sequence, sequence | SLOT_READ, __ATOMIC_RELAXED);
			if (slot_translate(queue, &copy, monotonic_ns(), &record))
				emit(context, &record);
		}
		if (position == queue->tail && (sequence & ~SLOT_READ) == position + 1)
			queue->tail++;
	}
	__atomic_store_n(&shared->tail, queue->tail, __ATOMIC_RELEASE);

	/* A pause or resume that found the queue full: twice its time, plus 1 for a pause. */
	if (late / 2 && monotonic_from_program(late / 2) > queue->last_request_ns) {
		struct blip_slot slot = { .time_ns = late / 2,
					  .call = late % 2 ? BLIP_CALL_PAUSE : BLIP_CALL_RESUME };

		slot_translate(queue, &slot, monotonic_ns(), &record);
		emit(context, &record);
	}
}
