// SPDX-License-Identifier: GPL-2.0-only
/* Tests the bytes in which unwind rules travel and are saved, and the sandbox that finds them. */
#include <dlfcn.h>
#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/packet.h"
#include "linux/sandbox.h"
#include "record/rules/rule_set.h"
#include "resolve/binary.h"
#include "support/unit.h"
#include "unwind/unwind_info.h"

#define RBP 6
#define RSP 7
#define RIP 16
#define MOST_OPS 128
#define QUESTIONS 3000
#define PAGE 4096

static struct cursor bytes_of(const struct buffer *buffer)
{
	return cursor_over(buffer->bytes, buffer_size(buffer));
}

/* The one answer that @buffer has. */
static struct cursor answer_in(const struct buffer *buffer)
{
	struct cursor in = bytes_of(buffer), answer = answer_take(&in);

	assert_false(in.failed || cursor_left(&in));
	return answer;
}

static struct rule_answer *rule_pass(const struct frame_rule *rule)
{
	struct buffer bytes = {};
	struct rule_answer *answer;

	answer_put_rule(&bytes, rule);
	answer = answer_decode(answer_in(&bytes));
	buffer_deinit(&bytes);
	assert_non_null(answer);
	return answer;
}

static struct frame_rule plain_rule(s32 frame_size)
{
	struct frame_rule rule = { RULE_STATED, RIP, 1,
				   .cfa = { REGISTER_IN_REGISTER, .base = RSP,
					    .offset = frame_size },
				   .registers = { { REGISTER_SAVED, RIP, .offset = -8 } } };

	rule_mark_plain(&rule);
	return rule;
}

static u32 below(GRand *chance, u32 limit)
{
	return (u32)g_rand_int_range(chance, 0, (s32)limit);
}

static u64 any_number(GRand *chance)
{
	return (u64)((s64)((u64)g_rand_int(chance) << 32 | g_rand_int(chance)) >>
		     below(chance, 64));
}

static bool has_ops(const struct register_rule *how)
{
	return how->kind == REGISTER_IS_EXPRESSION || how->kind == REGISTER_AT_EXPRESSION;
}

static struct register_rule any_register_rule(GRand *chance, const Dwarf_Op *ops)
{
	struct register_rule how = { (u8)below(chance, REGISTER_LOST + 1),
				     (u8)below(chance, ISA_MAX_REGISTERS), (u16)any_number(chance),
				     .offset = (s32)any_number(chance) };

	if (has_ops(&how)) {
		how.op_count = below(chance, 4);
		how.ops = ops + below(chance, 4);
	}
	return how;
}

/* @ops has room for 8. */
static struct frame_rule any_rule(GRand *chance, Dwarf_Op *ops)
{
	struct frame_rule rule = { (u8)below(chance, RULE_NONE + 1),
				   (u8)below(chance, ISA_MAX_REGISTERS),
				   .flags = (u8)below(chance, 8) & ~RULE_IS_PLAIN,
				   .cfa_addend = (s32)any_number(chance) };

	for (size_t i = 0; i < 8; i++)
		ops[i] = (Dwarf_Op){ (u8)(DW_OP_lit0 + below(chance, 100)), any_number(chance),
				     any_number(chance) };
	rule.cfa = any_register_rule(chance, ops);
	for (u32 left = below(chance, ISA_MAX_REGISTERS + 1); left; left--)
		rule_add(&rule, any_register_rule(chance, ops));
	return rule;
}

static void assert_same_register_rule(const struct register_rule *a, const struct register_rule *b)
{
	assert_memory_equal(a, b, offsetof(struct register_rule, ops));
	for (u32 i = 0; has_ops(a) && i < a->op_count; i++) {
		assert_int_equal(a->ops[i].atom, b->ops[i].atom);
		assert_int_equal(a->ops[i].number, b->ops[i].number);
		assert_int_equal(a->ops[i].number2, b->ops[i].number2);
	}
}

