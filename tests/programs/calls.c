// SPDX-License-Identifier: GPL-2.0-only
/*
 * calls MODE N: known numbers of calls. "plain" calls brief() N times, slow() 10 times for 20 ms of
 * CPU time each, and the library's functions. In "family", 3 threads and 3 processes each call
 * brief() N times. "serve" calls it N times in a new thread for each line of input, and answers.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define RELATIVES 3

void library_use(void);

static KEPT long brief(long x)
{
	__asm__ volatile("" : "+r"(x));
	return x * x + 1;
}

static KEPT void *briefs(void *count)
{
	for (long i = 0; i < *(long *)count; i++)
		brief(i);
	return NULL;
}

static KEPT void slow(void)
{
	WORK(20);
}

static KEPT void never(void)
{
	puts("never");
}

static void in_thread(long *count)
{
	pthread_t thread;

	pthread_create(&thread, NULL, briefs, count);
	pthread_join(thread, NULL);
}

static void family(long *count)
{
	for (int i = 0; i < RELATIVES; i++) {
		if (!fork()) {
			briefs(count);
			_exit(0);
		}
		in_thread(count);
	}
	while (wait(NULL) > 0)
		continue;
}

static void serve(long *count)
{
	char line[80];

	while (puts("ready") >= 0 && !fflush(stdout) && fgets(line, sizeof(line), stdin))
		in_thread(count);
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "family")) {
		family(&count);
	} else if (!strcmp(argv[1], "serve")) {
		serve(&count);
	} else {
		briefs(&count);
		for (int i = 0; i < 10; i++)
			slow();
		library_use();
	}
	return 0;
}
