// SPDX-License-Identifier: GPL-2.0-only
#include "runtime/hotspot/reuse.h"

#include "base/clock.h"

/* For changes that no watch shows, such as the redefinition of a class. */
#define LONGEST_TRUST_NS (10 * NS_PER_S)
#define SUCCESSOR_SHARE 8

static void watch_check(struct reuse_watch *watch, struct jvm *jvm)
{
	u8 bytes[LAYOUT_MAX_SIZE];

	watch->checked_ns = monotonic_ns();
	if (memory_read(&jvm->memory, watch->addr, bytes, watch->size) &&
	    memcmp(bytes, watch->bytes, watch->size) != 0) {
		memcpy(watch->bytes, bytes, watch->size);
		watch->changed_ns = monotonic_ns();
	}
}

bool tenure_lasts(struct tenure *tenure, struct reuse_watch *watch, struct jvm *jvm, u64 time_ns)
{
	if (time_ns <= tenure->checked_ns)
		return true;
	if (time_ns > watch->checked_ns)
		watch_check(watch, jvm);
	/* What was dead already at the last change may still have looked whole when it was read. */
	if (tenure->sampled_ns < watch->changed_ns ||
	    time_ns - tenure->sampled_ns > LONGEST_TRUST_NS)
		return false;
	tenure->checked_ns = watch->checked_ns;
	return true;
}

void tenure_renew(struct tenure *tenure, u64 time_ns)
{
	tenure->checked_ns = monotonic_ns();
	tenure->sampled_ns = time_ns;
}

/*
 * The change came at some time since @old was last seen. Code has to fall idle, be collected and
 * be replaced, so the last part of that span is the successor's, and the rest is nobody's.
 */
void tenure_succeed(struct tenure *tenure, const struct tenure *old)
{
	u64 now_ns = monotonic_ns();

	tenure->since_ns =
		MAX(tenure->since_ns, now_ns - (now_ns - old->checked_ns) / SUCCESSOR_SHARE);
}
