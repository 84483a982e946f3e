// SPDX-License-Identifier: GPL-2.0-only
// Spends its time in a method, for gccgo.
package main

type Tree struct{ crop uint64 }

func (tree *Tree) récolte_all(turns int) {
	for ; turns > 0; turns-- {
		tree.crop = tree.crop*tree.crop + 1
	}
}

func main() {
	new(Tree).récolte_all(200000000)
}
