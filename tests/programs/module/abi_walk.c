// SPDX-License-Identifier: GPL-2.0-only
/* abi_walk SOURCE CASE: checks what walks give, how long they last, and what is refused. */
#include <pthread.h>
#include <sched.h>

#include "abi_walk.h"

#define ENOUGH 8
#define ROOMY (1 << 20)
#define REGISTERS_ASKED 36

static const char text[] = "thirteen byte";
static __thread uint64_t own_tid;
static pid_t watched;
static int wanted_tag; /* or -1 for no walk */
static unsigned int kinds_met;

static bool is_of_watched(const struct stack_record *record)
{
	if (record->pid != (uint32_t)watched)
		return false;
	CHECK((record->output ? record->output->tag : -1) == wanted_tag);
	return true;
}

static void watch(pid_t pid, int tag, record_visitor *visit)
{
	watched = pid;
	wanted_tag = tag;
	drain(NULL);
	await(ENOUGH, visit);
}

static void *stay_active(void *ready)
{
	own_tid = gettid();
	if (ready)
		pthread_barrier_wait(ready);
	for (;;)
		be_active();
	return NULL;
}

static pid_t active_child(void)
{
	pid_t pid = fork();

	if (!pid)
		stay_active(NULL);
	return pid;
}

static bool has_results(const struct stack_record *record)
{
	const __u64 *words = record->words;

	if (!is_of_watched(record))
		return false;
	CHECK(record->output->end == BLIP_WALK_END_STOP && record->output->word_count == 10);
	CHECK(words[0] == record->tid && words[1] == record->tid);
	CHECK(words[2] == 11 && words[3] == 22 && words[4] == 33);
	CHECK(!memcmp(words + 5, "thirteen byt\0\0\0", 16));
	CHECK(words[7] == 'h' && words[8] == 0x74726968 && words[9] == 0x206e656574726968);
	kinds_met |= 1 << (record->ring % 2 ? 2 : record->in_kernel);
	kinds_met |= 8 << (record->tid == record->pid);
	return true;
}

static void results(void)
{
	struct node {
		const struct node *next;
		uint16_t value, beside;
	} last = { NULL, 33, 1 }, middle = { &last, 22, 1 }, first = { &middle, 11, 1 };
	uint64_t tid_offset = ADDR(&own_tid) - ADDR(__builtin_thread_pointer());
	pthread_barrier_t ready;
	pthread_t thread;

	own_tid = gettid();
	KEEP(*(const volatile char *)text);
	pthread_barrier_init(&ready, NULL, 2);
	CHECK(!pthread_create(&thread, NULL, stay_active, &ready));
	pthread_barrier_wait(&ready);
	begin(ROOMY);
	CHECK(!set_walk(
		getpid(), 7, 80,
		PROGRAM(DO(THREAD_ID, 1), DO(EMIT, .base = 1), DO(THREAD_POINTER, 1),
			DO(LOAD, 1, 1, 8, .value = tid_offset), DO(EMIT, .base = 1),
			DO(MOVE, 1, .value = ADDR(&first)), DO(LOAD, 2, 1, 2, .value = 8),
			DO(EMIT, .base = 2), DO(LOAD, 1, 1, 8),
			DO(JUMP_IF_NOT_EQUAL, 1, .target = 6), DO(MOVE, 1, .value = 12),
			DO(COPY, 1, .value = ADDR(text)),
			DO(LOAD, 1, .size = 1, .value = ADDR(text + 1)), DO(EMIT, .base = 1),
			DO(LOAD, 1, .size = 4, .value = ADDR(text + 1)), DO(EMIT, .base = 1),
			DO(LOAD, 1, .size = 8, .value = ADDR(text + 1)), DO(EMIT, .base = 1),
			DO(STOP))));
	while (kinds_met != 31)
		watch(getpid(), 7, has_results);
}

static bool has_registers(const struct stack_record *record)
{
	if (!is_of_watched(record))
		return false;
	for (unsigned int i = 0; i < REGISTERS_ASKED; i++)
		CHECK(record->words[i] ==
		      (i < record->stack->register_count ? record->registers[i] : 0));
	kinds_met |= 1 << record->stack->register_set;
	return true;
}

