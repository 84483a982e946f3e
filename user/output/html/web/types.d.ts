// SPDX-License-Identifier: GPL-2.0-only
// The types of the data that the C files of output/html/ put into a page, for the type check.

/** Unsigned LEB128 numbers that follow the JSON. */
interface Column { at: number; count: number }
interface TallyColumns { samples: Column; weight: Column }
interface Item { label: string; text: string; level: "" | "notable" | "grave" }
interface Span { from_us: number; until_us: number; text?: string; pid?: number }

interface RawSeries {
  name: string;
  description: string;
  is_time: boolean;
  has_stacks: boolean;
  trust: Item[];
  /** Left out by --event or --wall. */
  is_hidden?: boolean;
  /** Only where it has waits: their kinds, of which the first is running. */
  kinds?: string[];
  /** The page opens with it rather than with the main series. */
  is_first?: boolean;
  /** Unless it is of waits alone. */
  flaws?: {
    lost: number; throttled: number; unresolved: number; cut: number; language_frames: number;
  };
  exact_share?: number;
  /** In a comparison: what makes the weights those of one run. */
  scale?: number;
  /** By node, without callees. */
  totals: TallyColumns;
  /** By function, with callees; only if the tree is trimmed. */
  function_totals?: TallyColumns;
  entries?: {
    threshold: number;
    step_us: Column; weight: Column; node: Column;
    thread: Column; task: Column; cpu: Column; kind: Column;
    /** Only where it has waits. */
    stack?: Column; waker?: Column;
    /** Where a thread was last seen in a task: 1 + how long it had been in it. */
    task_age_us: Column;
  };
}

/** The one that stands for those past the limit has only a name. */
interface RawThread {
  name: string; tid?: number; process?: string; pid?: number; process_id?: number;
  is_idle?: boolean;
}

interface RawTimeline {
  from_us: number;
  until_us: number;
  threads: RawThread[];
  tasks: { task: string | null; frame?: string | null }[];
  /** Only with waits. The first of each stands for none, and the second for all past the limit. */
  stacks?: { name: string; thread?: string; kind?: number; is_idle?: boolean }[];
  wakers?: RawThread[];
  pauses: Span[];
  marks: Span[];
  losses: Span[];
  unlisted: number;
}

interface SourceFile {
  path: string;
  /** Why there is no text, or why it may be the wrong one. */
  warning?: string;
  excerpts?: { line: number; lines: string[] }[];
}

/** Weights of one run. The interval is that of after less before. */
interface Change { before: number; after: number; low: number; high: number }

/** As in analyze/diff/paths.h. */
type PathChange = [parent: number, fn: number, sign: number];

interface Payload {
  recordings: { target: string; duration_ns: number; items: Item[] }[];
  series: RawSeries[];
  main_series: number;
  modules: string[];
  files: SourceFile[];
  source_context: number;
  functions: { names: string[]; module: Column; flags: Column };
  sites: { function: Column; file: Column; line: Column };
  /** Each node is followed by its descendants. */
  tree: { least_share: number; depth: Column; site: Column };
  timeline?: RawTimeline;
  /** Then the series are before and after. */
  comparison?: {
    whole: Change; self: Change[]; total: Change[];
    has_totals: boolean; by_total: boolean; by_module: boolean;
    items: Item[]; method: Item[];
    paths: PathChange[]; inverted_paths: PathChange[];
  };
}

interface Binding { keys: string[]; help: string; run?: (event: KeyboardEvent) => void }

interface View {
  id: string;
  title: string;
  element: HTMLElement;
  bindings: Binding[];
  /** The field that shows state.search. */
  search?: HTMLInputElement;
  render(): void;
  focus(): void;
}

interface CanvasPath {
  roundRect(x: number, y: number, width: number, height: number, radius: number): void;
}
