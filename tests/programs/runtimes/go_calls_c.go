// SPDX-License-Identifier: GPL-2.0-only
// With go_work.go: more modes, which call C and are called back.
package main

// void c_spin(long rounds);
// void c_spin_without_fp(long rounds);
// void c_visit(long depth);
// void c_thread(void);
import "C"

func init() {
	modes["c"] = callC
	modes["c-no-fp"] = callCWithoutFP
	modes["callback"] = func() { visit(1) }
	modes["c-thread"] = func() { C.c_thread() }
}

//go:noinline
func callC() { C.c_spin(1000000) }

//go:noinline
func callCWithoutFP() { C.c_spin_without_fp(1000000) }

//go:noinline
func visit(depth C.long) { C.c_visit(depth) }

//export Visited
func Visited(depth C.long) {
	if depth > 0 {
		visit(depth - 1)
	} else {
		heavy()
	}
}
