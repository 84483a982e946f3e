// SPDX-License-Identifier: GPL-2.0-only
// Prepares canvases, fits labels on them, and picks the colours of modules, functions and tasks.

const MAIN_HUE = 52;
/** Of the other modules, heaviest first. */
const LIBRARY_HUES = [170, 92, 300, 5, 205, 130];
const TASK_HUES = [160, 205, 120, 335, 90, 250];
const KERNEL_HUE = 245;

/** @param {string} name a custom property of theme.css */
function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/**
 * Sizes and clears a canvas, to be drawn on in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function startCanvas(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${themeValue("sans")}`;
  // Without ligatures, or some fonts make 0x8 a product.
  Object.assign(context, { textBaseline: "middle", textRendering: "optimizeSpeed" });
  return context;
}

/**
 * Draws as much of the text as fits.
 * @param {CanvasRenderingContext2D} context @param {string} text
 * @param {number} x @param {number} y @param {number} room
 */
function drawLabel(context, text, x, y, room) {
  const leastCharacterWidth = 3;
  let length = Math.min(text.length, Math.floor(room / leastCharacterWidth));

  while (length >= Math.min(text.length, 3) && length > 0) {
    const shown = length < text.length ? `${text.slice(0, length)}…` : text;
    const width = context.measureText(shown).width;

    if (width <= room)
      return context.fillText(shown, x, y);
    length = Math.min(length - 1, Math.ceil(length * room / width));
  }
}

/**
 * A fill that dark text reads well on.
 * @param {number} hue
 */
function tint(hue, chroma = 1, shade = 0) {
  return `oklch(${(isDark() ? 0.75 : 0.83) + 0.03 * shade} ${0.115 * chroma} ${hue})`;
}

/** By module. They follow the whole of the main event, so that no filter changes them. */
const moduleHues = once(() => {
  const { modules } = profile.raw;
  const { self } = new Sums(profile.series[profile.mainSeries]).modules();
  const hues = modules.map(() => KERNEL_HUE);
  const isUser = (/** @type {number} */ id) =>
    /^(?!\[)./.test(modules[id]) || ["[jit]", "[vdso]"].includes(modules[id]);
  const ids = Array.from(modules.keys()).filter(isUser)
    .sort((a, b) => self.weight[b] - self.weight[a]);
  const program = ids.find((id) => !/^(libc|ld)[.-]/.test(modules[id]));

  ids.filter((id) => id !== program)
    .forEach((id, rank) => hues[id] = LIBRARY_HUES[rank % LIBRARY_HUES.length]);
  if (program !== undefined)
    hues[program] = MAIN_HUE;
  return hues;
});

/** @param {number} module */
function moduleColour(module, chroma = 1, shade = 0) {
  const isCode = !["", "[unknown]", "[guest]"].includes(profile.raw.modules[module]);

  return tint(moduleHues()[module] + 7 * shade, isCode ? chroma : 0, shade);
}

/**
 * Its module's, varied by name, and paler without one.
 * @param {number} fn
 */
function functionColour(fn) {
  const name = profile.names[fn];
  let hash = 0;

  for (let i = 0; i < Math.min(name.length, 64); i++)
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  return moduleColour(profile.module[fn], profile.flags[fn] & FUNCTION_UNNAMED ? 0.45 : 1,
    hash % 9 / 4 - 1);
}

/** @param {number} id */
function taskColour(id) {
  return tint(TASK_HUES[id % TASK_HUES.length], 1, -1);
}

/** @param {string} colour */
function swatch(colour) {
  const element = make("span", "swatch");

  element.style.background = colour;
  return element;
}

/** @param {[string, string][]} entries colours and what they mean */
function legend(entries) {
  return entries.map(([colour, text]) => make("span", "legend", swatch(colour), text));
}
