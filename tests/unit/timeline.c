// SPDX-License-Identifier: GPL-2.0-only
/* Processes, threads and mappings are known as they were at a sample's time. */
#include "capture/timeline/timeline.h"
#include "support/unit.h"

#define apply(timeline, type, member, ...) \
	timeline_apply(timeline, &(struct record){ type, .member = { __VA_ARGS__ } })

static struct sample_context context_at(const struct timeline *timeline, u32 pid, u32 tid,
					u64 time_ns)
{
	struct sample_context context;

	timeline_context(timeline, pid, tid, time_ns, &context);
	return context;
}

static const struct mapping *mapping_at(const struct timeline *timeline, u32 pid, u64 addr,
					u64 time_ns)
{
	const struct process *process = timeline_process(timeline, pid, time_ns);

	return process ? address_space_find(&process->space, addr, time_ns) : NULL;
}

static const char *path_at(const struct timeline *timeline, u32 pid, u64 addr, u64 time_ns)
{
	const struct mapping *mapping = mapping_at(timeline, pid, addr, time_ns);

	return mapping ? mapping->file->path : "nothing";
}

/* Process 10 is a shell from time 100 on. */
static int shell_setup(void **state)
{
	*state = timeline_new();
	apply(*state, RECORD_EXEC, task, 100, 10, 10, "sh");
	apply(*state, RECORD_MAPPING, mapping, 100, 10, 0x1000, 0x1000, 0, "/bin/sh");
	return 0;
}

static int shell_teardown(void **state)
{
	timeline_free(*state);
	return 0;
}

#define PAGES 24
#define STEPS 300

static u64 stamp_at(struct timeline *timeline, u32 pid, u64 time_ns)
{
	return address_space_stamp(&timeline_process(timeline, pid, time_ns)->space, time_ns);
}

static void a_fork_shares_mappings_until_either_side_changes_them(void **state)
{
	apply(*state, RECORD_FORK, task, 200, 11, 11, .parent_pid = 10, .parent_tid = 10);
	assert_int_not_equal(stamp_at(*state, 10, 200), 0);
	assert_int_equal(stamp_at(*state, 11, 200), stamp_at(*state, 10, 200));
	apply(*state, RECORD_MAPPING, mapping, 300, 11, 0x1000, 0x10, 0, "/child");
	apply(*state, RECORD_MAPPING, mapping, 300, 10, 0x1800, 0x10, 0, "/parent");
	assert_string_equal(path_at(*state, 11, 0x1000, 299), "/bin/sh");
	assert_string_equal(path_at(*state, 11, 0x1000, 300), "/child");
	assert_string_equal(path_at(*state, 10, 0x1000, 300), "/bin/sh");
	assert_string_equal(path_at(*state, 11, 0x1800, 300), "/bin/sh");
	assert_int_not_equal(stamp_at(*state, 11, 300), stamp_at(*state, 10, 300));
	assert_int_equal(stamp_at(*state, 11, 299), 0);
}

static void mappings_agree_with_a_page_by_page_model(void **state)
{
	static const char *const paths[] = { "/a", "/b", "/c" };
	static struct {
		const char *path;
		u64 file_offset;
	} model[STEPS][PAGES];
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (u64 step = 1; step < STEPS; step++) {
		u64 first = (u64)g_rand_int_range(random, 0, PAGES);
		u64 end = first + (u64)g_rand_int_range(random, 1, 8);
		u64 offset = first + (u64)g_rand_int_range(random, 0, 2);
		const char *path = paths[g_rand_int_range(random, 0, 3)];

		end = MIN(end, PAGES);
		apply(*state, RECORD_MAPPING, mapping, 100 + step, 20, first, end - first, offset,
		      path);
		for (u64 page = 0; page < PAGES; page++)
			model[step][page] = model[step - 1][page];
		for (u64 page = first; page < end; page++) {
			model[step][page].path = path;
			model[step][page].file_offset = offset + page - first;
		}
	}
	for (u64 step = 0; step < STEPS; step++) {
		timeline_forget(*state, 100 + step);
		for (u64 page = 0; page < PAGES; page++) {
			const struct mapping *found = mapping_at(*state, 20, page, 100 + step);

			assert_string_equal(path_at(*state, 20, page, 100 + step),
					    model[step][page].path ?: "nothing");
			if (found)
				assert_int_equal(found->file_offset + page - found->addr,
						 model[step][page].file_offset);
		}
	}
}

