// SPDX-License-Identifier: GPL-2.0-only
/*
 * tally FILE...: counts the words of the files, with a thread for each, and prints the most
 * frequent. It is slow for two reasons, which docs/tutorial.md finds.
 */
#include <ctype.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BUCKETS 65536
#define LONGEST_WORD 63

struct entry {
	struct entry *next;
	long count;
	char word[];
};

struct table {
	struct entry *buckets[BUCKETS];
	pthread_mutex_t lock;
	atomic_int files_left;
};

struct reader {
	pthread_t thread;
	const char *path;
	struct table *table;
};

static unsigned int bucket_of(const char *word)
{
	unsigned int hash = 0;

	while (*word)
		hash = hash + (unsigned char)*word++;
	return hash % BUCKETS;
}

static struct entry *find(struct entry *entry, const char *word)
{
	while (entry && strcmp(entry->word, word) != 0)
		entry = entry->next;
	return entry;
}

static struct entry *insert(struct entry **bucket, const char *word)
{
	size_t size = strlen(word) + 1;
	struct entry *entry = calloc(1, sizeof(*entry) + size);

	if (!entry)
		err(1, "cannot add a word");
	memcpy(entry->word, word, size);
	entry->next = *bucket;
	return *bucket = entry;
}

static void count(struct table *table, const char *word)
{
	unsigned int bucket = bucket_of(word);
	struct entry *entry;

	pthread_mutex_lock(&table->lock);
	entry = find(table->buckets[bucket], word);
	if (!entry)
		entry = insert(&table->buckets[bucket], word);
	entry->count++;
	pthread_mutex_unlock(&table->lock);
}

static void *read_words(void *argument)
{
	struct reader *reader = argument;
	FILE *file = fopen(reader->path, "r");
	char word[LONGEST_WORD + 1];
	size_t length = 0;
	int character;

	if (!file)
		err(1, "%s", reader->path);
	do {
		character = getc_unlocked(file);
		if (isalnum(character) && length < LONGEST_WORD) {
			word[length++] = (char)tolower(character);
		} else if (length && !isalnum(character)) {
			word[length] = '\0';
			count(reader->table, word);
			length = 0;
		}
	} while (character != EOF);
	fclose(file);
	reader->table->files_left--;
	return NULL;
}

static void show_progress(const struct table *table)
{
	for (int seconds = 0; table->files_left; seconds++) {
		if (seconds >= 10)
			fprintf(stderr, "%d files to go\r", table->files_left);
		sleep(1);
	}
}

static void summarise(const struct table *table)
{
	const struct entry *top = NULL;
	long words = 0, distinct = 0;

	for (int i = 0; i < BUCKETS; i++) {
		for (const struct entry *entry = table->buckets[i]; entry; entry = entry->next) {
			words += entry->count;
			distinct++;
			if (!top || entry->count > top->count ||
			    (entry->count == top->count && strcmp(entry->word, top->word) < 0))
				top = entry;
		}
	}
	printf("%ld words, %ld distinct, most often '%s'\n", words, distinct, top ? top->word : "");
}

int main(int argc, char **argv)
{
	static struct table table = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct reader readers[argc];

	table.files_left = argc - 1;
	for (int i = 1; i < argc; i++) {
		readers[i] = (struct reader){ .path = argv[i], .table = &table };
		if (pthread_create(&readers[i].thread, NULL, read_words, &readers[i]))
			errx(1, "cannot start a thread");
	}
	show_progress(&table);
	for (int i = 1; i < argc; i++)
		pthread_join(readers[i].thread, NULL);
	summarise(&table);
	return 0;
}
