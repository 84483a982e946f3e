// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_client.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/file.h"
#include "base/shortage.h"
#include "base/table.h"

#define RECENT_BITS 15
#define MAX_FILES 4096

struct rule_file {
	struct file_id id;
	enum finder_kind kind;
	struct rule_lane *lane;
	struct lane_file *shared;
	u64 tag; /* tells its questions from those on other files */
	u32 pid; /* of the mapping that the lane was last told of */
};

struct recent_answer {
	u64 key; /* 0 in a free entry */
	const struct rule_answer *answer;
};

struct rule_client {
	struct rule_service *service;
	struct lane_waiter waiter;
	bool has_asked[FINDER_KIND_COUNT];
	bool has_met_file;
	u32 generation;
	GHashTable *files; /* by identity */
	/* Spares most look-ups the lane's lock. */
	struct recent_answer recent[1 << RECENT_BITS];
};

static void file_free(void *pointer)
{
	struct rule_file *file = pointer;

	rule_lane_release(file->lane, file->shared);
	g_free(file);
}

static u32 generation_of(const struct rule_service *service)
{
	u32 sum = 0;

	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		sum += rule_lane_generation(service->lanes[kind]);
	return sum;
}

struct rule_client *rule_client_new(struct rule_service *service)
{
	struct rule_client *client = g_new0(struct rule_client, 1);

	client->service = service;
	client->waiter.fd = fd_checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	client->generation = generation_of(service);
	client->files = g_hash_table_new_full(file_id_hash, file_id_keys_equal, NULL, file_free);
	return client;
}

void rule_client_free(struct rule_client *client)
{
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++)
		rule_lane_unlist(client->service->lanes[kind], &client->waiter);
	g_hash_table_unref(client->files);
	fd_close(&client->waiter.fd);
	g_free(client);
}

static struct rule_file *file_add(struct rule_client *client, const struct file_id *id,
				  enum finder_kind kind)
{
	struct rule_file *file = g_new(struct rule_file, 1);

	*file = (struct rule_file){ *id, kind, client->service->lanes[kind] };
	g_hash_table_insert(client->files, &file->id, file);
	file->tag = (u64)g_hash_table_size(client->files) << QUESTION_BITS;
	return file;
}

struct rule_file *rule_client_code(struct rule_client *client, const struct file_id *id,
				   GBytes *code, enum register_set register_set)
{
	struct file_id own = *id;
	struct rule_file *file;

	/* No binary has an identity of this size. */
	own.bytes[own.size++] = register_set;
	file = g_hash_table_lookup(client->files, &own);
	if (!file) {
		file = file_add(client, &own, FINDER_GENERATED);
		file->shared = rule_lane_code(file->lane, &own, code, register_set);
	}
	return file;
}

struct rule_file *rule_client_file(struct rule_client *client, const struct record_mapping *mapping)
{
	struct rule_file *file = g_hash_table_lookup(client->files, &mapping->id);

	if (!file) {
		file = file_add(client, &mapping->id,
				mapping->id.claimant ? FINDER_STRANGERS : FINDER_OWN);
		file->shared = rule_lane_file(file->lane, mapping);
		client->has_met_file = true;
	} else if (file->pid != mapping->pid) {
		/* The last process may have ended, and taken the way to the file with it. */
		rule_lane_release(file->lane, rule_lane_file(file->lane, mapping));
	}
	file->pid = mapping->pid;
	return file;
}

const struct rule_answer *rule_client_find(struct rule_client *client, struct rule_file *file,
					   u64 question)
{
	u64 key = file->tag | question;
	struct recent_answer *recent = &client->recent[hash_u64(key) >> (64 - RECENT_BITS)];
	const struct rule_answer *answer;

	if (question >> QUESTION_BITS)
		return &answer_none;
	if (recent->key == key)
		return recent->answer;
	answer = rule_lane_find(file->lane, file->shared, question, &client->waiter);
	if (answer == &answer_pending)
		client->has_asked[file->kind] = true;
	else if (answer != &answer_none)
		*recent = (struct recent_answer){ key, answer };
	return answer;
}

bool rule_client_has_met_file(const struct rule_client *client)
{
	return client->has_met_file;
}

void rule_client_ask(struct rule_client *client, bool is_eager)
{
	client->has_met_file = false;
	client->waiter.is_eager = is_eager;
	if (is_eager && client->waiter.has_news)
		eventfd_write(client->waiter.fd, 1);
	for (enum finder_kind kind = 0; kind < FINDER_KIND_COUNT; kind++) {
		if (client->has_asked[kind])
			rule_lane_wake(client->service->lanes[kind]);
		client->has_asked[kind] = false;
	}
}

int rule_client_fd(const struct rule_client *client)
{
	return client->waiter.fd;
}

void rule_client_acknowledge(struct rule_client *client)
{
	eventfd_t count;

	eventfd_read(client->waiter.fd, &count);
}

bool rule_client_receive(struct rule_client *client)
{
	return atomic_exchange(&client->waiter.has_news, false);
}

bool rule_client_trim(struct rule_client *client)
{
	u32 generation = generation_of(client->service);

	if (generation == client->generation && g_hash_table_size(client->files) <= MAX_FILES)
		return false;
	client->generation = generation;
	g_hash_table_remove_all(client->files);
	memset(client->recent, 0, sizeof(client->recent));
	return true;
}
