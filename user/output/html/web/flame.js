// SPDX-License-Identifier: GPL-2.0-only
// The view of the flame graph, which rises from the roots or, inverted, hangs from the leaves.

const BOX_HEIGHT = 20;
const LEGEND_MODULES = 7;

/** @implements {View} */
class FlameView {
  id = "flame";
  title = "Flame graph";
  isInverted = false;
  needsScroll = true;
  /** @type {number[]} */
  zoomPath = [];
  /** @type {number[]} */
  cursorPath = [];
  /** @type {Box[][]} */
  rows = [];
  /** @type {BoxTree | undefined} */
  builtTree;

  constructor() {
    this.direction = new Choice(["Callers first", "Inverted"], (i) => this.invert(i === 1));
    this.search = searchField("Search functions", (search) => update({ search }), () => {
      this.focus();
      this.nextMatch(1);
    });
    this.found = make("span", { class: "dim found", role: "status" });
    this.reset = button("Reset zoom", () => this.zoom(this.tree().root));
    this.legend = make("span", "legends");
    this.toolbar = make("div", "toolbar", this.direction.element, this.search, this.found,
      this.reset, this.legend);
    this.canvas = make("canvas");
    this.extent = make("div", "extent", this.canvas);
    this.scroller = make("div", { class: "scroller", tabindex: 0, role: "application",
      "aria-label": "Flame graph" }, this.extent);
    this.status = make("div", { class: "status", role: "status" });
    this.element = make("div", "view flame", this.toolbar, this.scroller, this.status);
    this.scroller.addEventListener("scroll", () => this.draw());
    this.canvas.addEventListener("mousemove", (event) => this.hover(event));
    this.canvas.addEventListener("mouseleave", hideTip);
    this.canvas.addEventListener("click", (event) => this.zoom(this.boxAt(event)));
  }

  /** @type {Binding[]} */
  bindings = [
    { keys: ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"], help: "Move",
      run: ({ key }) => this.move(key) },
    { keys: ["Enter"], help: "Zoom in", run: () => this.zoom(this.cursor()) },
    { keys: ["Backspace"], help: "Zoom out",
      run: () => this.zoom(this.tree().find(this.zoomPath).parent) },
    { keys: ["Escape"], help: "Reset", run: () => this.zoom(this.tree().root) },
    { keys: ["i"], help: "Invert", run: () => this.invert(!this.isInverted) },
    searchBinding(this),
    { keys: ["n", "N"], help: "Next match; previous",
      run: ({ key }) => this.nextMatch(key === "n" ? 1 : -1) },
    { keys: ["f"], help: "Show in the table", run: () => this.open("functions") },
    ...profile.raw.comparison ? [] :
      [{ keys: ["s"], help: "Source", run: () => this.open("source") }],
  ];

  focus() {
    this.scroller.focus();
  }

  /** The sums that boxes are measured against besides their own. */
  otherSums() {
    return chosenSums();
  }

  tree() {
    if (this.builtTree?.sums !== chosenSums() || this.builtTree.isInverted !== this.isInverted)
      this.builtTree = new BoxTree(chosenSums(), this.isInverted, this.otherSums());
    return this.builtTree;
  }

  cursor() {
    let box = this.tree().find(this.cursorPath);

    while (box.parent && !this.rows[box.depth]?.includes(box))
      box = box.parent;
    return box;
  }

  /** @param {string} view */
  open(view) {
    if (this.cursor().parent)
      update({ view, fn: this.cursor().fn, search: "" });
  }

  /** @param {boolean} isInverted */
  invert(isInverted) {
    Object.assign(this, { isInverted, zoomPath: [], cursorPath: [], needsScroll: true });
    this.render();
  }

  /** @param {Box | null | undefined} box */
  zoom(box) {
    if (!box)
      return;
    this.zoomPath = this.cursorPath = box.path();
    this.needsScroll = true;
    hideTip();
    this.render();
    this.focus();
  }

  /** @param {Box | null | undefined} box */
  point(box) {
    if (!box)
      return;
    this.cursorPath = box.path();
    scrollToShow(this.scroller, this.top(box.depth) - BOX_HEIGHT, 3 * BOX_HEIGHT);
    fill(this.status, ...this.describe(box));
    this.draw();
  }

