// SPDX-License-Identifier: GPL-2.0-only
// The view of activity over time, with a track for each thread, task and CPU.

const TRACK_HEIGHT = 34, TASK_HEIGHT = 13, NOTES_HEIGHT = 20;
const TIMELINE_HEAD_HEIGHT = AXIS_HEIGHT + NOTES_HEIGHT;
const LEAST_WINDOW_US = 100;
/** Up to this many threads are in the order of their numbers, and more with the busiest first. */
const FEW_THREADS = 24;

/** @typedef {{dimension: Dimension, id: number, sums: Tallies}} Track a heading if id is -1 */

/** Pauses, marks and losses, by time. */
const timelineNotes = once(() => {
  const { pauses, marks, losses } = profile.timeline;

  return [
    ...pauses.map((span) => ({ ...span, kind: "pause", label: "paused",
      text: span.pid ? `Process ${span.pid} paused` : "Recording paused" })),
    ...marks.map((span) => ({ ...span, kind: "mark", label: span.text || "mark",
      text: `Mark ${span.text}` })),
    ...losses.map((span) => ({ ...span, kind: "loss", label: "samples missing",
      text: `Samples are missing because ${span.text}` })),
  ].sort((a, b) => a.from_us - b.from_us);
});

/** @implements {View} */
class TimelineView {
  id = "timeline";
  title = "Timeline";
  window = wholeTime();
  position = 1;
  dimensions = /** @type {Dimension[]} */ (
    ["thread", hasTasks() && "task", "cpu", profile.processes.length > 1 && "process"]
      .filter(Boolean));
  /** 0 for all dimensions, or 1 + the index of one. */
  group = 0;
  /** @type {Track[]} */
  tracks = [];

  constructor() {
    const zoomToRange = () => this.showWindow(state.range ?? this.window);

    this.trackSearch = searchField("Search tracks", () => this.render(), () => this.focus());
    this.groups = new Choice(["All", ...this.dimensions.map((each) => DIMENSION_TITLES[each])],
      (group) => this.showGroup(group));
    this.legend = make("span", "legends");
    this.canvas = make("canvas");
    this.plot = make("div", "plot ruler", this.canvas);
    this.labels = make("div", "labels");
    this.viewport = make("div", "viewport", this.labels, this.plot);
    this.extent = make("div", "extent", this.viewport);
    this.scroller = make("div", { class: "scroller", tabindex: 0, role: "application",
      "aria-label": "Timeline" }, this.extent);
    this.status = make("div", { class: "status", role: "status" });
    this.ruler = new Ruler(this.plot, () => this.window);
    this.element = make("div", "view timeline", make("div", "toolbar", this.groups.element,
      this.trackSearch, button("Zoom to range", zoomToRange),
      button("Zoom out", () => this.showWindow(wholeTime())), this.legend),
    this.scroller, this.status);
    this.scroller.addEventListener("scroll", () => this.draw());
    this.plot.addEventListener("mousemove", (event) => this.hover(event));
    this.plot.addEventListener("mouseleave", hideTip);
    this.plot.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.labels.addEventListener("click", (event) => this.toggle(this.positionAt(event)));
    /** @type {Binding[]} */
    this.bindings = [
      { keys: ["ArrowUp", "ArrowDown", "PageUp", "PageDown"], help: "Track",
        run: ({ key }) => this.move(key.endsWith("Up") ? -1 : 1, key.startsWith("Page")) },
      { keys: ["Enter"], help: "Filter by it", run: () => this.toggle(this.position) },
      ...this.ruler.bindings(),
      { keys: ["z"], help: "Zoom to range", run: zoomToRange },
      { keys: ["+", "-"], help: "Zoom",
        run: ({ key }) => this.zoom(key === "+" ? 0.5 : 2, this.ruler.cursorUs) },
      { keys: [",", "."], help: "Pan", run: ({ key }) => this.pan(key === "," ? -0.25 : 0.25) },
      { keys: ["Escape"], help: "Zoom out", run: () => this.showWindow(wholeTime()) },
      { keys: ["g"], help: "Next group of tracks",
        run: () => this.showGroup((this.group + 1) % (this.dimensions.length + 1)) },
      { keys: ["m"], help: "Next mark, pause or loss", run: () => this.nextNote() },
      { keys: ["/"], help: "Search", run: () => this.trackSearch.select() },
    ];
  }