static void ask_for_registers(pid_t pid)
{
	CHECK(!set_walk(pid, 1, 8 * REGISTERS_ASKED,
			PROGRAM(DO(THREAD_POINTER, 2), DO(USER_REGISTER, 2, 1), DO(EMIT, .base = 2),
				DO(ADD, 1, .value = 1),
				DO(JUMP_IF_BELOW, 1, .target = 1, .value = REGISTERS_ASKED),
				DO(STOP))));
}

static void registers(void)
{
	begin(ROOMY);
	ask_for_registers(getpid());
	watch(getpid(), 1, has_registers);
}

/* Returns once the child has its new memory, as the pipe closes after that. */
static pid_t child_running(const char *path, const char *argument)
{
	int ends[2];
	pid_t pid;
	char byte;

	CHECK(!pipe2(ends, O_CLOEXEC));
	pid = fork();
	if (!pid) {
		execl(path, path, source, argument, NULL);
		_exit(1);
	}
	close(ends[1]);
	CHECK(!read(ends[0], &byte, 1));
	close(ends[0]);
	return pid;
}

static void narrow_registers(void)
{
	begin(ROOMY);
	watched = child_running("./spin32", NULL);
	ask_for_registers(watched);
	watch(watched, 1, has_registers);
	end_child(watched);
	CHECK(kinds_met == 1 << BLIP_REGISTERS_I386 || kinds_met == 1 << BLIP_REGISTERS_ARM);
}

static enum blip_walk_end wanted_end;
static uint32_t wanted_words;

static bool has_end(const struct stack_record *record)
{
	if (!is_of_watched(record))
		return false;
	CHECK(record->output->end == wanted_end);
	CHECK(wanted_end == BLIP_WALK_END_RING || record->output->word_count == wanted_words);
	return true;
}

static void expect_end(enum blip_walk_end reason, uint32_t words, uint32_t max_output,
		       const struct blip_walk_instruction *instructions, size_t count)
{
	wanted_end = reason;
	wanted_words = words;
	CHECK(!set_walk(getpid(), 1, max_output, instructions, count));
	watch(getpid(), 1, has_end);
}

