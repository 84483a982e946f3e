/* SPDX-License-Identifier: GPL-2.0-only */
/* One worker's unwind rules, by file and offset. It answers at once, and asks for what it lacks. */
#pragma once

#include "record/rules/rule_service.h"

/* For one thread. No function waits, or touches a file. */
struct rule_client;
struct rule_file;

struct rule_client *rule_client_new(struct rule_service *service);
void rule_client_free(struct rule_client *client);

/* @mapping needs an identity. */
struct rule_file *rule_client_file(struct rule_client *client,
				   const struct record_mapping *mapping);
/* For generated code, whose bytes have that @id. */
struct rule_file *rule_client_code(struct rule_client *client, const struct file_id *id,
				   GBytes *code, enum register_set register_set);
/*
 * A rule or a call is the very one that the reader would find. A pending question goes out with
 * the next rule_client_ask().
 */
const struct rule_answer *rule_client_find(struct rule_client *client, struct rule_file *file,
					   u64 question);

/* With @is_eager, the answers to all questions so far will make rule_client_fd() readable. */
void rule_client_ask(struct rule_client *client, bool is_eager);
/* Whether a question is on a new file, which may be gone soon and has many more to come. */
bool rule_client_has_met_file(const struct rule_client *client);
/* It is for rule_client_receive(). It stays the same for the client's life. */
int rule_client_fd(const struct rule_client *client);
/* After it was readable. */
void rule_client_acknowledge(struct rule_client *client);
/* True if the pending questions are worth putting again. In time, each gets an answer. */
bool rule_client_receive(struct rule_client *client);

/* Keeps the memory bounded. After true, every file and answer that it has given is invalid. */
bool rule_client_trim(struct rule_client *client);
