// SPDX-License-Identifier: GPL-2.0-only
// A sortable table of any length, of which only the visible rows are elements, and its columns.

const TABLE_ROW_HEIGHT = 28;

/**
 * @typedef {object} TableColumn
 * @property {string} title
 * @property {string} width a track of a CSS grid
 * @property {(id: number) => number | string} value what it is sorted by
 * @property {(id: number) => Child} cell
 * @property {string} [classes]
 */

class Table {
  /**
   * @param {string} label
   * @param {{select?: (id: number) => void, open: (id: number) => void}} actions
   */
  constructor(label, actions) {
    this.actions = actions;
    /** @type {TableColumn[]} */
    this.columns = [];
    /** @type {number[]} */
    this.ids = [];
    this.position = 0;
    this.sortColumn = 0;
    this.isReversed = false;
    this.emptyText = "";
    this.head = make("div", { class: "row head", role: "row" });
    this.body = make("div", { class: "rows", role: "rowgroup" });
    this.element = make("div", { class: "table", role: "grid", tabindex: 0,
      "aria-label": label }, this.head, this.body);
    this.element.classList.toggle("selects", Boolean(actions.select));
    this.cursorId = `cursor-${label.replaceAll(" ", "-")}`;
    this.element.setAttribute("aria-activedescendant", this.cursorId);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => {
      if (event.target === this.element)
        handleKey(event, this.bindings());
    });
    this.body.addEventListener("click", (event) => this.click(event));
  }

  /** @returns {Binding[]} */
  bindings() {
    const page = Math.floor(this.element.clientHeight / TABLE_ROW_HEIGHT) - 2;
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page,
      End: Infinity, Home: -Infinity };
    const count = this.columns.length;

    return [
      ...Object.entries(steps).map(([key, step]) =>
        ({ keys: [key], help: "", run: () => this.move(this.position + step) })),
      { keys: ["Enter"], help: "", run: () => this.open() },
      { keys: ["o"], help: "", run: () => this.sortBy((this.sortColumn + 1) % count) },
      { keys: ["O"], help: "", run: () => this.sortBy(this.sortColumn) },
    ];
  }

  /** @param {MouseEvent} event */
  click(event) {
    const top = this.body.getBoundingClientRect().top;

    this.move(Math.floor((event.clientY - top) / TABLE_ROW_HEIGHT));
    if (!this.actions.select || event.detail > 1)
      this.open();
  }

  open() {
    if (this.ids.length)
      this.actions.open(this.ids[this.position]);
  }

  /** @param {number} position */
  move(position) {
    if (!this.ids.length)
      return;
    this.position = clamp(position, 0, this.ids.length - 1);
    this.reveal();
    this.actions.select?.(this.ids[this.position]);
  }

  reveal() {
    // The head covers one row.
    scrollToShow(this.element, this.position * TABLE_ROW_HEIGHT, 2 * TABLE_ROW_HEIGHT);
    this.draw();
  }

  /**
   * Puts the cursor on a row, or else on the first.
   * @param {number} id
   */
  point(id) {
    this.position = Math.max(this.ids.indexOf(id), 0);
    this.reveal();
    return this.ids[this.position];
  }

  /**
   * The same column again reverses the order.
   * @param {number} column
   */
  sortBy(column) {
    this.isReversed = column === this.sortColumn && !this.isReversed;
    this.sortColumn = column;
    this.show(this.columns, this.ids, this.emptyText);
    this.move(0);
    this.element.focus();
  }

  /** Large numbers and early letters come first. */
  sort() {
    const { value } = this.columns[this.sortColumn], sign = this.isReversed ? -1 : 1;
    const rows = this.ids.map((id) => ({ id, key: value(id) }));
    const isText = typeof rows[0]?.key === "string", order = isText ? sign : -sign;

    rows.sort((a, b) => a.key === b.key ? 0 : a.key > b.key ? order : -order);
    this.ids = rows.map(({ id }) => id);
    return order > 0 ? "ascending" : "descending";
  }

  /** @param {TableColumn[]} columns @param {number[]} ids */
  show(columns, ids, emptyText = "Nothing") {
    Object.assign(this, { columns, ids, emptyText });
    this.sortColumn = Math.min(this.sortColumn, columns.length - 1);
    this.position = clamp(ids.length - 1, 0, this.position);
    const order = this.sort();

    fill(this.head, ...columns.map(({ title, classes }, i) => make("div", {
      class: classes ?? "", role: "columnheader",
      "aria-sort": i === this.sortColumn ? order : "",
    }, button(title, () => this.sortBy(i), { tabindex: "-1" }))));
    for (const [name, shown] of Object.entries({ wide: columns,
      narrow: columns.filter(({ classes }) => !classes?.includes("optional")) }))
      this.element.style.setProperty(`--${name}`, shown.map(({ width }) => width).join(" "));
    this.element.setAttribute("aria-rowcount", String(ids.length + 1));
    this.body.style.height = `${Math.max(ids.length, 1) * TABLE_ROW_HEIGHT}px`;
    this.draw();
  }

  /** @param {number} position */
  row(position) {
    const id = this.ids[position], isCursor = position === this.position;
    const row = make("div", {
      class: "row", role: "row", "aria-rowindex": position + 2,
      "aria-selected": `${isCursor}`, id: isCursor ? this.cursorId : "",
    }, ...this.columns.map(({ cell, classes }) =>
      make("div", { class: classes ?? "", role: "gridcell" }, cell(id))));

    row.style.top = `${position * TABLE_ROW_HEIGHT}px`;
    return row;
  }

  draw() {
    const first = Math.floor(this.element.scrollTop / TABLE_ROW_HEIGHT);
    const count = Math.ceil(innerHeight / TABLE_ROW_HEIGHT);

    fill(this.body, !this.ids.length && make("p", "empty", this.emptyText),
      ...this.ids.slice(first, first + count).map((_, i) => this.row(first + i)));
  }
}