static void assert_is_rule(const struct rule_answer *answer, const struct frame_rule *rule)
{
	assert_non_null(answer);
	assert_int_equal(answer->state, ANSWER_RULE);
	assert_memory_equal(answer->rule, rule, offsetof(struct frame_rule, cfa));
	assert_same_register_rule(&answer->rule->cfa, &rule->cfa);
	for (u8 i = 0; i < rule->count; i++)
		assert_same_register_rule(&answer->rule->registers[i], &rule->registers[i]);
}

static void any_rule_comes_back_as_it_was(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);

	for (int i = 0; i < 2000; i++) {
		Dwarf_Op ops[8];
		struct frame_rule rule = i % 10 ? any_rule(chance, ops) : plain_rule(i);
		g_autofree struct rule_answer *answer = rule_pass(&rule);

		assert_is_rule(answer, &rule);
	}
}

static void calls_and_none_come_back(void **state)
{
	struct buffer bytes = {};
	struct cursor in;

	for (enum call_kind kind = 0; kind <= CALL_UNSEEN; kind++) {
		answer_put_call(&bytes, kind);
		answer_put_none(&bytes);
	}
	in = bytes_of(&bytes);
	for (enum call_kind kind = 0; kind <= CALL_UNSEEN; kind++) {
		g_autofree struct rule_answer *call = answer_decode(answer_take(&in));
		g_autofree struct rule_answer *none = answer_decode(answer_take(&in));

		assert_int_equal(call->state, ANSWER_CALL);
		assert_int_equal(call->call, kind);
		assert_int_equal(none->state, ANSWER_NONE);
	}
	buffer_deinit(&bytes);
}

static enum answer_state state_of_expression(Dwarf_Op op, u32 count)
{
	Dwarf_Op ops[MOST_OPS + 1];
	struct frame_rule rule = { .cfa = { REGISTER_IS_EXPRESSION, .op_count = count, ops } };
	g_autofree struct rule_answer *answer = NULL;

	for (u32 i = 0; i < count; i++)
		ops[i] = op;
	answer = rule_pass(&rule);
	return answer->state;
}

static void a_rule_that_could_take_long_is_left_to_the_reader(void **state)
{
	const Dwarf_Op wide = { DW_OP_bregx, (u64)1 << 62, (u64)1 << 62 };

	assert_int_equal(state_of_expression((Dwarf_Op){ DW_OP_nop }, MOST_OPS), ANSWER_RULE);
	assert_int_equal(state_of_expression((Dwarf_Op){ DW_OP_nop }, MOST_OPS + 1), ANSWER_NONE);
	assert_int_equal(state_of_expression((Dwarf_Op){ DW_OP_bra }, 1), ANSWER_NONE);
	assert_int_equal(state_of_expression((Dwarf_Op){ DW_OP_skip }, 1), ANSWER_NONE);
	assert_int_equal(state_of_expression(wide, MOST_OPS), ANSWER_NONE);
}

static bool is_valid(const u8 *bytes, size_t size)
{
	g_autofree struct rule_answer *answer = answer_decode(cursor_over(bytes, size));

	return answer;
}

static void an_answer_out_of_bounds_is_refused(void **state)
{
	enum {
		STATE,
		KIND,
		RETURN,
		COUNT,
		CFA_KIND = 6,
		CFA_REGISTER,
		OPS = 9,
		ATOM,
		SIZE = 13
	};
	static const u8 sound[SIZE + 1] = {
		ANSWER_RULE, [CFA_KIND] = REGISTER_IS_EXPRESSION, [OPS] = 1, [ATOM] = DW_OP_lit0
	};
	static const u8 faults[][2] = {
		{ STATE, ANSWER_PENDING },
		{ KIND, RULE_JIT },
		{ RETURN, ISA_MAX_REGISTERS },
		{ COUNT, 1 },
		{ CFA_KIND, REGISTER_LOST + 1 },
		{ CFA_REGISTER, ISA_MAX_REGISTERS },
		{ OPS, 2 },
		{ ATOM, DW_OP_bra },
		{ ATOM, DW_OP_skip },
	};
	u8 crowded[ANSWER_MAX_SIZE] = { ANSWER_RULE, [COUNT] = ISA_MAX_REGISTERS };

	for (size_t size = 0; size <= sizeof(sound); size++)
		assert_int_equal(is_valid(sound, size), size == SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
		u8 bytes[SIZE];

		memcpy(bytes, sound, SIZE);
		bytes[faults[i][0]] = faults[i][1];
		assert_false(is_valid(bytes, SIZE));
	}
	assert_true(is_valid(crowded, CFA_KIND + 4 * (1 + crowded[COUNT])));
	crowded[COUNT]++;
	assert_false(is_valid(crowded, CFA_KIND + 4 * (1 + crowded[COUNT])));
	assert_false(is_valid((u8[]){ ANSWER_CALL, CALL_UNSEEN + 1 }, 2));
}

