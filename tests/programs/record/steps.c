// SPDX-License-Identifier: GPL-2.0-only
/*
 * steps NAME[=ARGUMENT]...: does what each step of the table below says, in turn. Lengths are
 * milliseconds of CPU time, so that the samples to expect do not depend on the machine's load.
 */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../work.h"

#define BURST 200000

static long number(const char *text)
{
	return strtol(text, NULL, 10);
}

#define WORKER(name)                               \
	static KEPT void name(const char *ms)      \
	{                                          \
		FOR_CPU_MS(number(ms), 1)          \
			MULTIPLY(BURST, __LINE__); \
	}

WORKER(first)
WORKER(second)
WORKER(in_thread)
WORKER(in_child)
DEFINE_MULTIPLIER(light, 1)
DEFINE_MULTIPLIER(heavy, 3)

/* Rounds of one length could keep step with the sampling period. */
static KEPT void ratio(const char *ms)
{
	FOR_CPU_MS(number(ms), 1) {
		long turns = BURST + random() % (4L * BURST);

		light(turns);
		heavy(3 * turns);
	}
}

static void await(const char *unused)
{
	char line[16];

	puts("ready");
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		exit(0);
}

static int is_holding;

/* From here on, a new thread or child awaits before it works. */
static void hold(const char *unused)
{
	is_holding = 1;
}

static void *thread_run(void *ms)
{
	prctl(PR_SET_NAME, "helper");
	if (is_holding)
		await(NULL);
	in_thread(ms);
	return NULL;
}

static void thread(const char *ms)
{
	pthread_t id;

	pthread_create(&id, NULL, thread_run, (void *)ms);
	pthread_join(id, NULL);
}

static void child(const char *ms)
{
	if (!fork()) {
		if (is_holding)
			await(NULL);
		in_child(ms);
		_exit(0);
	}
	wait(NULL);
}

static void spawn(const char *script)
{
	pid_t pid;

	if (!posix_spawnp(&pid, "sh", NULL, NULL, (char *[]){ "sh", "-c", (char *)script, NULL },
			  environ))
		waitpid(pid, NULL, 0);
}

static void *sleeper_run(void *unused)
{
	pause();
	return NULL;
}

static void sleepers(const char *count)
{
	pthread_t id;

	for (long left = number(count); left--;)
		pthread_create(&id, NULL, sleeper_run, NULL);
}

/* Each link works a little and starts the next, so that some thread is always new. */
static void *chain_run(void *unused)
{
	pthread_t id;

	pthread_detach(pthread_self());
	in_thread("2");
	pthread_create(&id, NULL, chain_run, NULL);
	return NULL;
}

static void chain(const char *unused)
{
	pthread_t id;

	pthread_create(&id, NULL, chain_run, NULL);
}

static void churn(const char *count)
{
	for (long left = number(count); left--;) {
		thread("0");
		child("0");
	}
}

/* A stack that neither a delta nor zstd can shrink. */
static KEPT void noise(const char *ms)
{
	volatile uint64_t words[4096];
	uint64_t x = 88172645463325252U;

	FOR_CPU_MS(number(ms), 1) {
		for (size_t i = 0; i < 8 * COUNT(words); i++) {
			x ^= x << 13;
			x ^= x >> 7;
			x ^= x << 17;
			words[i % COUNT(words)] = x;
		}
	}
}

static KEPT void deep(const char *ms)
{
	char room[100000];

	memset(room, 1, sizeof(room));
	KEEP(room);
	first(ms);
	KEEP(room);
}

static KEPT void syscalls(const char *ms)
{
	FOR_CPU_MS(number(ms), 100)
		syscall(SYS_getppid);
}

static KEPT void faults(const char *count)
{
	size_t page = (size_t)getpagesize(), size = page * (size_t)number(count);
	volatile char *pages =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)pages, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += page)
		pages[at] = 1;
}

static void mappings(const char *count)
{
	for (long left = number(count); left--;)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static void *library;

/* Closes the library from before, whose address the next one then gets. */
static void plugin(const char *path)
{
	if (library)
		dlclose(library);
	library = dlopen(path, RTLD_NOW);
}

static KEPT void in_plugin(const char *ms)
{
	void (*work)(long) = (void (*)(long))dlsym(library, "plugin_work");

	fprintf(stderr, "plugin at %p\n", (void *)work);
	FOR_CPU_MS(number(ms), 1)
		work(BURST);
}

/* Runs a long socket filter, which the kernel compiles to a function of its own. */
static void bpf(const char *ms)
{
	static struct bpf_insn code[4000];
	const size_t count = COUNT(code);
	static union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				       .prog_name = "sieve" };
	int pair[2], fd;

	for (size_t i = 1; i < count; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV, .imm = 3 };
	code[0] = code[count - 2] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV };
	code[count - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	attr.insn_cnt = count;
	attr.insns = (uintptr_t)code;
	attr.license = (uintptr_t) "GPL";
	fd = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) ||
	    setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &fd, sizeof(fd)))
		exit(1);
	FOR_CPU_MS(number(ms), 1)
		send(pair[0], "", 1, 0);
}

static void undumpable(const char *unused)
{
	prctl(PR_SET_DUMPABLE, 0);
}

static void leave(const char *status)
{
	exit((int)number(status));
}

static const struct {
	const char *name;
	void (*run)(const char *argument);
} steps[] = {
	{ "first", first },	  { "second", second },
	{ "ratio", ratio },	  { "thread", thread },
	{ "child", child },	  { "await", await },
	{ "sleepers", sleepers }, { "chain", chain },
	{ "churn", churn },	  { "noise", noise },
	{ "deep", deep },	  { "syscalls", syscalls },
	{ "faults", faults },	  { "mappings", mappings },
	{ "plugin", plugin },	  { "in_plugin", in_plugin },
	{ "bpf", bpf },		  { "exit", leave },
	{ "spawn", spawn },	  { "undumpable", undumpable },
	{ "hold", hold },
};

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		char *argument = argv[i];
		const char *name = strsep(&argument, "=");

		for (size_t step = 0; step < COUNT(steps); step++)
			if (!strcmp(name, steps[step].name))
				steps[step].run(argument);
	}
	return 0;
}
