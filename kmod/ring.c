// SPDX-License-Identifier: GPL-2.0-only
#include <linux/anon_inodes.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "ring.h"
#include "settings.h"

#define RING_GFP (GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

static atomic64_t memory_used;

u64 ring_memory_used(void)
{
	return atomic64_read(&memory_used);
}

/* A tail that cannot be right makes the ring look full. */
static u64 unread_bytes(const struct ring *ring, u64 head)
{
	/* Pairs with the reader's release: it has finished with the bytes before the tail. */
	return min_t(u64, head - smp_load_acquire(&ring->header->tail), ring->size);
}

s64 ring_refresh(struct ring *ring, u64 position)
{
	s64 room = (s64)ring->size - ring->spare - ALIGN(unread_bytes(ring, position), 8);

	WRITE_ONCE(ring->limit, position + max_t(s64, room, 0));
	return room;
}

void ring_wake(struct ring *ring, u64 head)
{
	u64 unread = unread_bytes(ring, head);

	if (unread < ring->watermark) {
		ring->wake_at = head + ring->watermark - unread;
		return;
	}
	ring->wake_at = head + ring->watermark / 2;
	irq_work_queue(&ring->wake_work);
}

bool ring_write(struct ring *ring, const void *record, u32 size, bool final)
{
	void *to = ring_claim_within(ring, size, final ? ring->spare : 0);

	if (!to)
		return false;
	memcpy(to, record, size);
	ring_commit(ring);
	return true;
}

void ring_count_loss(struct blip_lost *loss, u8 event, u64 time_ns, u64 weight)
{
	if (!loss->count++)
		loss->header = (struct blip_record){ sizeof(*loss), BLIP_RECORD_LOST, event,
						     .time_ns = time_ns };
	loss->last_ns = time_ns;
	loss->weight += weight;
}

void ring_flush_loss(struct ring *ring, struct blip_lost *loss, bool final)
{
	if (loss->count && ring_write(ring, loss, sizeof(*loss), final))
		loss->count = loss->weight = 0;
}

static void wake_readers(struct irq_work *work)
{
	wake_up_all(&container_of(work, struct ring, wake_work)->readers);
}

static unsigned long data_pages(const struct ring *ring)
{
	return ring->size / PAGE_SIZE;
}

/* The header, and the data twice over. */
static unsigned long mapped_pages(const struct ring *ring)
{
	return 1 + 2 * data_pages(ring);
}

static void ring_free(struct kref *references)
{
	struct ring *ring = container_of(references, struct ring, references);

	vunmap(ring->header);
	for (unsigned long i = 0; ring->pages && i <= data_pages(ring) && ring->pages[i]; i++)
		__free_page(ring->pages[i]);
	kvfree(ring->pages);
	kvfree(ring->seen);
	atomic64_sub(ring->size, &memory_used);
	kfree(ring);
}

static int allocate_pages(struct ring *ring, int node, struct blip_refusal *refusal)
{
	u64 limit = (u64)ring_memory_mib * SZ_1M;

	if (atomic64_add_return(ring->size, &memory_used) > limit) {
		refusal->limit = limit;
		return blip_refuse(refusal, BLIP_REFUSED_RING_MEMORY, -EDQUOT);
	}
	ring->pages = kvcalloc(mapped_pages(ring), sizeof(*ring->pages), GFP_KERNEL_ACCOUNT);
	if (!ring->pages)
		return -ENOMEM;
	for (unsigned long i = 0; i <= data_pages(ring); i++) {
		if (fatal_signal_pending(current))
			return -EINTR;
		ring->pages[i] = alloc_pages_node(node, RING_GFP, 0);
		if (!ring->pages[i])
			return -ENOMEM;
		if (i)
			ring->pages[i + data_pages(ring)] = ring->pages[i];
		cond_resched();
	}
	ring->header = vmap(ring->pages, mapped_pages(ring), VM_MAP, PAGE_KERNEL);
	return ring->header ? 0 : -ENOMEM;
}

struct ring *ring_create(unsigned int cpu, u32 size, u32 watermark, u32 spare,
			 struct blip_refusal *refusal)
{
	struct ring *ring = kzalloc_node(sizeof(*ring), GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	int err;

	if (!ring)
		return ERR_PTR(-ENOMEM);
	ring->size = size;
	ring->mask = size - 1;
	ring->spare = spare;
	ring->watermark = watermark;
	ring->wake_at = watermark;
	init_irq_work(&ring->wake_work, wake_readers);
	init_waitqueue_head(&ring->readers);
	kref_init(&ring->references);

	err = allocate_pages(ring, cpu_to_node(cpu), refusal);
	if (err) {
		kref_put(&ring->references, ring_free);
		return ERR_PTR(err);
	}
	ring->data = (void *)ring->header + PAGE_SIZE;
	return ring;
}

void ring_hang_up(struct ring *ring)
{
	irq_work_sync(&ring->wake_work);
	WRITE_ONCE(ring->hung_up, true);
	wake_up_all(&ring->readers);
	kref_put(&ring->references, ring_free);
}

static __poll_t ring_poll(struct file *file, poll_table *table)
{
	struct ring *ring = file->private_data;
	__poll_t events = 0;

	poll_wait(file, &ring->readers, table);
	if (unread_bytes(ring, READ_ONCE(ring->header->head)) >= ring->watermark)
		events |= EPOLLIN | EPOLLRDNORM;
	if (READ_ONCE(ring->hung_up))
		events |= EPOLLHUP;
	return events;
}

static int ring_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ring *ring = file->private_data;
	unsigned long count = mapped_pages(ring);

	if (vma->vm_pgoff || vma_pages(vma) != count || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	return vm_insert_pages(vma, vma->vm_start, ring->pages, &count);
}

static int ring_release(struct inode *inode, struct file *file)
{
	struct ring *ring = file->private_data;

	kref_put(&ring->references, ring_free);
	return 0;
}

/* A file of its own, so that a mapping does not keep the device open and the counters running. */
static const struct file_operations ring_operations = {
	.owner = THIS_MODULE,
	.poll = ring_poll,
	.mmap = ring_mmap,
	.release = ring_release,
};

int ring_open(struct ring *ring)
{
	int fd;

	kref_get(&ring->references);
	fd = anon_inode_getfd("[blip-ring]", &ring_operations, ring, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		kref_put(&ring->references, ring_free);
	return fd;
}
