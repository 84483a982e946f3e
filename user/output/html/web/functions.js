// SPDX-License-Identifier: GPL-2.0-only
// The table of functions, with the callers and callees of the chosen one.

/** The functions that have samples and match the search. */
function listedFunctions() {
  const { total } = chosenSums().functions(), matches = searchMatches();

  return total.ranking().filter((fn) => !matches || matches[fn]);
}

/** @implements {View} */
class FunctionsView {
  id = "functions";
  title = "Functions";

  constructor() {
    const open = (/** @type {number} */ fn) =>
      update({ fn, search: searchMatches()?.[fn] ? state.search : "" });

    this.table = new Table("Functions", {
      select: (fn) => this.showDetail(fn),
      open: (fn) => update({ view: "source", fn }),
    });
    this.callers = new Table("Callers", { open });
    this.callees = new Table("Callees", { open });
    this.search = searchField("Search functions", (search) => update({ search }),
      () => this.focus());
    this.count = make("span", { class: "dim", role: "status" });
    this.heading = make("div", "heading");
    this.element = make("div", "view split",
      make("div", "pane", make("div", "toolbar", this.search, this.count), this.table.element),
      make("aside", "pane", this.heading, this.callers.element, this.callees.element));
  }

  /** @type {Binding[]} */
  bindings = [
    ...TABLE_HELP,
    { keys: ["ArrowLeft", "ArrowRight"], help: "Functions, callers, callees",
      run: ({ key }) => this.nextTable(key === "ArrowLeft" ? -1 : 1) },
    { keys: ["Enter"], help: "Open" },
    searchBinding(this),
    { keys: ["s"], help: "Source", run: () => update({ view: "source" }) },
    { keys: ["g"], help: "Find in the flame graph", run: () => findInFlames(state.fn) },
  ];

  focus() {
    this.table.element.focus();
  }

  /** @param {number} step */
  nextTable(step) {
    const tables = [this.table, this.callers, this.callees].map(({ element }) => element);
    const now = tables.findIndex((table) => table === document.activeElement);

    tables[clamp(now + step, 0, tables.length - 1)].focus();
  }

  /** @param {number} fn */
  showDetail(fn) {
    const sums = chosenSums(), { self, total } = sums.functions();
    const { callers, callees } = sums.neighbours(fn);
    const hint = sums.series.raw.has_stacks ? "None" : "None known: record with -g";
    /** @type {[Table, string, Tallies][]} */
    const sides = [[this.callers, "Callers", callers], [this.callees, "Callees", callees]];

    state.fn = fn;
    fill(this.heading, make("h2", "name", profile.names[fn]),
      make("div", "dim", profile.moduleName(fn)),
      itemList([
        { label: "Self", text: sums.describe(self.weight[fn], self.samples[fn]), level: "" },
        { label: "Total", text: sums.describe(total.weight[fn], total.samples[fn]), level: "" },
      ]),
      make("div", "actions", button("Flame graph", () => findInFlames(fn)),
        profile.hasLines[fn] > 0 && button("Source", () => update({ view: "source" }))));
    for (const [table, title, tallies] of sides) {
      table.position = 0;
      table.show([shareColumn("Of its total", tallies, total.weight[fn], "total"),
        weightColumn(tallies), functionColumn(title)], tallies.ranking(), hint);
      table.reveal();
    }
  }

  render() {
    const sums = chosenSums(), { self, total } = sums.functions(), ids = listedFunctions();
    // A wait ends in a frame for its kind, so no function has any of its own.
    const amounts = sums.series.isWaits ? total : self;

    fill(this.count, formatPlural(ids.length, "function"));
    this.table.show([shareColumn("Self", self, sums.weight),
      shareColumn("Total", total, sums.weight, "total"), weightColumn(amounts),
      samplesColumn(amounts), functionColumn(), moduleColumn()], ids, "No function matches");
    this.element.classList.toggle("alone", !ids.length);
    if (ids.length)
      this.showDetail(this.table.point(state.fn));
  }
}

/** @param {number} fn */
function findInFlames(fn) {
  if (fn !== NO_FUNCTION)
    update({ view: "flame",
      search: `/^${profile.names[fn].replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$/` });
}
