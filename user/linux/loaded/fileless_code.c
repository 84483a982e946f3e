// SPDX-License-Identifier: GPL-2.0-only
#include "linux/loaded/fileless_code.h"

#include "linux/loaded/time_budget.h"
#include "linux/proc.h"

#define MAX_PROCESSES 1024
/* After so many looks in vain, a process counts as a JIT. Its plain ranges then hold for
 * a while. */
#define FREE_LOOKS 8
#define PLAIN_RANGES 16
#define PLAIN_NS (2 * NS_PER_S)
#define MAX_RETRIES 8
#define MAX_UNFINISHED 64

struct plain_range {
	u64 addr;
	u64 end_addr;
	u64 until_ns;
};

struct process_code {
	u32 vain_looks;
	struct plain_range plain[PLAIN_RANGES];
	GArray *images;
};

struct unfinished {
	struct record_mapping mapping;
	bool is_binary;
	u32 retries;
};

struct fileless_code {
	struct identities *identities;
	GHashTable *processes; /* by PID */
	GQueue unfinished;
	struct time_budget budget;
};

static void process_free(void *process)
{
	g_array_unref(((struct process_code *)process)->images);
	g_free(process);
}

static void unfinished_free(void *unfinished)
{
	g_free((char *)((struct unfinished *)unfinished)->mapping.path);
	g_free(unfinished);
}

struct fileless_code *fileless_code_new(struct identities *identities)
{
	struct fileless_code *code = g_new0(struct fileless_code, 1);

	code->identities = identities;
	code->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
	return code;
}

void fileless_code_free(struct fileless_code *code)
{
	g_queue_clear_full(&code->unfinished, unfinished_free);
	g_hash_table_unref(code->processes);
	g_free(code);
}

static struct process_code *process_get(struct fileless_code *code, u32 pid)
{
	struct process_code *process = g_hash_table_lookup(code->processes, GUINT_TO_POINTER(pid));

	if (process)
		return process;
	if (g_hash_table_size(code->processes) >= MAX_PROCESSES)
		g_hash_table_remove_all(code->processes);
	process = g_new0(struct process_code, 1);
	process->images = g_array_new(FALSE, FALSE, sizeof(struct known_image));
	g_hash_table_insert(code->processes, GUINT_TO_POINTER(pid), process);
	return process;
}

static bool is_plain(const struct process_code *process, const struct record_mapping *mapping,
		     u64 now_ns)
{
	for (size_t i = 0; process->vain_looks >= FREE_LOOKS && i < PLAIN_RANGES; i++) {
		const struct plain_range *range = &process->plain[i];

		if (range->addr <= mapping->addr &&
		    mapping->addr + mapping->size <= range->end_addr && now_ns < range->until_ns)
			return true;
	}
	return false;
}

/* Drops the retries that @mapping replaces, or with a size of 0 all those of its process. */
static void unfinished_drop(struct fileless_code *code, const struct record_mapping *mapping)
{
	for (GList *link = code->unfinished.head, *next; link; link = next) {
		const struct record_mapping *old = &((struct unfinished *)link->data)->mapping;

		next = link->next;
		if (old->pid != mapping->pid ||
		    (mapping->size && (old->addr < mapping->addr ||
				       old->addr + old->size > mapping->addr + mapping->size)))
			continue;
		unfinished_free(link->data);
		g_queue_delete_link(&code->unfinished, link);
	}
}

static GArray *look(struct fileless_code *code, struct unfinished job)
{
	struct process_code *process = process_get(code, job.mapping.pid);
	g_auto(CodeOrigin) origin = { code->identities, &job.mapping, process->images,
				      job.is_binary };
	u64 start_ns = monotonic_ns();

	/* A deleted library is mapped once, and perhaps among a JIT's pages. */
	if ((mapped_path_is_memory(job.mapping.path) &&
	     is_plain(process, &job.mapping, start_ns)) ||
	    !budget_allows(&code->budget, start_ns))
		return NULL;
	code_origin_find(&origin);
	budget_charge(&code->budget, start_ns);
	if (origin.is_unfinished && job.retries++ < MAX_RETRIES &&
	    code->unfinished.length < MAX_UNFINISHED) {
		job.mapping.path = g_strdup(job.mapping.path);
		g_queue_push_tail(&code->unfinished, g_memdup2(&job, sizeof(job)));
	}
	if (origin.pieces->len)
		return g_steal_pointer(&origin.pieces);
	process->plain[process->vain_looks++ % PLAIN_RANGES] =
		(struct plain_range){ origin.plain_addr, origin.plain_end_addr,
				      start_ns + PLAIN_NS };
	return NULL;
}

GArray *fileless_code_examine(struct fileless_code *code, const struct record_mapping *mapping,
			      bool is_binary)
{
	unfinished_drop(code, mapping);
	return look(code, (struct unfinished){ *mapping, is_binary });
}

void fileless_code_retry(struct fileless_code *code,
			 void (*found)(void *context, const GArray *pieces), void *context)
{
	for (guint left = code->unfinished.length; left--;) {
		struct unfinished *job = g_queue_pop_head(&code->unfinished);
		g_autoptr(GArray) pieces = look(code, *job);

		if (pieces)
			found(context, pieces);
		unfinished_free(job);
	}
}

void fileless_code_forget(struct fileless_code *code, u32 pid)
{
	if (g_hash_table_remove(code->processes, GUINT_TO_POINTER(pid)))
		unfinished_drop(code, &(struct record_mapping){ .pid = pid });
}
