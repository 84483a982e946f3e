// SPDX-License-Identifier: GPL-2.0-only
// Spends its time in a method of a template.
module orchard;

struct Tree(T, string kind) {
	T crop;

	void harvest(int turns) {
		foreach (turn; 0 .. turns)
			crop = crop * crop + 1;
	}
}

void main() {
	Tree!(ulong, "apple") tree;
	tree.harvest(100_000_000);
}
