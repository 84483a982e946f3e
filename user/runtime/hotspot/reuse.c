// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/reuse.h"

#include "base/clock.h"

/* For changes that no watch shows, such as the redefinition of a class. */
#define LONGEST_TRUST_NS (10 * NS_PER_S)

#define PERF_MEMORY_SIZE (64 * KIB)
#define UNLOADED_COUNTER "java.cls.unloadedClasses"

static void watch_check(struct reuse_watch *watch, struct jvm *jvm)
{
	bool is_first = !watch->checked_ns;
	u8 bytes[LAYOUT_MAX_SIZE];

	watch->checked_ns = monotonic_ns();
	if (memory_read(&jvm->memory, watch->addr, bytes, watch->size) &&
	    memcmp(bytes, watch->bytes, watch->size) != 0) {
		memcpy(watch->bytes, bytes, watch->size);
		watch->changed_ns = is_first ? 0 : monotonic_ns();
	}
}

/* Among the counters that jstat shows, whose format is fixed. 0 with -XX:-UsePerfData. */
static u64 unloaded_counter_find(struct jvm *jvm)
{
	enum {
		FIRST_ENTRY = 24,
		ENTRY_SIZE = 0,
		ENTRY_NAME = 4,
		ENTRY_DATA = 16
	};
	u64 addr = memory_word(&jvm->memory, jvm->layout.perf_start_addr);
	g_autofree u8 *buffer = g_malloc(PERF_MEMORY_SIZE);
	struct cursor rest = jvm_read(jvm, addr, buffer, PERF_MEMORY_SIZE);

	cursor_take(&rest, member_read(rest, FIRST_ENTRY, 4));
	while (member_read(rest, ENTRY_SIZE, 4)) {
		struct cursor entry = cursor_split(&rest, member_read(rest, ENTRY_SIZE, 4));
		struct cursor name = entry;

		cursor_take(&name, member_read(entry, ENTRY_NAME, 4));
		if (g_str_equal(cursor_string(&name), UNLOADED_COUNTER))
			return addr + (u64)(entry.at - buffer) + member_read(entry, ENTRY_DATA, 4);
	}
	return 0;
}

/* Only a collection unloads classes, so their count will do too. */
void reuse_watch_unloading(struct reuse_watch *watch, struct jvm *jvm)
{
	if (watch->size)
		return;
	*watch = (struct reuse_watch){ unloaded_counter_find(jvm), sizeof(u32) };
	if (!watch->addr) {
		watch->addr = memory_word(&jvm->memory, jvm->layout.java_heap_addr) +
			      jvm->layout.collection_count;
		watch->grace_ns = REUSE_GRACE_NS;
	}
	watch_check(watch, jvm);
}

u64 reuse_watch_postpone(struct reuse_watch *watch, struct jvm *jvm, u64 since_ns)
{
	watch_check(watch, jvm);
	return MAX(since_ns, MIN(watch->changed_ns, watch->checked_ns - watch->grace_ns));
}

bool tenure_lasts(struct tenure *tenure, struct jvm *jvm, u64 time_ns)
{
	u64 checked_ns = tenure->sampled_ns + LONGEST_TRUST_NS;

	if (time_ns <= tenure->checked_ns)
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(tenure->watches) && tenure->watches[i]; i++) {
		struct reuse_watch *watch = tenure->watches[i];

		if (time_ns > watch->checked_ns)
			watch_check(watch, jvm);
		/* What was dead at the last change may still have looked whole when it was read. */
		if (tenure->sampled_ns < watch->changed_ns)
			return false;
		checked_ns = MIN(checked_ns, watch->checked_ns);
	}
	tenure->checked_ns = MAX(tenure->checked_ns, checked_ns);
	return time_ns <= checked_ns;
}
