// SPDX-License-Identifier: GPL-2.0-only
// The first view: how much was recorded, how far it can be trusted, and where most of it went.

const SUMMARY_ROWS = 10;
const NOTABLE_SHARE = 0.01, GRAVE_SHARE = 0.1;

/** @param {string} label @param {string} value @param {string} note */
function card(label, value, note, level = "") {
  return make("div", `card ${level}`, make("div", "dim", label), make("strong", "", value),
    make("div", "dim", note));
}

/**
 * The flaws that every report ends with.
 * @param {RawSeries} series
 */
function trustFlaws({ flaws, has_stacks: hasStacks }) {
  /** @type {[string, number, string][]} */
  const rows = !flaws ? [] : [
    ["Lost", flaws.lost, "samples never stored"],
    ["Throttled", flaws.throttled, "samples held back"],
    ["Unresolved", flaws.unresolved, "samples without a name"],
    ["Cut stacks", flaws.cut, "stacks short of their root"],
  ];

  if (!hasStacks)
    rows.pop();
  if (flaws?.language_frames)
    rows.push(["Language", flaws.language_frames, "stacks that lack a script's frames"]);
  return rows.map(([label, share, note]) => ({
    label, note, text: share ? formatShare(share) : "none",
    level: share >= GRAVE_SHARE ? "grave" : share >= NOTABLE_SHARE ? "notable" : "sound",
  }));
}

/**
 * What the page has left out to span small.
 * @param {Series} series @returns {Item[]}
 */
function omissionItems(series) {
  const { tree, timeline } = profile.raw, entries = series.raw.entries;
  const texts = [
    entries?.threshold && ["Thinned", "the totals are exact, but the timeline and anything " +
      `filtered here are estimates from ${formatPlural(entries.node.count, series.noun)} ` +
      "drawn at random; export a part with --from, --until or --thread to have all of it"],
    tree.least_share && ["Trimmed", "call paths with less than " +
      `${(100 * tree.least_share).toPrecision(2)}% have [rare callers] in place of ` +
      "their middle, so callers, callees, lines and filtered totals may be too low"],
    timeline?.unlisted && ["Unlisted", `${formatCount(timeline.unlisted)} more pauses, ` +
      "marks and losses are not on the timeline"],
  ];

  return texts.flatMap((item) => item ? [{ label: item[0], text: item[1], level: "" }] : []);
}

/**
 * The first few of some rows, each a button if it can be opened.
 * @param {string} title @param {number[]} ids @param {(id: number) => Child[]} cells
 * @param {((id: number) => void) | undefined} open @param {Child} ifEmpty
 */
function listPanel(title, ids, cells, open, ifEmpty) {
  const rows = ids.slice(0, SUMMARY_ROWS).map((id) => {
    const row = open ? button("", () => open(id), { class: "rank" }) : make("div", "rank");

    fill(row, ...cells(id));
    return row;
  });

  return panel(title, ...rows, !ids.length && ifEmpty, ids.length > SUMMARY_ROWS &&
    make("p", "dim more", `and ${formatCount(ids.length - SUMMARY_ROWS)} more`));
}

/**
 * @param {string} title @param {Tallies} tallies @param {(id: number) => Child} label
 * @param {(id: number) => void} [open] @param {number[]} ids in the order in which they are shown
 */
function rankingPanel(title, tallies, label, open, ids = tallies.ranking()) {
  return listPanel(title, ids, (id) => [meter(chosenSums().share(tallies.weight[id])), label(id),
    make("span", "dim number", formatWeight(tallies.weight[id]))],
  open, make("p", "empty", "No samples"));
}

/** @param {Dimension} dimension @param {number} id */
function trackLabel(dimension, id) {
  const name = profile.trackName(dimension, id);
  const thread = profile.trackThread(dimension, id);
  const number = dimension === "process" ? thread?.pid : thread?.tid;
  const title = dimension !== "thread" || thread?.tid === undefined ? name :
    `${name}: thread ${thread.tid} of ${thread.process}, process ${thread.pid}`;

  return make("span", { class: "label", title },
    dimension === "task" && profile.isTask(id) && swatch(taskColour(id)),
    dimension === "kind" && swatch(id ? waitColour(id) : themeValue("running")),
    make("span", "name", name),
    number !== undefined && make("span", "tag", String(number)),
    profile.isIdle(dimension, id) && make("span", "tag", "idle"));
}

/** @param {Dimension} dimension */
function trackPanel(dimension) {
  const sums = chosenSums(), tallies = sums.tracks(dimension), ids = tallies.ranking();

  if (sums.series.raw.kinds)
    ids.sort((a, b) => +profile.isIdle(dimension, a) - +profile.isIdle(dimension, b));
  return rankingPanel(DIMENSION_TITLES[dimension], tallies, (id) => trackLabel(dimension, id),
    (id) => toggleTrack(dimension, id), ids);
}

function rankingPanels() {
  const sums = chosenSums(), { modules } = profile.raw;

  return [
    sums.series.raw.kinds && trackPanel("kind"),
    sums.series.raw.kinds && wakersPanel(),
    !sums.series.isWaits &&
      rankingPanel("Hottest functions", sums.functions().self, functionLabel,
        (fn) => update({ view: "functions", fn, search: "" })),
    !sums.series.isWaits && rankingPanel("Modules", sums.modules().self, (id) =>
      make("span", "label", swatch(moduleColour(id)),
        make("span", "name", modules[id] || "[waits]"))),
    profile.processes.length > 1 && trackPanel("process"),
    trackPanel("thread"),
    hasTasks() && trackPanel("task"),
  ];
}

function amountCards() {
  const sums = chosenSums(), { raw, noun } = sums.series, about = sums.isEstimate ? "≈" : "";
  const { range } = state;
  const ns = range ? 1000 * (range.until - range.from) : profile.raw.recordings[0].duration_ns;
  const threads = sums.tracks("thread").ranking().length;

  return [
    card(raw.name, about + formatWeight(sums.weight), about + formatPlural(sums.samples, noun)),
    card(range ? "Selected" : "Duration", formatTime(ns), formatPlural(threads, "thread")),
  ];
}

/** @implements {View} */
class SummaryView {
  id = "summary";
  title = "Summary";
  element = make("div", { class: "view summary", tabindex: -1 });
  /** @type {Binding[]} */
  bindings = [{ keys: ["Tab", "Enter"], help: "Open a function, or filter by a thread" }];

  focus() {
    this.element.focus();
  }

  content() {
    const series = chosenSeries(), { raw } = series;
    /** @type {Item[]} */
    const events = profile.series.map((each, i) =>
      ({ label: i ? "" : "Events", text: each.raw.description, level: "" }));

    return [
      make("div", "cards", ...amountCards(), ...trustFlaws(raw).map((flaw) =>
        card(flaw.label, flaw.text, flaw.note, flaw.level))),
      stacksPanel(false),
      make("div", "panels", ...rankingPanels()),
      stacksPanel(true),
      make("div", "panels prose",
        panel("How far this can be trusted", itemList([...raw.trust, ...omissionItems(series)])),
        panel("Recording", itemList([...profile.raw.recordings[0].items, ...events]))),
    ];
  }

  render() {
    fill(this.element, ...this.content());
  }
}