/* The fast paths read a plain rule's slots without looking where they are. */
static void a_rule_is_not_plain_on_its_own_word(void **state)
{
	struct frame_rule above = plain_rule(16), understated = plain_rule(16);
	g_autofree struct rule_answer *first = NULL, *second = NULL;

	rule_add(&above, (struct register_rule){ REGISTER_SAVED, RBP, .offset = -7 });
	first = rule_pass(&above);
	assert_false(first->rule->flags & RULE_IS_PLAIN);

	rule_add(&understated, (struct register_rule){ REGISTER_SAVED, RBP, .offset = -4096 });
	second = rule_pass(&understated);
	assert_int_equal(second->rule->saved_size, 4096);
}

static bool row_learn(struct rule_set *set, u64 question, struct answer_row row, s32 frame_size)
{
	struct frame_rule rule = plain_rule(frame_size);
	struct buffer bytes = {};
	struct cursor in;
	bool is_added;

	answer_put_row(&bytes, row);
	answer_put_rule(&bytes, &rule);
	in = bytes_of(&bytes);
	row = answer_take_row(&in);
	is_added = rule_set_add(set, question, row, answer_take(&in));
	buffer_deinit(&bytes);
	return is_added;
}

static bool frame_learn(struct rule_set *set, u64 question, s32 frame_size)
{
	return row_learn(set, question, (struct answer_row){}, frame_size);
}

/* 0 if it is not known. */
static s32 frame_size_of(const struct rule_set *set, u64 question)
{
	const struct rule_answer *answer = rule_set_find(set, question);

	return answer ? answer->rule->cfa.offset : 0;
}

/* They reach from the first question to the last. */
static u64 question_of(u32 index)
{
	return index == QUESTIONS - 1 ? ((u64)1 << QUESTION_BITS) - 1 : (u64)index * index * index;
}

static void each_recording_adds_to_what_was_saved(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);
	s32 known[QUESTIONS] = {};
	struct buffer saved = {};

	for (u32 recording = 0; recording < 11; recording++) {
		struct rule_set *set = rule_set_new(bytes_of(&saved));

		buffer_clear(&saved);
		assert_false(rule_set_save(set, &saved));
		for (u32 learnt = 0; learnt < 1U << recording;) {
			u32 index = recording == 1 ? learnt * (QUESTIONS - 1) :
						     below(chance, QUESTIONS);

			learnt += !known[index];
			known[index] = known[index] ?: 1 + (s32)below(chance, 50);
			assert_true(frame_learn(set, question_of(index), known[index]));
		}
		for (u32 index = 0; index < QUESTIONS; index++)
			assert_int_equal(frame_size_of(set, question_of(index)), known[index]);
		assert_true(rule_set_save(set, &saved));
		rule_set_free(set);
	}
	buffer_deinit(&saved);
}