/** @param {number} fn */
function functionLabel(fn) {
  return make("span", { class: "label", title: profile.names[fn] },
    swatch(moduleColour(profile.module[fn])), make("span", "name", profile.names[fn]),
    profile.isInlined(fn) && make("span", "tag", "inlined"));
}

/** @returns {TableColumn} */
function functionColumn(title = "Function") {
  return { title, width: "minmax(0, 3fr)", cell: functionLabel,
    value: (fn) => profile.names[fn].toLowerCase() };
}

/** @returns {TableColumn} */
function moduleColumn() {
  return { title: "Module", width: "minmax(0, 1fr)", classes: "dim optional",
    value: (fn) => profile.moduleName(fn), cell: (fn) => profile.moduleName(fn) };
}

/** @param {string} title @param {Tallies} tallies @param {number} whole @returns {TableColumn} */
function shareColumn(title, tallies, whole, kind = "") {
  return {
    title, width: "92px", classes: "number", value: (id) => tallies.weight[id],
    cell: (id) => tallies.samples[id] > 0 &&
      meter(shareOf(tallies.weight[id], whole), undefined, kind),
  };
}

/** @param {Tallies} tallies @returns {TableColumn} */
function weightColumn(tallies) {
  return {
    title: chosenSeries().raw.is_time ? "Time" : "Count", width: "76px",
    classes: "number optional", value: (id) => tallies.weight[id],
    cell: (id) => tallies.samples[id] > 0 && formatWeight(tallies.weight[id]),
  };
}

/** @param {Tallies} tallies @returns {TableColumn} */
function samplesColumn({ samples }) {
  const { isWaits } = chosenSeries();

  return {
    title: isWaits ? "Waits" : "Samples", width: "88px", classes: "number optional",
    value: (id) => samples[id],
    cell: (id) => samples[id] > 0 && make("span", "",
      !isWaits && samples[id] < FEW_SAMPLES && make("span",
        { class: "dim", title: "So few samples that the rank means little" }, "~"),
      formatCount(samples[id])),
  };
}

/** @type {Binding[]} */
const TABLE_HELP = [
  { keys: ["ArrowUp", "ArrowDown"], help: "Move" },
  { keys: ["o", "O"], help: "Sort by the next column; reverse" },
];
