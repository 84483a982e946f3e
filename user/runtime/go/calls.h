/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds calls in Go's machine code, to prove who has called a function that changes stacks. */
#pragma once

#include "runtime/go/pclntab.h"

/* The function that the direct call before @return_addr enters. */
bool go_callee_find(const struct go_table *table, u64 return_addr, struct go_function *callee);
/* The return address of @caller's first direct call of @callee_addr behind @addr; or 0. */
u64 go_call_find(const struct go_table *table, const struct go_function *caller, u64 addr,
		 u64 callee_addr);

/* Which call of systemstack() runs which function. x86-64 only. Zero it to start. */
struct go_system_calls {
	bool is_listed;
	struct table by_callee;
};

/* The return address of the only call that has systemstack() run the function at @addr; or 0. */
u64 go_system_call_find(struct go_system_calls *calls, const struct go_table *table, u64 addr);