  /** @param {string} key */
  move(key) {
    const box = this.cursor(), row = this.rows[box.depth];

    if (key === "ArrowLeft" || key === "ArrowRight")
      this.point(row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)]);
    else if ((key === "ArrowDown") === this.isInverted)
      this.point(this.rows[box.depth + 1]?.find((child) => child.parent === box));
    else
      this.point(box.parent);
  }

  /**
   * From the widest match to the narrowest.
   * @param {number} step
   */
  nextMatch(step) {
    const matches = searchMatches();
    const boxes = this.rows.flat().filter((box) => matches?.[box.fn])
      .sort((a, b) => b.weight - a.weight);
    const now = boxes.indexOf(this.cursor());

    this.point(boxes.at(now < 0 ? Math.min(step, 0) : (now + step) % boxes.length));
  }

  /**
   * Within the extent.
   * @param {number} depth
   */
  top(depth) {
    return this.isInverted ? depth * BOX_HEIGHT :
      this.extent.offsetHeight - (depth + 1) * BOX_HEIGHT;
  }

  /** @param {MouseEvent} event */
  boxAt({ clientX, clientY }) {
    const { left, top, bottom } = this.extent.getBoundingClientRect(), x = clientX - left;
    const depth = Math.floor((this.isInverted ? clientY - top : bottom - clientY) / BOX_HEIGHT);

    return this.rows[depth]?.find((box) => x >= box.x && x < box.x + box.width);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = this.boxAt(event);

    this.canvas.style.cursor = box ? "pointer" : "";
    if (box)
      showTip(event, ...this.describe(box));
    else
      hideTip();
  }

  /** @param {Box} box @returns {Child[]} */
  describe(box) {
    return [
      make("strong", "name", box.parent ? profile.names[box.fn] : "all"),
      box.parent && make("span", "dim", profile.moduleName(box.fn),
        profile.isInlined(box.fn) && ", inlined"),
      ...this.numbers(box).map((text) => make("span", "", text)),
    ];
  }

  /** @param {Box} box */
  numbers(box) {
    const sums = chosenSums(), { weight, samples, self } = box.measure(sums);

    return [sums.describe(weight, samples),
      ...self && !this.isInverted ? [`self ${formatShare(sums.share(self))}`] : []];
  }

  /** @param {Box} box */
  colour(box) {
    return box.parent ? functionColour(box.fn) : tint(0, 0, 1);
  }

  /** @returns {[string, string][]} */
  legendEntries() {
    const { modules } = profile.raw, { self, total } = chosenSums().modules();

    return total.ranking().sort((a, b) => self.weight[b] - self.weight[a])
      .filter((id) => modules[id]).slice(0, LEGEND_MODULES)
      .map((id) => [moduleColour(id), modules[id]]);
  }

  searchResult() {
    const matches = searchMatches(), sums = chosenSums(), { fn } = profile.tree;

    if (!matches)
      return sums.series.raw.has_stacks ? "" : "No callers: record with -g";
    const [weight] = sums.by(1, (node) => matches[fn[node]] - 1).total.weight;

    return weight ? `${formatShare(sums.share(weight))} match` : "No match";
  }

  render() {
    const tree = this.tree(), zoomed = tree.find(this.zoomPath), { scroller } = this;
    const fromBottom = scroller.scrollHeight - scroller.scrollTop;

    this.direction.show(Number(this.isInverted));
    this.reset.hidden = !zoomed.parent;
    fill(this.found, this.searchResult());
    fill(this.legend, ...legend(this.legendEntries()));
    this.rows = tree.layOut(zoomed, this.extent.clientWidth);
    this.extent.style.height = `${(this.rows.length + 1) * BOX_HEIGHT}px`;
    if (this.needsScroll)
      this.scrollToBranches(zoomed);
    else if (!this.isInverted)
      scroller.scrollTop = scroller.scrollHeight - fromBottom;
    this.needsScroll = false;
    fill(this.status, ...this.describe(this.cursor()));
    this.draw();
  }

  /**
   * Shows as much as fits of the boxes that have room for a name, from the zoomed one or else
   * from where the graph first branches.
   * @param {Box} zoomed
   */
  scrollToBranches(zoomed) {
    const { rows, scroller } = this, visibleRows = Math.floor(scroller.clientHeight / BOX_HEIGHT);
    const isWide = (/** @type {Box[]} */ row, share = 0) =>
      row.some((box) => box.width >= share * zoomed.width);
    const forkDepth = zoomed.parent ? zoomed.depth : rows.filter((row) => isWide(row, 0.9)).length;
    const namedDepth = rows.filter((row) => isWide(row, 0.05)).length;
    const hidden = Math.max(Math.min(forkDepth - 2, namedDepth + 1 - visibleRows), 0) * BOX_HEIGHT;

    scroller.scrollTop = this.isInverted ? hidden :
      scroller.scrollHeight - scroller.clientHeight - hidden;
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {Box} box @param {number} y
   * @param {{text: string, match: string, matches: Uint8Array | null, zoomDepth: number}} style
   */
  drawBox(context, box, y, style) {
    const { matches } = style, isMatch = Boolean(matches?.[box.fn]);
    const isFaint = matches ? !isMatch : box.depth < style.zoomDepth;
    const width = box.width - Math.min(1, box.width / 4);

    context.globalAlpha = isFaint ? 0.4 : 1;
    context.fillStyle = isMatch && !profile.raw.comparison ? style.match : this.colour(box);
    if (width < 8)
      return context.fillRect(box.x, y, width, BOX_HEIGHT - 1);
    context.beginPath();
    context.roundRect(box.x, y, width, BOX_HEIGHT - 1, 3);
    context.fill();
    if (width < 28)
      return;
    context.globalAlpha = isFaint ? 0.7 : 1;
    context.fillStyle = style.text;
    drawLabel(context, box.parent ? profile.names[box.fn] : "all", box.x + 5,
      y + BOX_HEIGHT / 2, width - 8);
  }

  draw() {
    const { clientHeight: height, scrollTop } = this.scroller;
    const context = startCanvas(this.canvas, this.extent.clientWidth, height);
    const style = { text: themeValue("on-tint"), match: tint(328, 1.5),
      matches: searchMatches(), zoomDepth: this.tree().find(this.zoomPath).depth };
    const cursor = this.cursor(), base = this.top(0) - scrollTop;
    const yOf = (/** @type {number} */ depth) =>
      base + depth * (this.isInverted ? BOX_HEIGHT : -BOX_HEIGHT);

    this.canvas.style.height = `${height}px`;
    this.rows.forEach((row, depth) => {
      if (yOf(depth) > -BOX_HEIGHT && yOf(depth) < height)
        for (const box of row)
          this.drawBox(context, box, yOf(depth), style);
    });
    if (!cursor.parent)
      return;
    Object.assign(context, { globalAlpha: 1, lineWidth: 2, strokeStyle: themeValue("text") });
    context.beginPath();
    context.roundRect(cursor.x + 1, yOf(cursor.depth), Math.max(cursor.width - 3, 1),
      BOX_HEIGHT - 1, 3);
    context.stroke();
  }
}
