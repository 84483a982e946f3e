// SPDX-License-Identifier: GPL-2.0-only
// Spreads the samples and waits of a track (a thread, task, CPU or process) over pixel columns.

const GAP_PROBES = 1000;
/** The hue and chroma of a lock, I/O, sleep, waiting for a CPU, other waits and an event. */
const WAIT_COLOURS =
  [[10, 0.065], [230, 0.07], [250, 0.008], [290, 0.055], [150, 0.05], [95, 0.07]];

/** @param {number} kind */
function waitColour(kind) {
  const [hue, chroma] = WAIT_COLOURS[(kind - 1) % WAIT_COLOURS.length];

  return `oklch(${isDark() ? 0.42 : 0.89} ${chroma} ${hue})`;
}

const hasTasks = once(() => profile.timeline.tasks.some((_, id) => profile.isTask(id)));

/** @returns {TimeRange} */
const wholeTime = once(() => {
  const { from_us: from, until_us: until } = profile.timeline;

  return { from, until: Math.max(from, until) + 1 };
});

/**
 * For each track the indexes of its entries.
 * @param {Uint32Array} tracks @param {number} count
 */
function groupEntries(tracks, count) {
  const starts = new Uint32Array(count + 1), order = new Uint32Array(tracks.length);

  for (let i = 0; i < tracks.length; i++)
    starts[tracks[i] + 1]++;
  for (let id = 0; id < count; id++)
    starts[id + 1] += starts[id];
  const next = starts.slice();

  for (let i = 0; i < tracks.length; i++)
    order[next[tracks[i]]++] = i;
  return Array.from({ length: count }, (_, id) => order.subarray(starts[id], starts[id + 1]));
}

class Activity {
  /** @type {Map<Series, Activity>} */
  static known = new Map();

  /** @param {Series} series */
  static of(series) {
    const activity = Activity.known.get(series) ?? new Activity(series);

    Activity.known.set(series, activity);
    return activity;
  }

  /** @param {Series} series */
  constructor(series) {
    this.series = series;
    this.entries = series.entries();
    /** @type {Partial<Record<Dimension, Uint32Array[]>>} */
    this.groups = {};
    this.gapUs = series.raw.is_time ? 0 : this.usualGap();
  }

  /** For each entry, whether it is a sample. */
  samples = once(() => Uint8Array.from(this.entries.kind, (kind) => Number(!kind)));

  /** @param {Dimension} dimension */
  tracks(dimension) {
    return this.groups[dimension] ??=
      groupEntries(this.entries[dimension], trackCount(dimension));
  }

  /** The median time between two samples of a thread. */
  usualGap() {
    const { timeUs, count } = this.entries, gaps = [];
    const stride = Math.ceil(count / GAP_PROBES);

    for (const track of this.tracks("thread"))
      for (let i = 1; i < track.length; i += stride)
        gaps.push(timeUs[track[i]] - timeUs[track[i - 1]]);
    return gaps.sort((a, b) => a - b)[gaps.length >> 1] ?? 0;
  }

  /**
   * Visits the columns that entries cover, with the weight that falls to each. A wait starts at
   * its time, and a sample stands for what went before it.
   * @param {Uint32Array | null} indexes all, if null
   * @param {TimeRange} window @param {number} columns
   * @param {(column: number, weight: number, index: number) => void} visit
   */
  spread(indexes, { from, until }, columns, visit) {
    const { entries, gapUs } = this;
    const perUs = columns / (until - from), count = indexes?.length ?? entries.count;

    for (let n = 0; n < count; n++) {
      const i = indexes ? indexes[n] : n, weight = entries.weight[i] * entries.scale(i);
      const length = Math.max(this.series.raw.is_time ? weight / 1000 : gapUs, 1) * perUs;
      const start = (entries.timeUs[i] - from) * perUs - (entries.kind[i] ? 0 : length);
      const end = Math.min(start + length, columns);

      for (let column = Math.max(Math.floor(start), 0); column < end; column++)
        visit(column, (Math.min(end, column + 1) - Math.max(start, column)) / length * weight, i);
    }
  }

  /**
   * The weight in each column, per nanosecond: for a time, how many CPUs or threads were busy.
   * @param {Uint32Array | null} indexes @param {TimeRange} window @param {number} columns
   * @param {Uint8Array} [kept]
   */
  rates(indexes, window, columns, kept) {
    const rates = new Float64Array(columns);
    const perNs = columns / (window.until - window.from) / 1000;

    this.spread(indexes, window, columns, (column, weight, i) => {
      if (!kept || kept[i])
        rates[column] += weight * perNs;
    });
    return rates;
  }
}

/** @param {Float64Array} values */
function peakOf(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/**
 * Draws a bar for each value, over the whole width.
 * @param {CanvasRenderingContext2D} context @param {Float64Array} values
 * @param {{bottom: number, height: number, width: number, full: number}} area
 */
function drawBars(context, values, { bottom, height, width, full }) {
  const step = width / values.length;

  context.beginPath();
  context.moveTo(0, bottom);
  values.forEach((value, column) => {
    const y = bottom - (value > 0 ? clamp(height * value / full, 1, height) : 0);

    context.lineTo(column * step, y);
    context.lineTo((column + 1) * step, y);
  });
  context.lineTo(width, bottom);
  context.fill();
}

/**
 * Hatches a span.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x @param {number} y @param {number} width @param {number} height
 */
function drawHatching(context, x, y, width, height) {
  const pitch = 7;

  context.save();
  context.beginPath();
  context.rect(x, y, Math.max(width, 1), height);
  context.clip();
  context.beginPath();
  for (let at = x - (x + y) % pitch; at < x + width + height; at += pitch) {
    context.moveTo(at, y);
    context.lineTo(at - height, y + height);
  }
  context.stroke();
  context.restore();
}
