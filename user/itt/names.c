// SPDX-License-Identifier: MIT
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "names.h"

#define BUCKET_COUNT 4096

/* Lists that only grow, at the front. A name's number tells its bucket and its position there. */
static struct name *buckets[BUCKET_COUNT];

static int bucket_of(const char *text, size_t length)
{
	unsigned int hash = 0;

	for (size_t i = 0; i < length; i++)
		hash = hash * 31 + (unsigned char)text[i];
	return (int)(hash % BUCKET_COUNT);
}

static struct name *list_find(struct name *name, const char *text, size_t length)
{
	while (name && (strncmp(name->string.text, text, length) != 0 || name->string.text[length]))
		name = name->next;
	return name;
}

static struct name *name_new(const char *text, size_t length)
{
	struct name *name = calloc(1, sizeof(*name) + length + 1);

	if (!name)
		return NULL;
	name->string.text = name->domain.name = memcpy(name + 1, text, length);
	name->domain.enabled = 1;
	return name;
}

struct name *name_intern(const char *text, size_t length)
{
	int bucket = bucket_of(text, length);
	struct name *first = __atomic_load_n(&buckets[bucket], __ATOMIC_ACQUIRE);
	struct name *known, *made = NULL;

	while (!(known = list_find(first, text, length))) {
		made = made ?: name_new(text, length);
		if (!made)
			return NULL;
		made->next = first;
		made->number = (first ? first->number : bucket) + BUCKET_COUNT;
		if (__atomic_compare_exchange_n(&buckets[bucket], &first, made, false,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return made;
	}
	free(made);
	return known;
}

const struct name *name_by_number(int number)
{
	const struct name *name =
		__atomic_load_n(&buckets[(unsigned int)number % BUCKET_COUNT], __ATOMIC_ACQUIRE);

	while (name && name->number != number)
		name = name->next;
	return name;
}
