/* SPDX-License-Identifier: GPL-2.0-only */
/* One running JVM, and the allowance that bounds what it can make the collector read. */
#pragma once

#include "runtime/hotspot/layout.h"
#include "runtime/live_runtime.h"

struct jvm {
	struct process_memory memory; /* the host's, charged to @credit */
	const struct runtime_host *host;
	const struct jvm_image *image;
	struct jvm_layout layout;
	bool keeps_fp; /* as with -XX:+PreserveFramePointer */
	s64 credit;    /* in reads */
	u64 credited_ns;
};

void jvm_init(struct jvm *jvm, const struct jvm_image *image, const struct runtime_host *host);

/* Ask before each bounded job that reads. */
bool jvm_has_credit(struct jvm *jvm);
/* For work other than reading, in the time of that many reads. */
void jvm_charge(struct jvm *jvm, u64 reads);

static inline bool jvm_image_holds(const struct jvm *jvm, u64 addr)
{
	return addr - jvm->host->bias < jvm->image->size;
}

/* As many of the bytes as can be read, in @buffer. */
struct cursor jvm_read(struct jvm *jvm, u64 addr, void *buffer, size_t size);
/* All the bytes, for g_free(). NULL if they are none, over @most_size or unreadable. */
void *jvm_copy(struct jvm *jvm, u64 addr, u64 size, u64 most_size);
/* A short C string, for g_free(); NULL if there is none. */
char *jvm_string(struct jvm *jvm, u64 addr);
