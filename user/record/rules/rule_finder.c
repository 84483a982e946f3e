// SPDX-License-Identifier: GPL-2.0-only
#include "record/rules/rule_finder.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/packet.h"
#include "base/table.h"
#include "capture/types/elf_member.h"
#include "linux/sandbox.h"
#include "record/rules/rule_answer.h"
#include "resolve/binary.h"
#include "unwind/decoder.h"
#include "runtime/generated_rule.h"
#include "unwind/isa_list.h"

#define MAX_MEMORY (512 * MIB)
#define MAX_OPEN_FILES 64
/* A mapped file keeps its file system busy, so one that is not asked about is let go. */
#define IDLE_S 5

struct open_file {
	struct file_id id;
	struct binary *binary;
	const struct isa *isa; /* of bare code, which has no binary */
	struct decoder decoder;
	int fd; /* -1 for the vDSO */
	void *bytes;
	struct stat status;
	s64 used_us;
};

u64 file_stamp(const struct stat *status)
{
	return hash_u64(hash_u64((u64)status->st_size) ^ timespec_ns(status->st_mtim)) ?: 1;
}

static void file_close(struct open_file *file)
{
	g_clear_pointer(&file->binary, binary_free);
	decoder_close(&file->decoder);
	if (file->bytes)
		munmap(file->bytes, (size_t)file->status.st_size);
	fd_close(&file->fd);
	g_free(file);
}

static struct binary *binary_over(const void *bytes, size_t size, const struct file_id *id)
{
	return binary_new_alone(elf_file_new(g_bytes_new_static(bytes, size), ""), id);
}

/* Takes over @fd. A read-only mapping does not count as memory, however large the file is. */
static struct open_file *file_open(const struct finder_request *request, int fd,
				   const struct record_image *vdso)
{
	struct open_file *file = g_new0(struct open_file, 1);
	const struct file_id *id = &request->id;

	file->id = *id;
	file->fd = fd;
	if (file_id_is_same(id, &vdso->id)) {
		file->binary = binary_over(vdso->contents.bytes, vdso->contents.size, id);
	} else if (fd >= 0 && sandbox_fstat(fd, &file->status)) {
		size_t size = (size_t)file->status.st_size;
		void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
		struct cursor member;

		file->bytes = bytes == MAP_FAILED ? NULL : bytes;
		member = member_bytes(cursor_over(file->bytes, file->bytes ? size : 0),
				      request->member_offset);
		if (file->bytes && request->register_set)
			file->isa = isa_of_registers(request->register_set);
		else
			file->binary = binary_over(member.at, cursor_left(&member), id);
	}
	if (file->binary || file->isa)
		return file;
	file_close(file);
	return NULL;
}

/* Answers from a file that was rewritten meanwhile must not be kept under the old identity. */
static bool is_unchanged(const struct open_file *file)
{
	struct stat now;

	return !file->bytes ||
	       (sandbox_fstat(file->fd, &now) && file_stamp(&now) == file_stamp(&file->status));
}

/* Takes the file off @files, which has the one that was used last at its head. */
static struct open_file *file_take(GQueue *files, const struct file_id *id)
{
	for (GList *link = files->head; link; link = link->next) {
		struct open_file *file = link->data;

		if (file_id_is_same(&file->id, id)) {
			g_queue_delete_link(files, link);
			if (is_unchanged(file))
				return file;
			file_close(file);
			break;
		}
	}
	return NULL;
}

static void idle_close(GQueue *files)
{
	s64 oldest_us = g_get_monotonic_time() - IDLE_S * G_USEC_PER_SEC;

	for (struct open_file *file; (file = g_queue_peek_tail(files)) &&
				     (file->used_us < oldest_us || files->length > MAX_OPEN_FILES);)
		file_close(g_queue_pop_tail(files));
}

static void rule_answer(struct binary *binary, u64 offset, enum pc_kind kind, struct buffer *reply)
{
	struct frame_rule rule;
	u64 before = 0, after = 0;
	bool has_row;

	binary_rule(binary, offset, kind, &rule);
	if (binary_take_doubt(binary)) {
		rule.flags |= RULE_IS_IN_DOUBT;
		answer_put_row(reply, (struct answer_row){});
		answer_put_rule(reply, &rule);
		return;
	}
	has_row = binary_rule_row(binary, offset, kind, &rule, &before, &after);
	answer_put_row(reply, (struct answer_row){ has_row, (u16)MIN(before, UINT16_MAX),
						   (u16)MIN(after, UINT16_MAX) });
	answer_put_rule(reply, &rule);
}

static void bare_code_answer(struct open_file *file, u64 question, struct buffer *reply)
{
	struct code_span code = { file->isa, &file->decoder, file->bytes, 0,
				  (u64)file->status.st_size };
	struct frame_rule rule;

	generated_rule_derive(&code, question_offset(question), question_kind(question), &rule);
	answer_put_row(reply, (struct answer_row){});
	if (rule.kind == RULE_JIT)
		rule = (struct frame_rule){ .kind = RULE_NONE };
	answer_put_rule(reply, &rule);
}

static void question_answer(struct open_file *file, u64 question, struct buffer *reply)
{
	struct binary *binary = file->binary;

	if (!binary) {
		bare_code_answer(file, question, reply);
		return;
	}
	if (question_kind(question) != QUESTION_CALL) {
		rule_answer(binary, question_offset(question), question_kind(question), reply);
		return;
	}
	answer_put_row(reply, (struct answer_row){});
	answer_put_call(reply, binary_call_before(binary, question_offset(question)));
}

static bool questions_answer(struct open_file *file, const u64 *questions, size_t count,
			     struct buffer *reply)
{
	buffer_byte(reply, true);
	buffer_varint(reply, file->bytes ? file_stamp(&file->status) : 0);
	for (size_t i = 0;
	     i < count && buffer_size(reply) < FINDER_MAX_REPLY_SIZE - 2 * ANSWER_MAX_SIZE; i++)
		question_answer(file, questions[i], reply);
	return is_unchanged(file);
}

static bool request_serve(int socket, GQueue *files, const struct record_image *vdso,
			  struct buffer *reply)
{
	const size_t head_size = offsetof(struct finder_request, questions);
	struct finder_request request;
	auto_close int fd = -1;
	ssize_t size = packet_receive(socket, &request, sizeof(request), &fd);
	struct open_file *file;

	if (size < (ssize_t)head_size)
		return size < 0 && errno == EAGAIN;
	file = file_take(files, &request.id) ?: file_open(&request, g_steal_fd(&fd), vdso);
	buffer_clear(reply);
	if (file && questions_answer(file, request.questions,
				     ((size_t)size - head_size) / sizeof(u64), reply)) {
		file->used_us = g_get_monotonic_time();
		g_queue_push_head(files, file);
	} else {
		g_clear_pointer(&file, file_close);
		buffer_clear(reply);
		buffer_byte(reply, false);
	}
	return packet_send(socket, reply->bytes, buffer_size(reply), -1);
}

void rule_finder_run(int socket, const struct record_image *vdso)
{
	const struct timeval idle = { IDLE_S };
	GQueue files = G_QUEUE_INIT;
	struct buffer reply = {};

	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &idle, sizeof(idle));
	if (!sandbox_enter(MAX_MEMORY))
		return;
	while (request_serve(socket, &files, vdso, &reply))
		idle_close(&files);
	g_queue_clear_full(&files, (GDestroyNotify)file_close);
	buffer_deinit(&reply);
}
