// SPDX-License-Identifier: GPL-2.0-only
// Adds up the samples that the filters let through.

/**
 * For each entry, whether the track filters keep it.
 * @param {Series} series
 */
function keptEntries(series) {
  const entries = series.entries(), kept = new Uint8Array(entries.count).fill(1);

  for (const dimension of filteredDimensions(series)) {
    const ids = entries[dimension], wanted = new Uint8Array(trackCount(dimension));

    for (const id of state.tracks[dimension])
      wanted[id] = 1;
    for (let i = 0; i < kept.length; i++)
      kept[i] &= wanted[ids[i]];
  }
  return kept;
}

/**
 * Adds up the entries of the chosen range. Of a wait, only the part within it counts.
 * @param {Series} series @param {Uint32Array} keys by entry @param {number} keyCount
 * @param {Uint8Array} [kept]
 */
function sumEntries(series, keys, keyCount, kept) {
  const entries = series.entries(), sums = new Tallies(keyCount);
  const { from, until } = state.range ?? { from: 0, until: Infinity };

  for (let i = 0; i < entries.count && entries.timeUs[i] < until; i++) {
    const time = entries.timeUs[i];
    let weight = entries.weight[i];

    if (entries.kind[i])
      weight = Math.min(weight, (until - time) * 1000) - Math.max(from - time, 0) * 1000;
    if ((kept && !kept[i]) || (time < from && !(entries.kind[i] && weight > 0)))
      continue;
    const scale = entries.scale(i);

    sums.samples[keys[i]] += scale;
    sums.weight[keys[i]] += scale * weight;
  }
  return sums;
}

class Sums {
  /** @param {Series} series */
  constructor(series, isFiltered = false) {
    const { tree } = profile;

    this.series = series;
    this.isFiltered = isFiltered;
    this.isEstimate = isFiltered && series.entries().threshold > 0;
    this.kept = isFiltered ? keptEntries(series) : undefined;
    /** By node, like the next. */
    this.self = isFiltered ?
      sumEntries(series, series.entries().node, tree.size, this.kept) : series.totals();
    this.total = new Tallies(0, this.self.samples.slice(), this.self.weight.slice());
    for (let node = tree.size - 1; node > 0; node--)
      this.total.add(tree.parent[node], this.total, node);
    this.samples = this.total.samples[0];
    this.weight = this.total.weight[0];
    this.functions = once(() => {
      const { self, total } = this.by(profile.names.length, (node) => tree.fn[node]);

      return { self, total: (!isFiltered && series.functionTotals()) || total };
    });
  }

  /**
   * Groups the nodes. A sample counts once for a total, however often its stack has the key.
   * @param {number} keyCount @param {(node: number) => number} keyOf negative for none
   */
  by(keyCount, keyOf) {
    const self = new Tallies(keyCount), total = new Tallies(keyCount);
    const countedUntil = new Uint32Array(keyCount), { size, end } = profile.tree;

    for (let node = 1; node < size; node++) {
      const key = this.total.samples[node] ? keyOf(node) : -1;

      if (key < 0)
        continue;
      self.add(key, this.self, node);
      if (node >= countedUntil[key]) {
        total.add(key, this.total, node);
        countedUntil[key] = end[node];
      }
    }
    return { self, total };
  }

  modules() {
    const { module, tree } = profile;

    return this.by(profile.raw.modules.length, (node) => module[tree.fn[node]]);
  }

  /**
   * The totals of a function's callers and callees, by function.
   * @param {number} chosen
   */
  neighbours(chosen) {
    const { fn, parent } = profile.tree, count = profile.names.length;

    return {
      callers: this.by(count, (node) => fn[node] === chosen ? fn[parent[node]] : -1).total,
      callees: this.by(count, (node) => fn[parent[node]] === chosen ? fn[node] : -1).total,
    };
  }

  /** @param {Dimension} dimension */
  tracks(dimension) {
    const keys = this.series.entries()[dimension];

    return sumEntries(this.series, keys, trackCount(dimension), this.kept);
  }

  /** @param {number} weight */
  share(weight) {
    return shareOf(weight, this.weight);
  }

  /**
   * "12.00% · 3.00 ms · 12 samples"
   * @param {number} weight @param {number} samples
   */
  describe(weight, samples) {
    return `${formatShare(this.share(weight))} · ${formatWeight(weight)} · ` +
      formatPlural(samples, this.series.noun);
  }
}

const cpuCount = once(() => 1 + Math.max(0, ...profile.series.map((series) =>
  series.entries().cpu.reduce((most, cpu) => Math.max(most, cpu), 0))));

/** @param {Dimension} dimension */
function trackCount(dimension) {
  if (dimension === "cpu")
    return cpuCount();
  if (dimension === "process")
    return profile.processes.length;
  if (dimension === "kind")
    return profile.waits?.raw.kinds?.length ?? 1;
  return profile.timeline[`${dimension}s`]?.length ?? 1;
}

const wholeSums = memoize(() => state.series, () => new Sums(chosenSeries()));

const chosenSums = memoize(() => [state.series, state.range, state.tracks], () =>
  state.range || filteredDimensions(chosenSeries()).length ?
    new Sums(chosenSeries(), true) : wholeSums());
