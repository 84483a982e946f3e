// SPDX-License-Identifier: GPL-2.0-only
/* threads COUNT ROUNDS: that many threads, all alive at once, sort and format numbers in rounds. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NUMBERS 1000

static pthread_barrier_t barrier;
static long rounds;

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static void *work(void *seed)
{
	unsigned int state = (unsigned int)(size_t)seed;
	int *numbers = calloc(NUMBERS, sizeof(*numbers));
	char text[32];

	for (long round = 0; numbers && round < rounds; round++) {
		for (int i = 0; i < NUMBERS; i++) {
			snprintf(text, sizeof(text), "%d", rand_r(&state));
			numbers[i] = (int)strtol(text, NULL, 10);
		}
		qsort(numbers, NUMBERS, sizeof(*numbers), compare);
		pthread_barrier_wait(&barrier);
	}
	free(numbers);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t *threads;
	size_t count;

	if (argc != 3)
		return 2;
	count = strtoul(argv[1], NULL, 10);
	rounds = strtol(argv[2], NULL, 10);
	threads = calloc(count, sizeof(*threads));
	if (!threads || pthread_barrier_init(&barrier, NULL, count))
		abort();
	for (size_t i = 0; i < count; i++) {
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			abort();
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}
