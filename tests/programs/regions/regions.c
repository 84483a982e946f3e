// SPDX-License-Identifier: GPL-2.0-only
/*
 * regions STEP...: makes the calls of blip.h that the steps name, between spells of work.
 *
 *   pause  resume  task NAME  end  frame NAME  frame-end NAME  mark NAME  name NAME
 *   wanted MS  unwanted MS  other MS      work in the function of that name, by CPU time
 *   kernel MS                             work in the kernel
 *   await                                 print "ready", and read a line
 *   marking NAME                          set that mark again and again, until input comes
 *   repeat N ... done                     the steps between, N times
 *   fork ... done  thread ... done        the steps between, in a child that is waited for
 *   spawn ... done                        the same in a process that is not
 *   setuid UID  close-all
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <blip/blip.h>

#include "workers.h"

#define FILLED (MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE)

static char **steps_run(char **step, int is_live);

static void *thread_run(void *steps)
{
	return steps_run(steps, 1);
}

static int is(const char *word, const char *name)
{
	return !strcmp(word, name);
}

static char **block_run(char **step, int is_live)
{
	char **body = step + (is(*step, "repeat") ? 2 : 1);
	pthread_t thread;

	if (is_live && is(*step, "repeat")) {
		for (long i = atol(step[1]); i > 0; i--)
			steps_run(body, 1);
	} else if (is_live && is(*step, "thread")) {
		pthread_create(&thread, NULL, thread_run, body);
		pthread_join(thread, NULL);
	} else if (is_live) {
		pid_t child = fork();

		if (!child)
			_exit(!steps_run(body, 1));
		if (is(*step, "fork"))
			waitpid(child, NULL, 0);
	}
	return steps_run(body, 0);
}

static void call(const char *word, const char *argument)
{
	errno = EDOM;
	if (is(word, "pause"))
		blip_pause();
	else if (is(word, "resume"))
		blip_resume();
	else if (is(word, "task"))
		blip_task_begin(argument);
	else if (is(word, "end"))
		blip_task_end();
	else if (is(word, "frame"))
		blip_frame_begin(argument);
	else if (is(word, "frame-end"))
		blip_frame_end(argument);
	else if (is(word, "mark"))
		blip_mark(argument);
	else if (is(word, "name"))
		blip_thread_name(argument);
	else
		abort();
	if (errno != EDOM)
		abort();
}

static void step_run(const char *word, const char *argument)
{
	char byte = 0;

	if (is(word, "wanted")) {
		wanted(atof(argument));
	} else if (is(word, "unwanted")) {
		unwanted(atof(argument));
	} else if (is(word, "other")) {
		other(atof(argument));
	} else if (is(word, "kernel")) {
		FOR_CPU_MS(atol(argument), 1)
			munmap(mmap(NULL, 1 << 20, PROT_WRITE, FILLED, -1, 0), 1 << 20);
	} else if (is(word, "marking")) {
		while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 20))
			blip_mark(argument);
	} else if (is(word, "await")) {
		dprintf(STDOUT_FILENO, "ready\n");
		while (byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1)
			;
	} else if (is(word, "setuid")) {
		if (setuid((uid_t)atoi(argument)))
			abort();
	} else if (is(word, "close-all")) {
		closefrom(STDERR_FILENO + 1);
	} else {
		call(word, argument);
	}
}

static int is_among(const char *word, const char *const *names)
{
	while (*names && !is(word, *names))
		names++;
	return !!*names;
}

/* Returns what follows the block's "done". */
static char **steps_run(char **step, int is_live)
{
	static const char *const blocks[] = { "repeat", "fork", "spawn", "thread", NULL };
	static const char *const bare[] = { "pause", "resume", "end", "await", "close-all", NULL };

	while (*step && !is(*step, "done")) {
		if (is_among(*step, blocks)) {
			step = block_run(step, is_live);
			continue;
		}
		if (is_live)
			step_run(step[0], step[1]);
		step += is_among(*step, bare) ? 1 : 2;
	}
	return *step ? step + 1 : step;
}

int main(int argc, char **argv)
{
	steps_run(argv + (argc > 0), 1);
	while (wait(NULL) > 0)
		;
	return 0;
}