static void unreadable_memory(void)
{
	char *pages = mmap(NULL, 3 * getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *untouched = pages + getpagesize(), *forbidden = untouched + getpagesize();
	FILE *symbols = fopen("/proc/kallsyms", "r");
	unsigned long kernel_text = 0;
	unsigned char is_present;
	char line[256];

	while (kernel_text >> 63 == 0 && fgets(line, sizeof(line), symbols))
		kernel_text = strtoul(line, NULL, 16);
	*pages = *forbidden = 1;
	CHECK(kernel_text >> 63 && !mprotect(forbidden, 1, PROT_NONE));
	begin(ROOMY);
	const uint64_t addrs[] = { 0,		ADDR(untouched) - 4, ADDR(forbidden),
				   kernel_text, 1ULL << 55,	     -4ULL };

	for (size_t i = 0; i < COUNT(addrs); i++) {
		/* A run's first load is made in another way than its later ones. */
		for (uint8_t size = i == 1 ? 8 : 1; size <= 8; size *= 2)
			expect_end(BLIP_WALK_END_FAULT, 1, 8,
				   PROGRAM(DO(LOAD, 1, .size = 8, .value = ADDR(pages)), DO(EMIT),
					   DO(LOAD, 1, .size = size, .value = addrs[i]), DO(STOP)));
		expect_end(BLIP_WALK_END_FAULT, 1, 4096,
			   PROGRAM(DO(MOVE, 1, .value = 1024),
				   DO(COPY, 1, .target = 3, .value = addrs[i]), DO(STOP),
				   DO(HASH, 1, .target = 5, .value = addrs[i]), DO(STOP), DO(EMIT),
				   DO(LOAD, 1, .size = 8, .value = addrs[i]), DO(STOP)));
	}
	CHECK(!mincore(untouched, 1, &is_present) && !is_present);
}

static void budgets(void)
{
	KEEP(*(const volatile char *)text);
	begin(ROOMY);
	expect_end(BLIP_WALK_END_OUTPUT, 3, 24, PROGRAM(DO(EMIT), DO(JUMP_IF_EQUAL), DO(STOP)));
	expect_end(BLIP_WALK_END_BUDGET, BLIP_WALK_MAX_FAULTS, 4096,
		   PROGRAM(DO(MOVE, 1), DO(EMIT), DO(LOAD, 1, .size = 1, .target = 1), DO(STOP)));
	expect_end(
		BLIP_WALK_END_BUDGET, 0, 0,
		PROGRAM(DO(LOAD, 1, .size = 1, .value = ADDR(text)), DO(JUMP_IF_EQUAL), DO(STOP)));
	expect_end(BLIP_WALK_END_BUDGET, 0, 0, PROGRAM(DO(JUMP_IF_EQUAL), DO(STOP)));
	while (!client_totals(&client, 0).throttled)
		await(1, has_end);
	end();
	begin(BLIP_MIN_RING_SIZE);
	expect_end(BLIP_WALK_END_RING, 0, BLIP_WALK_MAX_OUTPUT,
		   PROGRAM(DO(EMIT), DO(JUMP_IF_EQUAL), DO(STOP)));
}

#define KEYS 40
static volatile uint64_t key;
static char definition[9000];
static bool is_defined[2 * MAX_CPUS][KEYS];
static unsigned int definitions;

/* Whatever the ring has lost, a key comes with its definition once, and never before it. */
static bool has_known_key(const struct stack_record *record)
{
	bool *known;

	if (!is_of_watched(record) || record->output->end != BLIP_WALK_END_STOP)
		return false;
	known = &is_defined[record->ring][record->words[0]];
	CHECK(*known == (record->output->word_count == 1));
	definitions += !*known;
	*known = true;
	return true;
}

static void define_keys(void)
{
	CHECK(!ioctl(client.device, BLIP_IOC_PAUSE));
	CHECK(!set_walk(
		getpid(), 1, 2 * sizeof(definition),
		PROGRAM(DO(LOAD, 1, .size = 8, .value = ADDR(&key)), DO(EMIT, .base = 1),
			DO(JUMP_IF_SEEN, 1, .target = 6), DO(MOVE, 2, .value = sizeof(definition)),
			DO(COPY, 2, .value = ADDR(definition)), DO(REMEMBER, 1), DO(STOP))));
	drain(NULL);
	memset(is_defined, 0, sizeof(is_defined));
	CHECK(!ioctl(client.device, BLIP_IOC_RESUME));
}

static void keys(void)
{
	memset(definition, 1, sizeof(definition));
	begin(BLIP_MIN_RING_SIZE);
	watched = getpid();
	wanted_tag = 1;
	define_keys();
	for (; key < KEYS - 1; key++) {
		be_active();
		if (key % 10 == 9)
			await(ENOUGH, has_known_key);
	}
	await(ENOUGH, has_known_key);
	define_keys();
	await(ENOUGH, has_known_key);

	memset(is_defined, 0, sizeof(is_defined));
	definitions = 0;
	watched = fork();
	if (!watched) {
		/* A fork clears the access flags, which some Arm cores set only in a fault. */
		memset(definition, key, sizeof(definition));
		stay_active(NULL);
	}
	await(ENOUGH, has_known_key);
	end_child(watched);
	CHECK(definitions);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

static void lifetime(void)
{
	pid_t child, replaced;
	pthread_t thread;

	begin(ROOMY);
	watch(getpid(), -1, is_of_watched);
	CHECK(!set_walk(getpid(), 1, 0, PROGRAM(DO(STOP))));
	child = active_child();
	CHECK(!set_walk(getpid(), 2, 0, PROGRAM(DO(STOP))));
	watch(child, 1, is_of_watched);
	end_child(child);

	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
	FAILS_WITH(execl("/etc/passwd", "", NULL), EACCES);
	watch(getpid(), 2, is_of_watched);

	replaced = child_running("/proc/self/exe", "stay_active");
	watch(replaced, -1, is_of_watched);
	end_child(replaced);

	CHECK(!set_walk(getpid(), 0, 0, NULL, 0));
	watch(getpid(), -1, is_of_watched);
}

static bool is_first_task(const struct stack_record *record)
{
	if (!is_of_watched(record))
		return false;
	CHECK(record->words[0] == 1);
	return true;
}

static void other_namespace(void)
{
	pid_t child;

	begin(ROOMY);
	CHECK(!unshare(CLONE_NEWPID));
	child = active_child();
	CHECK(!set_walk(child, 1, 8, PROGRAM(DO(THREAD_ID, 1), DO(EMIT, .base = 1), DO(STOP))));
	watch(child, 1, is_first_task);
	end_child(child);
}

#define REFUSES(field, value, errnum)                                                \
	do {                                                                         \
		struct blip_walk wrong = right;                                      \
                                                                                     \
		wrong.field = (value);                                               \
		FAILS_WITH(ioctl(client.device, BLIP_IOC_SET_WALK, &wrong), errnum); \
	} while (0)

static void refusals(void)
{
	static const struct blip_walk_instruction stops[BLIP_WALK_MAX_INSTRUCTIONS + 1];
	struct blip_walk right = { sizeof(right), 0,
				   getpid(),	  open_of(getpid(), "mem", O_RDONLY),
				   ADDR(stops),	  BLIP_WALK_MAX_INSTRUCTIONS };
	siginfo_t ended;
	pid_t child;

	client_init(&client, source);
	REFUSES(tag, 0, ENODATA);
	start(&client);
	REFUSES(tag, 0, EINVAL);
	finish(&client);

	begin(ROOMY);
	CHECK(!ioctl(client.device, BLIP_IOC_SET_WALK, &right));
	REFUSES(flags, 1, EINVAL);
	REFUSES(pid, 0x3fffff, ESRCH);
	REFUSES(pid, 2, EACCES);
	REFUSES(instructions, 8, EFAULT);
	REFUSES(instructions, ADDR(&(struct blip_walk_instruction[COUNT(stops)]){ { 99 } }),
		EINVAL);
	REFUSES(instruction_count, COUNT(stops), EINVAL);
	REFUSES(max_output, 4, EINVAL);
	REFUSES(max_output, BLIP_WALK_MAX_OUTPUT + 8, EINVAL);
	REFUSES(memory_fd, -1, EBADF);
	REFUSES(memory_fd, open_of(getpid(), "mem", O_PATH), EBADF);
	REFUSES(memory_fd, open_of(getpid(), "mem", O_WRONLY), EACCES);
	REFUSES(memory_fd, open_of(getpid(), "auxv", O_RDONLY), EACCES);
	REFUSES(memory_fd, open("mem", O_RDONLY | O_CREAT, 0600), EACCES);
	child = active_child();
	REFUSES(pid, child, EACCES);
	kill(child, SIGKILL);
	CHECK(!waitid(P_PID, child, &ended, WEXITED | WNOWAIT));
	REFUSES(pid, child, ESRCH);
	watch(getpid(), 0, is_of_watched);
}

static int sleep_for_ever(void *unused)
{
	return pause();
}

/* Children that share the memory are cheap. All but the last inherit the walk. */
static void most_processes(void)
{
	static char stacks[BLIP_WALK_MAX_PROCESSES][4096] __attribute__((aligned(16)));
	static pid_t children[BLIP_WALK_MAX_PROCESSES];
	const size_t last = COUNT(children) - 1;

	begin(ROOMY);
	CHECK(!ioctl(client.device, BLIP_IOC_PAUSE));
	CHECK(!set_walk(getpid(), 1, 0, PROGRAM(DO(STOP))));
	for (size_t i = 0; i <= last; i++) {
		children[i] = clone(sleep_for_ever, stacks + i + 1, CLONE_VM | SIGCHLD, NULL);
		CHECK(children[i] > 0);
	}
	FAILS_WITH(set_walk(children[last], 1, 0, PROGRAM(DO(STOP))), ENOSPC);
	for (int i = 0; i < 200; i++)
		CHECK(!set_walk(children[i], 2, 0, PROGRAM(DO(STOP))));
	end_child(children[0]);
	CHECK(!set_walk(children[last], 1, 0, PROGRAM(DO(STOP))));
	for (size_t i = 1; i <= last; i++)
		end_child(children[i]);
}

#define CASE(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(results),		 CASE(registers),	CASE(narrow_registers),
		CASE(unreadable_memory), CASE(budgets),		CASE(keys),
		CASE(lifetime),		 CASE(other_namespace), CASE(refusals),
		CASE(most_processes),
	};

	source = argv[1];
	if (!strcmp(argv[2], "stay_active"))
		stay_active(NULL);
	for (size_t i = 0; i < COUNT(cases); i++) {
		if (!strcmp(argv[2], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