/* Rows that overlap and pass the ends of pages. A byte keeps the first answer that it got. */
static void a_row_answers_for_its_bytes_alone(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(3);
	struct rule_set *set = rule_set_new((struct cursor){});
	s32 known[3 * PAGE] = {};
	struct buffer saved = {};

	for (s32 size = 1; size < 400; size++) {
		u32 at = below(chance, G_N_ELEMENTS(known)), kind = below(chance, PC_MISSTATED);
		struct answer_row row = { true, (u16)below(chance, 40), (u16)below(chance, 40) };

		assert_true(row_learn(set, question_make(at + pc_bias(kind), kind), row, size));
		if (known[at])
			continue;
		known[at] = size;
		for (u32 i = at + 1; i <= at + row.after && i % PAGE && !known[i]; i++)
			known[i] = size;
		for (u32 i = at; at - i < row.before && i % PAGE && !known[i - 1]; i--)
			known[i - 1] = size;
	}
	assert_true(rule_set_save(set, &saved));
	rule_set_free(set);
	set = rule_set_new(bytes_of(&saved));
	for (u32 at = 0; at < G_N_ELEMENTS(known); at++) {
		assert_int_equal(frame_size_of(set, question_make(at, PC_INTERRUPTED)), known[at]);
		assert_int_equal(frame_size_of(set, question_make(at + 1, PC_RETURN)), known[at]);
		assert_null(rule_set_find(set, question_make(at, PC_MISSTATED)));
		assert_null(rule_set_find(set, question_make(at, QUESTION_CALL)));
	}
	rule_set_free(set);
	buffer_deinit(&saved);
}

static void assert_has_rule(struct binary *binary, u64 at, const struct frame_rule *rule)
{
	for (enum pc_kind kind = 0; kind < PC_MISSTATED; kind++) {
		struct frame_rule found;

		binary_rule(binary, at + pc_bias(kind), kind, &found);
		assert_memory_equal(&found, rule, rule_stored_size(rule));
	}
}

/* The collector takes a row's word for bytes at which the reader would look for itself. */
static void a_row_of_the_c_library_has_one_rule(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(4);
	struct elf_section text;
	struct elf_file *file;
	struct binary *binary;
	struct file_id id;
	Dl_info library;
	u32 rows = 0;

	assert_true(dladdr(gnu_get_libc_version(), &library));
	file = elf_file_new(file_map(library.dli_fname), "");
	assert_true(elf_file_find_section(file, ".text", &text));
	id = file_id_of_bytes(elf_file_bytes(file));
	binary = binary_new_alone(file, &id);
	for (int i = 0; i < 1500; i++) {
		u64 at = text.header.sh_offset + below(chance, (u32)text.header.sh_size);
		enum pc_kind kind = below(chance, PC_MISSTATED);
		struct frame_rule rule;
		u64 before, after;

		binary_rule(binary, at + pc_bias(kind), kind, &rule);
		if (!binary_rule_row(binary, at + pc_bias(kind), kind, &rule, &before, &after))
			continue;
		rows++;
		assert_has_rule(binary, at - before, &rule);
		assert_has_rule(binary, at - before + below(chance, (u32)(before + after + 1)),
				&rule);
		assert_has_rule(binary, at + after, &rule);
	}
	assert_true(rows || unwind_info_isa(binary_unwind_info(binary))->rules_may_lag);
	binary_free(binary);
}

static void equal_answers_are_kept_once(void **state)
{
	struct rule_set *set = rule_set_new((struct cursor){});

	assert_true(frame_learn(set, 1, 16) && frame_learn(set, 2, 32) && frame_learn(set, 3, 16));
	assert_ptr_equal(rule_set_find(set, 1), rule_set_find(set, 3));
	assert_ptr_not_equal(rule_set_find(set, 1), rule_set_find(set, 2));
	rule_set_free(set);
}

static void a_set_takes_no_invalid_answer_or_question(void **state)
{
	struct rule_set *set = rule_set_new((struct cursor){});
	const struct answer_row no_row = {};
	struct buffer saved = {};

	assert_false(rule_set_add(set, 1, no_row, cursor_over((u8[]){ ANSWER_PENDING }, 1)));
	assert_false(rule_set_add(set, 1, no_row, (struct cursor){ .failed = true }));
	assert_false(frame_learn(set, (u64)1 << QUESTION_BITS, 16));
	assert_null(rule_set_find(set, 1));
	assert_false(rule_set_save(set, &saved));
	rule_set_free(set);
}

