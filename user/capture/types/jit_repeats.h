/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the lines of a perf map that repeat a jitdump, which says more and has exact times. */
#pragma once

#include "base/table.h"
#include "capture/types/record.h"

static inline guint jit_symbol_hash(const void *key)
{
	const struct record_jit_symbol *symbol = key;

	return (guint)(hash_u64(symbol->addr + symbol->pid + g_str_hash(symbol->name)) >> 32);
}

static inline gboolean jit_symbols_equal(const void *left, const void *right)
{
	const struct record_jit_symbol *a = left, *b = right;

	return a->pid == b->pid && a->start_ns == b->start_ns && a->exec_count == b->exec_count &&
	       !a->runtime == !b->runtime && a->addr == b->addr && a->size == b->size &&
	       g_str_equal(a->name, b->name);
}

/* Note all symbols in it, and then ask. It points to them. */
static inline GHashTable *jit_repeats_new(void)
{
	return g_hash_table_new(jit_symbol_hash, jit_symbols_equal);
}

static inline void jit_repeats_note(GHashTable *exact, struct record_jit_symbol *symbol)
{
	if (symbol->flags & JIT_TIME_IS_EXACT)
		g_hash_table_add(exact, symbol);
}

static inline bool jit_repeats_have(GHashTable *exact, const struct record_jit_symbol *symbol)
{
	return !(symbol->flags & JIT_TIME_IS_EXACT) && g_hash_table_contains(exact, symbol);
}