static void a_fork_inherits_and_an_exec_starts_afresh(void **state)
{
	apply(*state, RECORD_FORK, task, 200, 11, 11, NULL, 10, 10);
	apply(*state, RECORD_MAPPING, mapping, 250, 10, 0x5000, 0x1000, 0, "/late.so");
	apply(*state, RECORD_EXEC, task, 300, 11, 11, "ls");
	apply(*state, RECORD_MAPPING, mapping, 310, 11, 0x1000, 0x1000, 0, "/bin/ls");

	assert_string_equal(path_at(*state, 11, 0x1800, 199), "nothing");
	assert_string_equal(path_at(*state, 11, 0x1800, 299), "/bin/sh");
	assert_string_equal(path_at(*state, 11, 0x5800, 299), "nothing");
	assert_string_equal(path_at(*state, 11, 0x1800, 305), "nothing");
	assert_string_equal(path_at(*state, 11, 0x1800, 310), "/bin/ls");
	assert_string_equal(context_at(*state, 11, 11, 299).thread_name, "sh");
	assert_string_equal(context_at(*state, 11, 11, 300).thread_name, "ls");
	assert_int_equal(timeline_process(*state, 11, 300)->start_ns, 200);
	assert_int_equal(timeline_process(*state, 11, 299)->exec_count, 0);
	assert_int_equal(timeline_process(*state, 11, 300)->exec_count, 1);
}

static void a_reused_pid_is_another_process(void **state)
{
	apply(*state, RECORD_FORK, task, 200, 11, 11, NULL, 10, 10);
	apply(*state, RECORD_MAPPING, mapping, 210, 11, 0x5000, 0x1000, 0, "/own.so");
	apply(*state, RECORD_EXIT, task, 220, 11, 11);
	apply(*state, RECORD_FORK, task, 300, 11, 11, NULL, 10, 10);

	assert_string_equal(path_at(*state, 11, 0x5000, 230), "/own.so");
	assert_string_equal(path_at(*state, 11, 0x5000, 300), "nothing");
	assert_int_equal(timeline_process(*state, 11, 230)->start_ns, 200);
	assert_int_equal(timeline_process(*state, 11, 300)->start_ns, 300);
}

static void a_process_lives_until_its_last_thread_exits(void **state)
{
	apply(*state, RECORD_FORK, task, 200, 10, 11, NULL, 10, 10);
	apply(*state, RECORD_EXIT, task, 300, 10, 10);
	timeline_forget(*state, 10 * NS_PER_S);
	assert_string_equal(path_at(*state, 10, 0x1000, 10 * NS_PER_S), "/bin/sh");
	assert_null(context_at(*state, 10, 10, 10 * NS_PER_S).thread_name);

	apply(*state, RECORD_EXIT, task, 11 * NS_PER_S, 10, 11);
	timeline_forget(*state, 12 * NS_PER_S);
	assert_string_equal(context_at(*state, 10, 11, 12 * NS_PER_S).thread_name, "sh");
	timeline_forget(*state, 14 * NS_PER_S);
	assert_null(timeline_process(*state, 10, UINT64_MAX));
}

static void a_gap_hides_mappings_until_their_process_is_restated(void **state)
{
	apply(*state, RECORD_GAP, gap, 200, 300);
	apply(*state, RECORD_FORK, task, 350, 11, 11, NULL, 10, 10);
	apply(*state, RECORD_PROCESS, task, 400, 10, 10, "sh", .start_ns = 90);
	apply(*state, RECORD_MAPPING, mapping, 400, 10, 0x1000, 0x1000, 0, "/other");

	assert_false(context_at(*state, 10, 10, 199).in_gap);
	assert_true(context_at(*state, 10, 10, 200).in_gap);
	assert_true(context_at(*state, 77, 77, 250).in_gap);
	assert_true(context_at(*state, 10, 10, 399).in_gap);
	assert_string_equal(path_at(*state, 11, 0x1000, 360), "nothing");
	assert_false(context_at(*state, 10, 10, 400).in_gap);
	assert_string_equal(path_at(*state, 10, 0x1000, 400), "/other");
	assert_int_equal(timeline_process(*state, 10, 400)->start_ns, 100);
	assert_int_equal(timeline_process(*state, 10, 400)->exec_count, 1);
}