/* Of a set with two answers and two spans of calls. The arguments are the second of each. */
static bool loads(u8 call, u16 first, u16 last, u16 number, size_t cut)
{
	struct buffer saved = {};
	struct rule_set *set;
	bool is_loaded;

	buffer_varint(&saved, 2);
	answer_put_call(&saved, CALL_DIRECT);
	answer_put_call(&saved, call);
	buffer_append(&saved, (u8[]){ QUESTION_CALL, 2 }, 2);
	buffer_append(&saved, (u16[]){ 5, 7, 0, 0, first, last, number, 0 }, 8 * sizeof(u16));
	set = rule_set_new(cursor_over(saved.bytes, buffer_size(&saved) - cut));
	is_loaded = rule_set_find(set, question_make(6, QUESTION_CALL));
	assert_true(frame_learn(set, question_make(25, PC_RETURN), 16));
	assert_int_equal(frame_size_of(set, question_make(25, PC_RETURN)), 16);
	rule_set_free(set);
	buffer_deinit(&saved);
	return is_loaded;
}

static void a_saved_set_with_any_fault_is_empty(void **state)
{
	assert_true(loads(CALL_NONE, 8, PAGE - 1, 1, 0));
	assert_false(loads(CALL_DIRECT, 8, 9, 1, 0));
	assert_false(loads(CALL_UNSEEN + 1, 8, 9, 1, 0));
	assert_false(loads(CALL_NONE, 7, 9, 1, 0));
	assert_false(loads(CALL_NONE, 9, 8, 1, 0));
	assert_false(loads(CALL_NONE, 8, PAGE, 1, 0));
	assert_false(loads(CALL_NONE, 8, 9, 2, 0));
	for (size_t cut = 1; cut <= 25; cut++)
		assert_false(loads(CALL_NONE, 8, 9, 1, cut));
}

static void a_packet_carries_a_descriptor_only_to_who_asks(void **state)
{
	int sockets[2], fd;
	char text[8];

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), errno);
	assert_true(packet_send(sockets[0], "one", 4, sockets[0]));
	assert_true(packet_send(sockets[0], "two", 4, -1));
	assert_true(packet_send(sockets[0], "three", 6, sockets[0]));
	close(sockets[0]);

	assert_int_equal(packet_receive(sockets[1], text, sizeof(text), &fd), 4);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	close(fd);
	assert_int_equal(packet_receive(sockets[1], text, sizeof(text), &fd), 4);
	assert_int_equal(fd, -1);
	assert_int_equal(packet_receive(sockets[1], text, sizeof(text), NULL), 6);
	assert_string_equal(text, "three");
	/* No copy of the other end is left. */
	assert_false(packet_send(sockets[1], "four", 5, -1));
	close(sockets[1]);
}

/* Returns 0, or the number of the first call that is not refused. Each would be harmless. */
static int calls_try(void)
{
	static const long calls[] = { SYS_openat, SYS_newfstatat, SYS_socket, SYS_connect,
				      SYS_execve, SYS_write,	  SYS_ioctl,  SYS_prctl,
				      SYS_getpid, SYS_unlinkat };

	for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
		if (syscall(calls[i], -1L, 0L, 0L, 0L) != -1 || errno != ENOSYS)
			return (int)i + 1;
	return 0;
}

static void the_sandbox_refuses_paths_sockets_and_programs(void **state)
{
	int fd = open(".", O_RDONLY), status;
	pid_t pid = fork();
	struct stat unused;

	if (!pid)
		syscall(SYS_exit_group,
			sandbox_enter(64 * MIB) && sandbox_fstat(fd, &unused) ? calls_try() : 99);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_rule_comes_back_as_it_was),
		cmocka_unit_test(calls_and_none_come_back),
		cmocka_unit_test(a_rule_that_could_take_long_is_left_to_the_reader),
		cmocka_unit_test(an_answer_out_of_bounds_is_refused),
		cmocka_unit_test(a_rule_is_not_plain_on_its_own_word),
		cmocka_unit_test(each_recording_adds_to_what_was_saved),
		cmocka_unit_test(a_row_answers_for_its_bytes_alone),
		cmocka_unit_test(a_row_of_the_c_library_has_one_rule),
		cmocka_unit_test(equal_answers_are_kept_once),
		cmocka_unit_test(a_set_takes_no_invalid_answer_or_question),
		cmocka_unit_test(a_saved_set_with_any_fault_is_empty),
		cmocka_unit_test(a_packet_carries_a_descriptor_only_to_who_asks),
		cmocka_unit_test(the_sandbox_refuses_paths_sockets_and_programs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
