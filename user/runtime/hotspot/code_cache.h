/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the blob at an address of the JVM's code cache, and remembers it while it lasts. */
#pragma once

#include "runtime/hotspot/code_blob.h"

struct code_cache;

struct code_cache *code_cache_new(struct jvm *jvm, struct reuse_watch *unloading);
void code_cache_free(struct code_cache *cache);

/* Whether @addr is in the space that the JVM has reserved for its code. */
bool code_cache_holds(struct code_cache *cache, u64 addr);

/*
 * The blob whose code held @addr at @time_ns, with that code and its pieces; or NULL. With
 * UINT64_MAX for a time, the present one.
 */
struct code_blob *code_cache_find(struct code_cache *cache, u64 addr, u64 time_ns);

/* The blobs that have been found stay valid until this is called. */
void code_cache_tidy(struct code_cache *cache);
