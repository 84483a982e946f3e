// SPDX-License-Identifier: GPL-2.0-only
/* Preloaded with CPUS=N, it claims that many CPUs, and lists each new thread's name in "threads".
 */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

struct start {
	void *(*run)(void *context);
	void *context;
};

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cpus)
{
	CPU_ZERO_S(size, cpus);
	for (int cpu = 0; cpu < atoi(getenv("CPUS")); cpu++)
		CPU_SET_S(cpu, size, cpus);
	return 0;
}

static void *run_and_list(void *context)
{
	struct start start = *(struct start *)context;
	void *result = start.run(start.context);
	FILE *list = fopen("threads", "a");
	char name[16];

	pthread_getname_np(pthread_self(), name, sizeof(name));
	fprintf(list, "%s\n", name);
	fclose(list);
	free(context);
	return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		   void *context)
{
	typeof(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
	struct start *start = malloc(sizeof(*start));

	*start = (struct start){ run, context };
	return create(thread, attributes, run_and_list, start);
}
