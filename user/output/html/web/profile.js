// SPDX-License-Identifier: GPL-2.0-only
// What was recorded: the code, the tree of stacks, and a series for each event.

const FUNCTION_INLINED = 1, FUNCTION_UNNAMED = 2;
/** The function of the tree's root. */
const NO_FUNCTION = -1;

/** @typedef {keyof typeof DIMENSION_TITLES} Dimension what tracks and filters go by */
const DIMENSION_TITLES = { process: "Processes", thread: "Threads", cpu: "CPUs", task: "Tasks",
  kind: "Kinds", stack: "Stacks", waker: "Wakers" };
/** Only a series with waits has these. */
const WAIT_DIMENSIONS = ["kind", "stack", "waker"];
const DIMENSIONS = /** @type {Dimension[]} */ (Object.keys(DIMENSION_TITLES));

/** Samples and their weight, for each of some things. */
class Tallies {
  /** @param {number} count */
  constructor(count, samples = new Float64Array(count), weight = new Float64Array(count)) {
    this.samples = samples;
    this.weight = weight;
  }

  /** @param {number} index @param {Tallies} from @param {number} fromIndex */
  add(index, from, fromIndex) {
    this.samples[index] += from.samples[fromIndex];
    this.weight[index] += from.weight[fromIndex];
  }

  /** The indexes that have samples, heaviest first. */
  ranking() {
    const { samples, weight } = this;

    return Array.from(samples.keys()).filter((index) => samples[index])
      .sort((a, b) => weight[b] - weight[a]);
  }
}

/** Single samples or waits in the order of time: all, or a random part. */
class Entries {
  /** @param {NonNullable<RawSeries["entries"]>} raw @param {Columns} columns */
  constructor(raw, columns) {
    this.count = raw.node.count;
    /** An entry that is lighter stands for this much weight. */
    this.threshold = raw.threshold;
    this.timeUs = columns.numbers(raw.step_us);
    for (let i = 1; i < this.count; i++)
      this.timeUs[i] += this.timeUs[i - 1];
    this.weight = columns.numbers(raw.weight);
    this.node = columns.ids(raw.node);
    this.thread = columns.ids(raw.thread);
    this.process = profile.processes.length < 2 ? new Uint32Array(this.count) :
      this.thread.map((thread) => profile.threadProcesses[thread]);
    this.task = columns.ids(raw.task);
    this.cpu = columns.ids(raw.cpu);
    this.kind = columns.ids(raw.kind);
    this.stack = raw.stack ? columns.ids(raw.stack) : new Uint32Array();
    this.waker = raw.waker ? columns.ids(raw.waker) : new Uint32Array();
    this.taskAgesUs = once(() => columns.ids(raw.task_age_us));
  }

  /**
   * How many the entry stands for.
   * @param {number} index
   */
  scale(index) {
    return this.threshold && Math.max(this.threshold / (this.weight[index] || 1), 1) || 1;
  }
}

/** @template T @param {() => T} compute @returns {() => T} */
function once(compute) {
  /** @type {T | undefined} */
  let value;

  return () => value ??= compute();
}

class Series {
  /** @param {RawSeries} raw @param {Columns} columns */
  constructor(raw, columns) {
    this.raw = raw;
    /** Whether it has only waits. Wall time has samples too. */
    this.isWaits = !raw.flaws;
    this.noun = this.isWaits ? "wait" : "sample";
    this.totals = once(() => {
      const totals = columns.tallies(raw.totals);

      totals.weight = totals.weight.map((weight) => weight * (raw.scale ?? 1));
      return totals;
    });
    this.functionTotals = () => raw.function_totals && columns.tallies(raw.function_totals);
    this.entries = once(() => new Entries(
      /** @type {NonNullable<RawSeries["entries"]>} */ (raw.entries), columns));
  }
}

