// SPDX-License-Identifier: GPL-2.0-only
// The lines of a function, with their samples.

/** Enough for the C family, and harmless elsewhere. */
const SOURCE_TOKENS = new RegExp([
  /(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\s.*|\/|$))/,
  /(?<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)')/,
  /(?<keyword>^\s*#\s*\w+|\b(?:if|else|for|while|do|switch|case|default|break|continue)\b)/,
  /\b(?:return|goto|static|const|struct|class|enum|template|typename|fn|let|func|match)\b/,
].map(({ source }) => source).join("|"), "g");

/** @param {string} text @returns {Child[]} */
function highlight(text) {
  const parts = [];
  let at = 0;

  for (const { 0: token, index = 0, groups } of text.matchAll(SOURCE_TOKENS)) {
    const kind = groups?.comment ? "comment" : groups?.string ? "string" : "keyword";

    parts.push(text.slice(at, index), make("span", kind, token));
    at = index + token.length;
  }
  return [...parts, text.slice(at)];
}

/** @implements {View} */
class SourceView {
  id = "source";
  title = "Source";
  /**
   * The lines with samples, heaviest first.
   * @type {HTMLElement[]}
   */
  hotLines = [];
  hotPosition = 0;

  constructor() {
    this.table = new Table("Functions with lines", {
      select: (fn) => this.showFunction(fn),
      open: () => this.listing.focus(),
    });
    this.search = searchField("Search functions", (search) => update({ search, fn: NO_FUNCTION }),
      () => this.focus());
    this.heading = make("div", "heading");
    this.listing = make("div", { class: "listing", tabindex: 0, role: "region",
      "aria-label": "Source" });
    this.element = make("div", "view split source",
      make("aside", "pane", make("div", "toolbar", this.search), this.table.element),
      make("div", "pane", this.heading, this.listing));
  }

  /** @type {Binding[]} */
  bindings = [
    ...TABLE_HELP,
    { keys: ["ArrowLeft", "ArrowRight"], help: "Functions, lines",
      run: ({ key }) => key === "ArrowLeft" ? this.focus() : this.listing.focus() },
    { keys: ["n", "N"], help: "Next hottest line; previous",
      run: ({ key }) => this.pointAtHot(this.hotPosition + (key === "n" ? 1 : -1)) },
    searchBinding(this),
    { keys: ["f"], help: "Callers and callees", run: () => update({ view: "functions" }) },
  ];

  focus() {
    this.table.element.focus();
  }

  /** @param {number} position */
  pointAtHot(position) {
    this.hotLines[this.hotPosition]?.removeAttribute("aria-current");
    this.hotPosition = (position + this.hotLines.length) % this.hotLines.length;
    const line = this.hotLines[this.hotPosition];

    line?.setAttribute("aria-current", "true");
    this.listing.scrollTop = (line?.offsetTop ?? 0) - this.listing.clientHeight / 2;
  }

  /**
   * @param {SourceFile} file @param {Map<number, number>} sites by line
   * @param {(line: number, text: string, site?: number) => HTMLElement} row
   */
  fileSection(file, sites, row) {
    const context = profile.raw.source_context;
    const texts = new Map(file.excerpts?.flatMap(({ line, lines }) =>
      lines.map((text, i) => /** @type {const} */ ([line + i, text]))));
    const section = make("section", "", make("div", "head",
      make("div", "code", ...["Self", "Total", "Line"].map((title) =>
        make("span", "dim number", title)), make("h3", "", file.path)),
      file.warning && make("p", "warning", file.warning)));
    let last = 0;

    for (const hot of [...sites.keys()].sort((a, b) => a - b)) {
      for (let line = Math.max(hot - context, last + 1); line <= hot + context; line++) {
        if (!texts.has(line) && !sites.has(line))
          continue;
        if (last && line > last + 1 && texts.size)
          section.append(make("div", "gap dim", `⋯ ${formatPlural(line - last - 1, "line")}`));
        section.append(row(line, texts.get(line) ?? "", sites.get(line)));
        last = line;
      }
    }
    return section;
  }

  /** @param {number} fn */
  showFunction(fn) {
    const sums = chosenSums(), { tree, sites } = profile;
    const { self, total } = sums.by(sites.fn.length,
      (node) => tree.fn[node] === fn ? tree.site[node] : -1);
    const ranked = total.ranking().sort((a, b) => self.weight[b] - self.weight[a]);
    const withLines = ranked.filter((site) => sites.file[site]), peak = peakOf(total.weight);
    /** @type {Map<number, Map<number, number>>} */
    const files = new Map(withLines.map((site) => [sites.file[site], new Map()]));
    /** @type {Map<number, HTMLElement>} */
    const rows = new Map();
    const cell = (/** @type {Tallies} */ { weight, samples }, site = -1, kind = "") =>
      make("span", { title: samples[site] ? sums.describe(weight[site], samples[site]) : "" },
        samples[site] > 0 &&
          meter(shareOf(weight[site], peak), formatShare(sums.share(weight[site])), kind));

    for (const site of withLines)
      files.get(sites.file[site])?.set(sites.line[site], site);
    fill(this.listing, ...[...files].map(([file, lines]) =>
      this.fileSection(profile.raw.files[file - 1], lines, (line, text, site = -1) => {
        const row = make("div", site < 0 ? "code" : "code hot", cell(self, site),
          cell(total, site, "total"), make("span", "dim number", String(line)),
          make("code", "", ...highlight(text)));

        rows.set(site, row);
        return row;
      })), !withLines.length && make("p", "empty", "No lines are known for this function. " +
        "Build it with -g, or install its debug symbols, and export again."));
    state.fn = fn;
    this.showHeading(fn, ranked.filter((site) => !sites.file[site])
      .reduce((sum, site) => sum + self.weight[site], 0));
    this.hotLines = withLines.flatMap((site) => rows.get(site) ?? []);
    this.pointAtHot(0);
  }

  /** @param {number} fn @param {number} lineless the self weight that has no line */
  showHeading(fn, lineless) {
    const sums = chosenSums(), { self, total } = sums.functions();
    const share = (/** @type {number} */ weight) => formatShare(sums.share(weight));
    const isInexact = (sums.series.raw.exact_share ?? 1) < 1;

    fill(this.heading, make("h2", "name", profile.names[fn]), make("div", "dim",
      profile.moduleName(fn),
      ` · self ${share(self.weight[fn])} · total ${share(total.weight[fn])}`,
      lineless > 0 && ` · ${share(lineless)} on no known line`),
    isInexact && profile.hasLines[fn] > 0 && make("div", "dim hint",
      "Samples are not exact: a line may show the time of the instruction before it. " +
      "blip annotate points to the likely cause."));
  }

  render() {
    const sums = chosenSums(), { self, total } = sums.functions();
    const ids = listedFunctions().filter((fn) => profile.hasLines[fn] || fn === state.fn);

    this.table.show([sums.series.isWaits ? shareColumn("Total", total, sums.weight, "total") :
      shareColumn("Self", self, sums.weight), functionColumn()], ids, "None with lines");
    if (ids.length)
      return this.showFunction(this.table.point(state.fn));
    fill(this.heading);
    fill(this.listing, make("p", "empty", state.search || sums.isFiltered ?
      "No function with lines matches." :
      "No lines are known. Build with -g, or install debug symbols, and export again."));
  }
}
