// SPDX-License-Identifier: GPL-2.0-only
// The views of a comparison, whose two series are before and after.

const AFTER = 1;
const MORE_HUE = 27, FEWER_HUE = 250;

function comparison() {
  return /** @type {NonNullable<Payload["comparison"]>} */ (profile.raw.comparison);
}

const sideSums = once(() => profile.series.map((series) => new Sums(series)));

/**
 * 1 or -1 for a real change, 0 for noise.
 * @param {Change | undefined} change
 */
function changeSign(change) {
  return change ? Number(change.low > 0) - Number(change.high < 0) : 0;
}

/** @param {number} sign */
function verdictWord(sign) {
  return (chosenSeries().raw.is_time ? ["faster", "noise", "slower"] :
    ["fewer", "noise", "more"])[sign + 1];
}

/** @param {number} sign */
function verdictClass(sign) {
  return ["fewer", "dim", "grew"][sign + 1];
}

/** @param {{before: number, after: number}} change */
function formatRelative({ before, after }) {
  return before ? formatSigned(100 * (after - before) / before, (size) => `${size.toFixed(1)}%`) :
    after ? "new" : "";
}

/** @param {Change} change */
function formatInterval({ low, high }) {
  return `${formatSigned(low, formatWeight)} to ${formatSigned(high, formatWeight)}`;
}

/** @param {number} sign @param {number} strength up to 1 */
function changeColour(sign, strength) {
  return tint(sign > 0 ? MORE_HUE : FEWER_HUE, Math.abs(sign) * (0.15 + 1.3 * strength),
    isDark() ? -3.5 + Math.abs(sign) * (1 + strength) : sign ? 2 - 5 * strength : 3);
}

/**
 * The rows of one measure.
 * @param {boolean} byTotal
 */
function changesOf(byTotal) {
  return byTotal ? comparison().total : comparison().self;
}

/**
 * Real changes first, and then by size.
 * @param {Change} change
 */
function changeRank(change) {
  const { before, after } = comparison().whole;

  return Math.abs(change.after - change.before) + (changeSign(change) ? before + after : 0);
}

/** From the roots, and from the leaves. A path is found by its parent's number and its function. */
const judgedPaths = once(() => [comparison().paths, comparison().inverted_paths].map((paths) =>
  ({ paths, numbers: new Map(paths.map(([parent, fn], i) => [`${parent} ${fn}`, i + 1])) })));

class ComparisonSummaryView extends SummaryView {
  bindings = [{ keys: ["Tab", "Enter"], help: "Open a change" }];

  /** @param {string} title @param {number} sign */
  changePanel(title, sign) {
    const changes = changesOf(comparison().by_total);
    const ids = Array.from(changes.keys()).filter((fn) => changeSign(changes[fn]) === sign);

    return listPanel(title, ids, (fn) => [
      make("span", `number ${verdictClass(sign)}`,
        formatSigned(changes[fn].after - changes[fn].before, formatWeight)),
      functionLabel(fn), make("span", "dim number", formatRelative(changes[fn])),
    ], (fn) => update({ view: "functions", fn, search: "" }), make("p", "dim", "None"));
  }

  content() {
    const { whole, items, method } = comparison(), sign = changeSign(whole);
    const sides = ["Before", "After"], [fewer, , more] = [-1, 0, 1].map(verdictWord);

    return [
      make("div", "cards",
        ...sideSums().map(({ weight, samples }, side) =>
          card(sides[side], formatWeight(weight), formatPlural(samples, "sample"))),
        card("Change", formatSigned(whole.after - whole.before, formatWeight),
          formatInterval(whole), sign ? verdictClass(sign) : ""),
        card("The whole", verdictWord(sign), formatRelative(whole),
          sign ? verdictClass(sign) : "")),
      make("div", "panels", this.changePanel(`Real changes: ${more}`, 1),
        this.changePanel(`Real changes: ${fewer}`, -1)),
      make("div", "panels prose", panel("Comparison", itemList(items)),
        panel("How far this can be trusted",
          itemList([...method, ...omissionItems(chosenSeries())]))),
      make("div", "panels prose", ...profile.series.map(({ raw }, side) =>
        panel(sides[side], itemList([...profile.raw.recordings[side].items, ...raw.trust])))),
    ];
  }
}

class ComparisonFlameView extends FlameView {
  constructor() {
    super();
    this.side = new Choice(["Before", "After"], (series) => update({ series }));
    this.side.element.title = "The capture that gives the widths";
    this.direction.element.after(this.side.element);
    this.bindings.unshift({ keys: ["b"], help: "Widths of before or after",
      run: () => update({ series: 1 - state.series }) });
  }

