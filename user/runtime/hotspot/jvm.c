// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/jvm.h"

#include "base/clock.h"

/* A read takes a microsecond or two. Attaching to a large server needs many at once. */
#define MOST_CREDIT 1000000
#define NS_PER_CREDIT 5000
#define BYTES_PER_CREDIT KIB
#define MAX_STRING_SIZE 128

static size_t charged_read(struct process_memory *memory, u64 addr, void *to, size_t size)
{
	struct jvm *jvm = (struct jvm *)memory;

	jvm_charge(jvm, 1 + size / BYTES_PER_CREDIT);
	return jvm->host->memory->read(jvm->host->memory, addr, to, size);
}

void jvm_init(struct jvm *jvm, const struct jvm_image *image, const struct runtime_host *host)
{
	*jvm = (struct jvm){
		{ charged_read }, host, image, .credit = MOST_CREDIT, .credited_ns = monotonic_ns()
	};
}

bool jvm_has_credit(struct jvm *jvm)
{
	u64 now_ns;

	if (jvm->credit > 0)
		return true;
	now_ns = monotonic_ns();
	jvm->credit += (s64)MIN((now_ns - jvm->credited_ns) / NS_PER_CREDIT, MOST_CREDIT);
	jvm->credited_ns = now_ns - (now_ns - jvm->credited_ns) % NS_PER_CREDIT;
	return jvm->credit > 0;
}

void jvm_charge(struct jvm *jvm, u64 reads)
{
	jvm->credit -= (s64)reads;
}

struct cursor jvm_read(struct jvm *jvm, u64 addr, void *buffer, size_t size)
{
	return cursor_over(buffer, charged_read(&jvm->memory, addr, buffer, size));
}

void *jvm_copy(struct jvm *jvm, u64 addr, u64 size, u64 most_size)
{
	g_autofree void *bytes = size <= most_size ? g_malloc(size) : NULL;

	return bytes && memory_read(&jvm->memory, addr, bytes, size) ? g_steal_pointer(&bytes) :
								       NULL;
}

char *jvm_string(struct jvm *jvm, u64 addr)
{
	char buffer[MAX_STRING_SIZE];
	struct cursor bytes = jvm_read(jvm, addr, buffer, sizeof(buffer));
	const char *text = cursor_string(&bytes);

	return *text ? g_strdup(text) : NULL;
}
