// SPDX-License-Identifier: GPL-2.0-only
// The boxes of a flame graph, whose children are made only when they are first needed.

/** Narrower boxes are left out, in pixels. */
const LEAST_BOX_WIDTH = 0.6;

/** One function on one call path. */
class Box {
  /** @param {BoxTree} tree @param {Box | null} parent @param {number} fn */
  constructor(tree, parent, fn) {
    this.tree = tree;
    this.parent = parent;
    this.fn = fn;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /**
     * Pairs of nodes of the profile: one that the box stands for, and the one whose samples it
     * counts, which in an inverted graph is the leaf.
     * @type {number[]}
     */
    this.members = [];
    this.weight = 0;
    /** @type {Box[] | undefined} */
    this.childBoxes = undefined;
    this.x = 0;
    this.width = 0;
  }

  /**
   * The box's weight, samples and self weight in these sums.
   * @param {Sums} sums
   */
  measure(sums) {
    const values = this.tree.valuesOf(sums), tally = { weight: 0, samples: 0, self: 0 };

    if (!this.parent)
      return { weight: sums.weight, samples: sums.samples, self: 0 };
    for (let i = 1; i < this.members.length; i += 2) {
      tally.weight += values.weight[this.members[i]];
      tally.samples += values.samples[this.members[i]];
      tally.self += sums.self.weight[this.members[i]];
    }
    return tally;
  }

  /** Heaviest first. */
  children() {
    if (this.childBoxes)
      return this.childBoxes;
    /** @type {Map<number, Box>} */
    const boxes = new Map();
    const { weight } = this.tree.valuesOf(this.tree.sums), { fn } = profile.tree;

    this.tree.visitNext(this, (node, origin) => {
      let box = boxes.get(fn[node]);

      if (!box)
        boxes.set(fn[node], box = new Box(this.tree, this, fn[node]));
      box.members.push(node, origin);
      box.weight += weight[origin];
    });
    return this.childBoxes = [...boxes.values()].filter((box) => box.weight > 0)
      .sort((a, b) => b.weight - a.weight);
  }

  /** The functions that lead to it, which outlast a change of the filters. */
  path() {
    const path = [];

    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent)
      path.push(box.fn);
    return path.reverse();
  }
}

class BoxTree {
  /**
   * @param {Sums} sums @param {boolean} isInverted
   * @param {Sums} other in a comparison, the other side: boxes can be measured in it too
   */
  constructor(sums, isInverted, other = sums) {
    this.sums = sums;
    this.other = other;
    this.isInverted = isInverted;
    this.root = new Box(this, null, NO_FUNCTION);
    this.root.members = [0, 0];
    this.root.weight = sums.weight;
  }

  /** @param {Sums} sums */
  valuesOf(sums) {
    return this.isInverted ? sums.self : sums.total;
  }

  /** @param {Box} box @param {(node: number, origin: number) => void} visit */
  visitNext({ members, depth }, visit) {
    const { parent, end, size } = profile.tree;
    const own = this.valuesOf(this.sums).samples, other = this.valuesOf(this.other).samples;

    if (this.isInverted && !depth) {
      for (let node = 1; node < size; node++)
        if (own[node] || other[node])
          visit(node, node);
      return;
    }
    for (let i = 0; i < members.length; i += 2) {
      const node = members[i];

      if (this.isInverted && parent[node])
        visit(parent[node], members[i + 1]);
      for (let next = node + 1; !this.isInverted && next < end[node]; next = end[next])
        if (own[next] || other[next])
          visit(next, next);
    }
  }

  /**
   * The box that is furthest along a path.
   * @param {number[]} path
   */
  find(path) {
    let box = this.root;

    for (const fn of path) {
      const next = box.children().find((child) => child.fn === fn);

      if (!next)
        break;
      box = next;
    }
    return box;
  }

  /**
   * Places the boxes in view, and returns them by depth, from left to right.
   * @param {Box} zoomed which gets the whole width, like its ancestors @param {number} width
   */
  layOut(zoomed, width) {
    /** @type {Box[][]} */
    const rows = [];
    const scale = shareOf(width, zoomed.weight);

    for (let box = /** @type {Box | null} */ (zoomed); box; box = box.parent)
      rows[box.depth] = [Object.assign(box, { x: 0, width })];
    for (let row = [zoomed]; row.length;) {
      rows[row[0].depth] = row;
      row = row.flatMap((parent) => {
        const wide = parent.children().filter((box) => box.weight * scale >= LEAST_BOX_WIDTH);
        let x = parent.x;

        for (const box of wide) {
          box.x = x;
          x += box.width = box.weight * scale;
        }
        return wide;
      });
    }
    return rows;
  }
}