/** Node 0 is the root, and the descendants of a node follow it up to its end. */
class Tree {
  /** @param {Payload["tree"]} raw @param {Columns} columns @param {Uint32Array} functions */
  constructor(raw, columns, functions) {
    const depth = columns.ids(raw.depth), path = [0];

    this.size = depth.length;
    this.site = columns.ids(raw.site);
    this.fn = new Int32Array(this.size).fill(NO_FUNCTION);
    this.parent = new Uint32Array(this.size);
    this.end = new Uint32Array(this.size).map((_, node) => node + 1);
    for (let node = 1; node < this.size; node++) {
      this.fn[node] = functions[this.site[node]];
      this.parent[node] = path[depth[node] - 1];
      path[depth[node]] = node;
    }
    for (let node = this.size - 1; node > 0; node--)
      this.end[this.parent[node]] = Math.max(this.end[this.parent[node]], this.end[node]);
  }
}

class Profile {
  /** @param {Payload} raw @param {Columns} columns */
  constructor(raw, columns) {
    this.raw = raw;
    this.names = raw.functions.names;
    this.module = columns.ids(raw.functions.module);
    this.flags = columns.ids(raw.functions.flags);
    this.sites = {
      fn: columns.ids(raw.sites.function),
      file: columns.ids(raw.sites.file),
      line: columns.ids(raw.sites.line),
    };
    this.tree = new Tree(raw.tree, columns, this.sites.fn);
    this.series = raw.series.filter((series) => !series.is_hidden)
      .map((series) => new Series(series, columns));
    this.mainSeries = this.series.findIndex((each) => each.raw === raw.series[raw.main_series]);
    const first = this.series.findIndex((each) => each.raw.is_first);

    this.firstSeries = first < 0 ? this.mainSeries : first;
    this.waits = this.series.find((series) => series.raw.kinds);
    const threads = raw.timeline?.threads ?? [];

    /** Each process is represented by one of its threads. */
    this.processes = [...new Map(threads.map((thread) => [thread.process_id, thread])).values()];
    const numbers = new Map(this.processes.map(({ process_id: id }, i) => [id, i]));

    this.threadProcesses = threads.map(({ process_id: id }) => numbers.get(id) ?? 0);
    this.workingProcesses = new Set(this.threadProcesses.filter((_, id) => !threads[id].is_idle));
    this.hasLines = new Uint8Array(this.names.length);
    this.sites.fn.forEach((fn, site) => this.hasLines[fn] |= Number(this.sites.file[site] > 0));
  }

  /** A comparison has none, and shows no view that asks. */
  get timeline() {
    return /** @type {RawTimeline} */ (this.raw.timeline);
  }

  /** @param {number} fn */
  moduleName(fn) {
    return this.raw.modules[this.module[fn]];
  }

  /** @param {number} fn */
  isInlined(fn) {
    return Boolean(this.flags[fn] & FUNCTION_INLINED);
  }

  /** @param {Dimension} dimension @param {number} id */
  trackName(dimension, id) {
    if (dimension === "cpu")
      return `CPU ${id}`;
    if (dimension === "kind")
      return this.waits?.raw.kinds?.[id] ?? "";
    if (dimension === "stack" || dimension === "waker")
      return this.timeline[`${dimension}s`]?.[id].name ?? "";
    if (dimension === "process")
      return this.processes[id].process ?? this.processes[id].name;
    if (dimension === "thread")
      return this.timeline.threads[id].name;
    const { task, frame } = this.timeline.tasks[id];

    return task !== null && frame ? `${task} in ${frame}` : task ?? frame ?? "[no task]";
  }

  /** @param {Dimension} dimension @param {number} id */
  trackThread(dimension, id) {
    return dimension === "thread" ? this.timeline.threads[id] :
      dimension === "process" ? this.processes[id] :
        dimension === "waker" ? this.timeline.wakers?.[id] : undefined;
  }

  /**
   * A process is idle if all its threads are.
   * @param {Dimension} dimension @param {number} id
   */
  isIdle(dimension, id) {
    return dimension === "process" ? !this.workingProcesses.has(id) :
      dimension === "thread" && Boolean(this.timeline.threads[id].is_idle);
  }

  /** @param {number} id */
  isTask(id) {
    const { task, frame } = this.timeline.tasks[id];

    return (task ?? frame ?? null) !== null;
  }
}

/** @type {Profile} */
let profile;
