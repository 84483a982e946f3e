// SPDX-License-Identifier: GPL-2.0-only
// Makes elements and controls, with all text as text nodes, as the page's policy demands.
"use strict";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number>} attributes or just the classes
 * @param {...Child} children
 */
function make(tag, attributes = "", ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;

  for (const [name, value] of Object.entries(all))
    if (value !== "")
      element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {...Child} children */
function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Child} label @param {() => void} act @param {Record<string, string>} attributes */
function button(label, act, attributes = {}) {
  const element = make("button", { type: "button", ...attributes }, label);

  element.addEventListener("click", act);
  return element;
}

/** Buttons of which one is pressed. */
class Choice {
  /** @param {string[]} labels @param {(index: number) => void} choose */
  constructor(labels, choose) {
    this.buttons = labels.map((label, index) => button(label, () => choose(index)));
    this.element = make("div", { class: "choice", role: "group" }, ...this.buttons);
  }

  /** @param {number} chosen */
  show(chosen) {
    this.buttons.forEach((each, i) => each.setAttribute("aria-pressed", `${i === chosen}`));
  }
}

/** @param {string} label @param {(text: string) => void} search @param {() => void} leave */
function searchField(label, search, leave) {
  const input = make("input", {
    type: "search", placeholder: label, "aria-label": label, spellcheck: "false",
  });

  input.addEventListener("input", () => search(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape")
      search(input.value = "");
    if (["Escape", "Enter", "ArrowDown"].includes(event.key)) {
      event.preventDefault();
      leave();
    }
  });
  return input;
}

/** @param {{search: HTMLInputElement}} view @returns {Binding} */
function searchBinding(view) {
  return { keys: ["/"], help: "Search", run: () => view.search.select() };
}

/**
 * Tests for a part of a name in any case, or for a /regular expression/.
 * @param {string} typed
 * @returns {(name: string) => boolean}
 */
function matcher(typed) {
  const text = typed.trim(), lower = text.toLowerCase();

  try {
    const pattern = /^\/.+\/$/.test(text) && new RegExp(text.slice(1, -1), "i");

    if (pattern)
      return (name) => pattern.test(name);
  } catch {
    // What is no regular expression may still be part of a name.
  }
  return (name) => name.toLowerCase().includes(lower);
}

/**
 * A number with a bar behind it.
 * @param {number} share @param {string} text
 */
function meter(share, text = formatShare(share), kind = "") {
  const element = make("span", `meter ${kind}`, text);

  element.style.setProperty("--share", `${100 * clamp(share, 0, 1)}%`);
  return element;
}

/** @param {string} title @param {...Child} children */
function panel(title, ...children) {
  return make("section", "panel", make("h2", "", title), ...children);
}

/** @param {Item[]} items */
function itemList(items) {
  return make("dl", "items", ...items.flatMap(({ label, text, level }) =>
    [make("dt", level, label), make("dd", "", text)]));
}

/**
 * Shows a tooltip beside the pointer.
 * @param {MouseEvent} event @param {...Child} children
 */
function showTip(event, ...children) {
  const tip = byId("tip"), gap = 14;

  fill(tip, ...children);
  tip.hidden = false;
  const isLow = event.clientY + gap + tip.offsetHeight > innerHeight;
  const top = event.clientY + (isLow ? -gap - tip.offsetHeight : gap);

  tip.style.left = `${clamp(event.clientX + gap, 4, innerWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.max(top, 4)}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/**
 * Runs the binding that has the key.
 * @param {KeyboardEvent} event @param {Binding[]} bindings
 */
function handleKey(event, bindings) {
  const binding = bindings.find(({ keys, run }) => run && keys.includes(event.key));
  // AltGr, which some layouts need for these keys, can come as Control and Alt together.
  const hasModifier = event.metaKey || event.ctrlKey !== event.altKey;

  if (binding?.run && !event.defaultPrevented && !hasModifier) {
    event.preventDefault();
    binding.run(event);
  }
}

/** @param {HTMLElement} scroller @param {number} top @param {number} height */
function scrollToShow(scroller, top, height) {
  scroller.scrollTop = clamp(scroller.scrollTop, top + height - scroller.clientHeight, top);
}