  otherSums() {
    return sideSums()[1 - state.series];
  }

  /** @param {Box} box */
  change(box) {
    const other = box.measure(this.otherSums()).weight;

    return state.series === AFTER ? { before: other, after: box.weight } :
      { before: box.weight, after: other };
  }

  /** @param {Box} box */
  sign(box) {
    if (!box.parent)
      return changeSign(comparison().whole);
    const { paths, numbers } = judgedPaths()[Number(this.isInverted)];
    let number = 0;

    for (const fn of box.path())
      if (!(number = numbers.get(`${number} ${fn}`) ?? 0))
        return 0;
    return paths[number - 1][2];
  }

  /** @param {Box} box */
  colour(box) {
    const { before, after } = this.change(box);

    return changeColour(this.sign(box),
      Math.sqrt(shareOf(Math.abs(after - before), Math.max(before, after))));
  }

  /** @param {Box} box */
  numbers(box) {
    const change = this.change(box), { before, after } = change;

    return [`${formatWeight(before)} → ${formatWeight(after)}`,
      `${formatSigned(after - before, formatWeight)} (${formatRelative(change)}): ` +
        verdictWord(this.sign(box))];
  }

  /** @returns {[string, string][]} */
  legendEntries() {
    return [1, 0, -1].map((sign) => [changeColour(sign, 0.7), verdictWord(sign)]);
  }

  render() {
    this.side.show(state.series);
    super.render();
  }
}

/** @implements {View} */
class ChangesView {
  id = "functions";
  title = "Changes";
  byTotal = comparison().by_total;

  constructor() {
    this.table = new Table("Changes", { select: (fn) => state.fn = fn, open: findInFlames });
    this.measure = new Choice(["Self", "Total"], (i) => this.choose(i === 1));
    this.measure.element.hidden = !comparison().has_totals;
    this.search = searchField("Search functions", (search) => update({ search }),
      () => this.focus());
    this.count = make("span", { class: "dim", role: "status" });
    this.element = make("div", "view pane",
      make("div", "toolbar", this.measure.element, this.search, this.count), this.table.element);
  }

  /** @type {Binding[]} */
  bindings = [
    ...TABLE_HELP,
    { keys: ["Enter"], help: "Find in the flame graph" },
    { keys: ["m"], help: "Self or total", run: () => this.choose(!this.byTotal) },
    searchBinding(this),
  ];

  focus() {
    this.table.element.focus();
  }

  /** @param {boolean} byTotal */
  choose(byTotal) {
    this.byTotal = byTotal && comparison().has_totals;
    this.render();
  }

  /** @returns {TableColumn[]} */
  columns() {
    const changes = changesOf(this.byTotal);
    const size = (/** @type {Change} */ { before, after }) => after - before;
    /** @type {[string, number, (change: Change) => number, (change: Change) => string][]} */
    const columns = [
      ["Verdict", 76, changeRank, (change) => verdictWord(changeSign(change))],
      ["Before", 84, ({ before }) => before, ({ before }) => formatWeight(before)],
      ["After", 84, ({ after }) => after, ({ after }) => formatWeight(after)],
      ["Change", 88, size, (change) => formatSigned(size(change), formatWeight)],
      ["%", 84, (change) => size(change) / change.before, formatRelative],
      ["Interval", 180, ({ low }) => low, formatInterval],
    ];

    return [...columns.map(([title, width, value, text]) => {
      const isMain = title === "Verdict" || title === "Change";

      return {
        title, width: `${width}px`, classes: isMain ? "number" : "number optional",
        value: (/** @type {number} */ fn) => value(changes[fn]),
        cell: (/** @type {number} */ fn) =>
          make("span", isMain ? verdictClass(changeSign(changes[fn])) : "", text(changes[fn])),
      };
    }), ...comparison().by_module ? [functionColumn("Module")] :
      [functionColumn(), moduleColumn()]];
  }

  render() {
    const changes = changesOf(this.byTotal), matches = searchMatches();
    const ids = Array.from(changes.keys())
      .filter((fn) => (changes[fn].before || changes[fn].after) && (!matches || matches[fn]));

    this.measure.show(Number(this.byTotal));
    fill(this.count, `${formatPlural(ids.filter((fn) => changeSign(changes[fn])).length,
      "real change")} in ${formatPlural(ids.length, "row")}`);
    this.table.show(this.columns(), ids, "Nothing matches");
    this.table.point(state.fn);
  }
}