  focus() {
    this.scroller.focus();
  }

  /** @param {number} group */
  showGroup(group) {
    Object.assign(this, { group, position: 1 });
    this.scroller.scrollTop = 0;
    this.render();
  }

  /** @param {TimeRange} window */
  showWindow({ from, until }) {
    const whole = wholeTime();
    const length = clamp(until - from, LEAST_WINDOW_US, whole.until - whole.from);
    const start = Math.round(clamp(from, whole.from, whole.until - length));

    this.window = { from: start, until: start + Math.round(length) };
    this.draw();
  }

  /** @param {number} factor @param {number} aroundUs */
  zoom(factor, aroundUs) {
    const { from, until } = this.window;
    const at = aroundUs >= from && aroundUs <= until ? aroundUs : (from + until) / 2;

    this.showWindow({ from: at - (at - from) * factor, until: at + (until - at) * factor });
  }

  /** @param {number} part of the window */
  pan(part) {
    const { from, until } = this.window, shift = part * (until - from);

    this.showWindow({ from: from + shift, until: until + shift });
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    if (event.ctrlKey || event.metaKey)
      this.zoom(2 ** clamp(event.deltaY / 200, -1, 1), this.ruler.timeAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY) || event.shiftKey)
      this.pan((event.deltaX || event.deltaY) / this.plot.clientWidth);
    else
      return;
    event.preventDefault();
  }

  nextNote() {
    const notes = timelineNotes();
    const note = notes.find(({ from_us: from }) => from > this.ruler.cursorUs) ?? notes[0];

    if (!note)
      return;
    if (note.from_us < this.window.from || note.from_us > this.window.until)
      this.pan((note.from_us - this.window.from) / (this.window.until - this.window.from) - 0.5);
    this.ruler.moveTo(note.from_us, false);
  }

  /** @param {number} step @param {boolean} isPage */
  move(step, isPage) {
    const page = Math.floor(this.scroller.clientHeight / TRACK_HEIGHT) - 2;

    this.position = clamp(this.position + step * (isPage ? page : 1), 1, this.tracks.length - 1);
    if (this.tracks[this.position]?.id < 0)
      this.position += step;
    scrollToShow(this.scroller, (this.position - 1) * TRACK_HEIGHT,
      TIMELINE_HEAD_HEIGHT + 2 * TRACK_HEIGHT);
    this.draw();
  }

  /** @param {number} position */
  toggle(position) {
    const track = this.tracks[position];

    if (track?.id >= 0) {
      this.position = position;
      toggleTrack(track.dimension, track.id);
    }
  }

  /**
   * Negative in the head.
   * @param {MouseEvent} event
   */
  positionAt({ clientY }) {
    const y = clientY - this.viewport.getBoundingClientRect().top - TIMELINE_HEAD_HEIGHT;

    return y < 0 ? -1 : Math.floor((y + this.scroller.scrollTop) / TRACK_HEIGHT);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    showTip(event, ...this.describe(this.tracks[this.positionAt(event)], this.ruler.timeAt(event)));
  }

  /**
   * What a track was doing at a time.
   * @param {Track | undefined} track @param {number} us
   */
  describe(track, us) {
    const slack = 2 * (this.window.until - this.window.from) / this.plot.clientWidth;
    const around = { from: us - slack, until: us + slack };
    const notes = timelineNotes()
      .filter((note) => note.from_us <= around.until && note.until_us >= around.from);
    const texts = Number.isNaN(us) ? [] : [formatMoment(us, Math.min(slack, 1000)),
      ...track && track.id >= 0 ? describeActivity(track, around) : [],
      ...notes.slice(0, 3).map(({ text }) => text)];

    return [track && track.id >= 0 && make("strong", "", trackLabel(track.dimension, track.id)),
      ...texts.map((text) => make("span", "name", text))];
  }

  /** @param {Dimension} dimension @returns {Track[]} */
  listTracks(dimension) {
    const series = chosenSeries(), matches = matcher(this.trackSearch.value);
    const activities = [runningSeries(), dimension === "thread" && profile.waits]
      .flatMap((each) => each ? [Activity.of(each).tracks(dimension)] : []);
    const sums = sumEntries(series, series.entries()[dimension], trackCount(dimension));
    const { threads } = profile.timeline;
    const ids = Array.from(sums.weight.keys()).filter((id) => {
      const { tid, pid, process } = profile.trackThread(dimension, id) ?? {};

      return activities.some((tracks) => tracks[id].length) &&
        [profile.trackName(dimension, id), dimension === "thread" && tid, pid, process]
          .some((text) => text && matches(String(text)));
    });

    if (dimension === "thread" && threads.length <= FEW_THREADS)
      ids.sort((a, b) => Number(threads[a].tid) - Number(threads[b].tid));
    else if (dimension !== "cpu")
      ids.sort((a, b) => activities[0][b].length - activities[0][a].length);
    ids.sort((a, b) => +profile.isIdle(dimension, a) - +profile.isIdle(dimension, b));
    return (ids.length ? [-1, ...ids] : []).map((id) => ({ dimension, id, sums }));
  }

  render() {
    const dimensions = this.group ? [this.dimensions[this.group - 1]] : this.dimensions;
    const kinds = profile.waits ? Activity.of(profile.waits).tracks("kind") : [];

    this.groups.show(this.group);
    this.tracks = dimensions.flatMap((dimension) => this.listTracks(dimension));
    this.position = clamp(this.tracks.length - 1, 1, Math.max(this.position, 1));
    this.extent.style.height = `${TIMELINE_HEAD_HEIGHT + this.tracks.length * TRACK_HEIGHT}px`;
    fill(this.legend, ...legend([[themeValue("running"), "running"],
      ...kinds.flatMap((entries, kind) => /** @type {[string, string][]} */ (
        kind && entries.length ? [[waitColour(kind), profile.trackName("kind", kind)]] : []))]));
    this.draw();
  }

  /** @param {Track} track @param {number} position */
  label({ dimension, id, sums }, position) {
    const about = chosenSeries().entries().threshold ? "≈" : "";
    const label = id < 0 ? make("div", "track group", DIMENSION_TITLES[dimension]) :
      make("div", "track", trackLabel(dimension, id),
        make("span", "dim number", sums.weight[id] > 0 && about + formatWeight(sums.weight[id])));

    label.classList.toggle("chosen", state.tracks[dimension].includes(id));
    label.classList.toggle("cursor", position === this.position);
    label.style.top = `${position * TRACK_HEIGHT - this.scroller.scrollTop}px`;
    return label;
  }

  draw() {
    const { clientHeight: height, scrollTop } = this.scroller;
    const first = Math.floor(scrollTop / TRACK_HEIGHT);
    const shown = this.tracks.slice(first, first + Math.ceil(height / TRACK_HEIGHT));

    this.viewport.style.height = `${height}px`;
    fill(this.labels, ...shown.map((track, i) => this.label(track, first + i)));
    new TrackPainter(startCanvas(this.canvas, this.plot.clientWidth, height), this.ruler)
      .paint(shown, TIMELINE_HEAD_HEIGHT + first * TRACK_HEIGHT - scrollTop, height);
    this.ruler.show();
    fill(this.status, ...this.describe(this.tracks[this.position], this.ruler.cursorUs));
  }
}