static void the_later_of_two_pauses_holds(void **state)
{
	apply(*state, RECORD_PAUSE, pause, 200, 0, true);
	apply(*state, RECORD_PAUSE, pause, 300, 10, false);
	apply(*state, RECORD_PAUSE, pause, 400, 0, true);
	apply(*state, RECORD_PAUSE, pause, 500, 0, false);
	apply(*state, RECORD_PAUSE, pause, 600, 10, true);

	assert_false(context_at(*state, 10, 10, 199).paused);
	assert_true(context_at(*state, 10, 10, 200).paused);
	assert_false(context_at(*state, 10, 10, 300).paused);
	assert_true(context_at(*state, 77, 77, 300).paused);
	assert_true(context_at(*state, 10, 10, 400).paused);
	assert_false(context_at(*state, 10, 10, 599).paused);
	assert_true(context_at(*state, 10, 10, 600).paused);
	assert_false(context_at(*state, 77, 77, 600).paused);
}

static void tasks_nest(void **state)
{
	apply(*state, RECORD_SPAN_BEGIN, task, 200, 10, 10, "outer");
	apply(*state, RECORD_SPAN_BEGIN, task, 300, 10, 10, "inner");
	for (int i = 0; i < 3; i++)
		apply(*state, RECORD_SPAN_END, task, 400 + 100 * (u64)i, 10, 10);

	assert_null(context_at(*state, 10, 10, 199).task);
	assert_string_equal(context_at(*state, 10, 10, 299).task, "outer");
	assert_string_equal(context_at(*state, 10, 10, 399).task, "inner");
	assert_string_equal(context_at(*state, 10, 10, 499).task, "outer");
	assert_null(context_at(*state, 10, 10, 500).task);
}

static void apply_to(void *timeline, const struct record *record)
{
	timeline_apply(timeline, record);
}

static void a_restatement_rebuilds_the_present(void **state)
{
	struct timeline *copy = timeline_new();
	struct sample_context context;

	apply(*state, RECORD_FORK, task, 200, 10, 11, NULL, 10, 10);
	apply(*state, RECORD_NAME, task, 210, 10, 11, "worker");
	apply(*state, RECORD_EXIT, task, 220, 10, 10);
	apply(*state, RECORD_SPAN_BEGIN, task, 230, 10, 11, "solve");
	apply(*state, RECORD_SPAN_BEGIN, task, 230, 10, 0, "frame");
	apply(*state, RECORD_PAUSE, pause, 240, 0, true);
	apply(*state, RECORD_PAUSE, pause, 250, 10, false);
	apply(*state, RECORD_RUN, run, 260, 3);
	timeline_restate(*state, 300, apply_to, copy);

	context = context_at(copy, 10, 11, 300);
	assert_string_equal(context.thread_name, "worker");
	assert_string_equal(context.task, "solve");
	assert_string_equal(context.frame, "frame");
	assert_string_equal(context.process->name, "sh");
	assert_int_equal(context.process->start_ns, 100);
	assert_int_equal(context.process->exec_count, 1);
	assert_int_equal(context.process->running_threads, 1);
	assert_int_equal(context.run, 3);
	assert_false(context.paused);
	assert_true(context_at(copy, 77, 77, 300).paused);
	assert_string_equal(path_at(copy, 10, 0x1000, 300), "/bin/sh");
	timeline_free(copy);
}

#define shell_test(name) cmocka_unit_test_setup_teardown(name, shell_setup, shell_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		shell_test(mappings_agree_with_a_page_by_page_model),
		shell_test(a_fork_shares_mappings_until_either_side_changes_them),
		shell_test(a_fork_inherits_and_an_exec_starts_afresh),
		shell_test(a_reused_pid_is_another_process),
		shell_test(a_process_lives_until_its_last_thread_exits),
		shell_test(a_gap_hides_mappings_until_their_process_is_restated),
		shell_test(the_later_of_two_pauses_holds),
		shell_test(tasks_nest),
		shell_test(a_restatement_rebuilds_the_present),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
