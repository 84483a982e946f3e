// SPDX-License-Identifier: GPL-2.0-only
// Starts the page, and runs what surrounds the views: tabs, the event, the theme and the keys.

/** @type {Record<string, string>} */
const KEY_NAMES = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc",
  Backspace: "⌫", PageUp: "PgUp", PageDown: "PgDn" };

/** @param {Binding} binding */
function keyHelp({ keys, help }) {
  return make("div", "key", make("span", "", ...keys.map((key) =>
    make("kbd", "", KEY_NAMES[key] ?? key))), make("span", "", help));
}

class App {
  constructor() {
    const isComparison = Boolean(profile.raw.comparison);

    /** @type {View[]} */
    this.views = isComparison ?
      [new ComparisonSummaryView(), new ComparisonFlameView(), new ChangesView()] :
      [new SummaryView(), new FlameView(), new FunctionsView(), new TimelineView(),
        new SourceView()];
    this.overview = isComparison ? undefined : new Overview();
    this.tabs = this.views.map(({ id, title }) => button(title, () => {
      update({ view: id });
      this.view().focus();
    }, { role: "tab", tabindex: "0" }));
    this.events = make("select", { id: "event", "aria-label": "Event" },
      ...profile.series.map(({ raw }) => make("option", "", raw.name)));
    this.events.hidden = isComparison || profile.series.length < 2;
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    this.bindings = this.commonBindings();
  }

  /** @returns {Binding[]} */
  commonBindings() {
    const { overview, views } = this;

    return [
      { keys: views.map((_, i) => String(i + 1)), help: "Views",
        run: ({ key }) => update({ view: views[Number(key) - 1].id }) },
      ...this.events.hidden ? [] : [{ keys: ["e"], help: "Next event",
        run: () => update({ series: (state.series + 1) % profile.series.length }) }],
      ...overview ? [
        { keys: ["r"], help: "Type a range", run: () => overview.fields[0].select() },
        { keys: ["x"], help: "Clear filters", run: clearFilters },
      ] : [],
      { keys: ["t"], help: "Light or dark", run: () => this.setTheme(!isDark()) },
      { keys: ["?"], help: "All keys", run: () => this.help.showModal() },
    ];
  }

  view() {
    return this.views.find(({ id }) => id === state.view) ?? this.views[0];
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.render(false);
  }

  /** @param {KeyboardEvent} event */
  keyDown(event) {
    const { target, key } = event;
    const isTyping = target instanceof HTMLInputElement ||
      (target instanceof HTMLSelectElement && key.length > 1);

    if (!isTyping && !this.help.open && !(target instanceof HTMLButtonElement && key === "Enter"))
      handleKey(event, [...this.view().bindings, ...this.bindings]);
  }

  listen() {
    const darkness = matchMedia("(prefers-color-scheme: dark)");

    darkness.addEventListener("change", () => this.setTheme(darkness.matches));
    this.events.addEventListener("change", () => update({ series: this.events.selectedIndex }));
    byId("theme").addEventListener("click", () => this.setTheme(!isDark()));
    byId("keys").addEventListener("click", () => this.help.showModal());
    byId("trust").addEventListener("click", () => update({ view: "summary" }));
    this.help.addEventListener("click", () => this.help.close());
    addEventListener("keydown", (event) => this.keyDown(event));
    addEventListener("hashchange", () => update({ view: location.hash.slice(1) }));
    addEventListener("resize", () => this.render(false));
  }

  start() {
    const targets = [...new Set(profile.raw.recordings.map(({ target }) => target))].join(" → ");

    document.title = `${targets} · blip`;
    fill(byId("target"), byId("target").title = targets);
    byId("theme").before(this.events);
    fill(byId("tabs"), ...this.tabs);
    fill(byId("help-keys"), ...[{ title: "Everywhere", bindings: this.bindings }, ...this.views]
      .map(({ title, bindings }) => make("section", "", make("h3", "", title),
        ...bindings.map(keyHelp))));
    if (this.overview)
      byId("views").before(this.overview.element);
    fill(byId("views"), ...this.views.map(({ element }) => element));
    this.listen();
    Object.assign(state, { view: location.hash.slice(1), series: profile.firstSeries });
    this.render(true);
  }

  /** @param {boolean} isNewView */
  render(isNewView) {
    const view = this.view(), focused = document.activeElement;

    this.views.forEach((each, i) => {
      each.element.hidden = each !== view;
      this.tabs[i].setAttribute("aria-selected", `${each === view}`);
    });
    this.events.selectedIndex = state.series;
    fill(byId("trust"), ...trustFlaws(chosenSeries().raw).map(({ label, text, level }) =>
      make("span", level, `${label} `, make("b", "", text))),
    ...chosenSeries().raw.trust.filter(({ label, level }) =>
      level === "grave" && ["Incomplete", "Damaged"].includes(label))
      .map(({ label }) => make("span", "grave", make("b", "", label))));
    fill(byId("hints"), ...[...view.bindings, ...this.bindings].map(keyHelp));
    this.overview?.render();
    if (view.search && view.search.value !== state.search)
      view.search.value = state.search;
    view.render();
    // Whatever had the focus may just have been replaced.
    if (isNewView || !focused?.isConnected)
      view.focus();
    if (isNewView) {
      hideTip();
      history.replaceState(null, "", `#${view.id}`);
    }
  }
}

/** @type {App} */
let app;

document.documentElement.dataset.theme =
  matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

addEventListener("DOMContentLoaded", async () => {
  try {
    const { raw, columns } = await readPayload();

    profile = new Profile(raw, columns);
    app = new App();
    app.start();
  } catch (error) {
    fill(byId("views"), make("p", "empty", "This page cannot be shown: the file is cut short " +
      `or damaged, or the browser is older than mid-2023. Export it again. (${error})`));
  }
  // Once the first picture is on the screen.
  requestAnimationFrame(() => setTimeout(() => performance.mark("shown")));
});
