// SPDX-License-Identifier: GPL-2.0-only
/* dead_ends NAME MS [locked]: works that long below a frame that an unwinder may not pass. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../work.h"

#define PAGE_SIZE 65536

static long ms;

static KEPT void work(void)
{
	WORK(ms);
}

/* Without symbols and tables, nothing says where its return address is. */
static KEPT __attribute__((noreturn)) void endless(void)
{
	for (volatile long rounds = 0;; rounds++) {
		work();
		_exit(0);
	}
}

static KEPT void untouched(void)
{
	char array[3 * PAGE_SIZE / 4];

	KEEP(array);
	madvise((void *)(((unsigned long)array + 16383) & ~16383UL), 16384, MADV_DONTNEED);
	work();
	BARRIER();
}

static KEPT void far_below(char *caller_frame, int advice)
{
	char room[2 * PAGE_SIZE];
	unsigned long page = (unsigned long)getpagesize();

	memset(room, 1, sizeof(room));
	KEEP(room);
	madvise((void *)(((unsigned long)caller_frame & -page) - page), 3 * page, advice);
	work();
	_exit(0);
}

/* Its callers' return addresses leave the memory, for swap or for good. */
static KEPT void forgotten(int advice)
{
	char room[PAGE_SIZE];

	far_below(room + sizeof(room), advice);
	BARRIER();
}

/* Keeps those pages away from the arguments and the environment. */
static KEPT void padded(int advice)
{
	char room[2 * PAGE_SIZE];

	KEEP(room);
	forgotten(advice);
	BARRIER();
}

/* Both call their argument. One clears the frame pointer, and the other keeps a frame. */
#ifdef __aarch64__
static const unsigned int bare_code[] = { 0xa9bf7bfd, 0xd280001d, 0xd63f0000, 0xa8c17bfd,
					  0xd65f03c0 };
static const unsigned int framed_code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					    0xd65f03c0 };
#else
static const char bare_code[] = "\x55\x31\xed\xff\xd7\x5d\xc3";
static const char framed_code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif

static KEPT void generated(const void *code, size_t size)
{
	((void (*)(void (*)(void)))generate(code, size))(work);
	BARRIER();
}

int main(int argc, char **argv)
{
	ms = strtol(argv[2], NULL, 10);
	if (argc > 3)
		mlockall(MCL_CURRENT | MCL_FUTURE);
	if (!strcmp(argv[1], "endless"))
		endless();
	if (!strcmp(argv[1], "untouched"))
		untouched();
	if (!strcmp(argv[1], "swapped"))
		padded(MADV_PAGEOUT);
	if (!strcmp(argv[1], "dropped"))
		padded(MADV_DONTNEED);
	if (!strcmp(argv[1], "bare_jit"))
		generated(bare_code, sizeof(bare_code));
	if (!strcmp(argv[1], "framed_jit"))
		generated(framed_code, sizeof(framed_code));
	return 0;
}
