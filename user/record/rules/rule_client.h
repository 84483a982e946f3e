/* SPDX-License-Identifier: GPL-2.0-only */
/* One worker's unwind rules, by file and offset. It answers at once, and asks for what it lacks. */
#pragma once

#include "record/rules/rule_service.h"
#include "unwind/pc_lookup.h"

enum answer {
	ANSWER_KNOWN,	/* the very answer that the reader would get */
	ANSWER_PENDING, /* the question goes out with the next rule_client_ask() */
	ANSWER_NONE,	/* only the reader can tell: it may take a debug file, or the file is bad */
};

/* For one thread. No function waits, or touches a file. */
struct rule_client;
struct rule_file;

struct rule_client *rule_client_new(struct rule_service *service);
void rule_client_free(struct rule_client *client);

struct rule_file *rule_client_file(struct rule_client *client, const struct file_id *id);
/* @offset is the file offset of the program counter itself, also for a return address. */
enum answer rule_client_rule(struct rule_client *client, struct rule_file *file, u64 offset,
			     enum pc_kind kind, const struct frame_rule **rule);
enum answer rule_client_call_before(struct rule_client *client, struct rule_file *file, u64 offset,
				    enum call_kind *kind);

/* Sends the questions that have come up. */
void rule_client_ask(struct rule_client *client);
/* Readable when rule_client_receive() has work. It stays the same for the client's life. */
int rule_client_fd(const struct rule_client *client);
/* True if a pending question has got its answer. Each gets one, if only ANSWER_NONE. */
bool rule_client_receive(struct rule_client *client);

/* Keeps the memory bounded. After true, every file and rule that it has given is invalid. */
bool rule_client_trim(struct rule_client *client);