/**
 * In words: the heaviest function, task and wait.
 * @param {Track} track @param {TimeRange} window
 */
function describeActivity({ dimension, id }, window) {
  return [runningSeries(), dimension === "thread" && profile.waits].flatMap((series) => {
    if (!series)
      return [];
    const activity = Activity.of(series), { entries } = activity;
    /** @type {Map<number, number>} */
    const weights = new Map();
    let best = -1, most = 0;

    activity.spread(activity.tracks(dimension)[id], window, 1, (_, weight, i) => {
      const key = entries.kind[i] ? -1 - i : profile.tree.fn[entries.node[i]];
      const sum = (weights.get(key) ?? 0) + weight;

      weights.set(key, sum);
      if (sum > most)
        [best, most] = [i, sum];
    });
    if (best < 0)
      return [];
    const task = entries.task[best], waker = entries.waker[best];

    return [entries.kind[best] ?
      `Waiting: ${profile.trackName("kind", entries.kind[best])}, ` +
        formatTime(entries.weight[best]) +
        (waker ? `, woken by ${profile.trackName("waker", waker)}` : "") :
      `Running ${profile.names[profile.tree.fn[entries.node[best]]]}`,
    ...profile.isTask(task) ? [`Task ${profile.trackName("task", task)}`] : []];
  }).filter((text, i, texts) => texts.indexOf(text) === i);
}
