/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells whether what was read from the JVM still held at a sample's time, mostly without a read. */
#pragma once

#include "runtime/hotspot/jvm.h"

#define LATEST_SAMPLE_NS (2 * NS_PER_S)
/* Code that has run is not freed and replaced as soon as this, unless its class is unloaded. */
#define REUSE_GRACE_NS (50 * NS_PER_MS)

/* Bytes of the JVM that change before memory of some kind is used again. Set the first three. */
struct reuse_watch {
	u64 addr;
	u64 size;
	u64 grace_ns; /* for bytes that mostly change for other reasons */
	u64 checked_ns;
	u64 changed_ns; /* when a change was last noticed */
	u8 bytes[LAYOUT_MAX_SIZE];
};

/* Makes it the watch for the memory of classes, unless it is. The JVM must have run a method. */
void reuse_watch_unloading(struct reuse_watch *watch, struct jvm *jvm);
/* The later of @since_ns and the time from which the memory has had its present use. */
u64 reuse_watch_postpone(struct reuse_watch *watch, struct jvm *jvm, u64 since_ns);

/* What is known of the life of a method or a piece of code at its address. */
struct tenure {
	u64 since_ns;	/* before this the address may have had another use */
	u64 checked_ns; /* it lasted at least until then */
	u64 sampled_ns; /* of the last sample for which it was read, and which shows it in use */
	struct reuse_watch *watches[2]; /* of what may end it; NULL after the last */
};

/* False if it has to be read again for a sample of @time_ns. */
bool tenure_lasts(struct tenure *tenure, struct jvm *jvm, u64 time_ns);

/* It has been read for a sample of @time_ns, from @read_ns on. */
static inline void tenure_renew(struct tenure *tenure, u64 time_ns, u64 read_ns)
{
	tenure->checked_ns = read_ns;
	tenure->sampled_ns = time_ns;
}
