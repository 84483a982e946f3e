/* SPDX-License-Identifier: GPL-2.0-only */
/* Reads the name and the lines of a Java method from its Method structure, and remembers them. */
#pragma once

#include "runtime/hotspot/reuse.h"

struct method_line {
	u32 bci; /* the index of its first bytecode */
	u32 line;
	u32 frame_id; /* of an interpreted frame at this line, once there has been one */
};

struct java_method {
	struct tenure tenure;

	char *identity; /* its class, name and descriptor, as the JVM spells them */
	char *name;
	char *file;
	u64 bytecode_addr;
	u32 bytecode_size;
	u64 pool_cache_addr;
	GArray *lines; /* of struct method_line, by index; the first starts at 0 */
};

struct method_cache;

struct method_cache *method_cache_new(struct jvm *jvm, struct reuse_watch *unloading);
void method_cache_free(struct method_cache *cache);

/* The method that was at @addr at @time_ns, or NULL. It is valid until the next call. */
struct java_method *method_find(struct method_cache *cache, u64 addr, u64 time_ns);
/* The one that is there, for code that has been sampled lately. */
struct java_method *method_now(struct method_cache *cache, u64 addr, u64 now_ns);

struct method_line *method_line_at(const struct java_method *method, u32 bci);
