// SPDX-License-Identifier: GPL-2.0-only
// Spells numbers and times as blip's text reports do, and parses the times that a reader types.

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
/** Below this, the 95% interval of a count is wider than 40% to either side. */
const FEW_SAMPLES = 25;

/** @param {number} value @param {number} least @param {number} most which wins */
function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** @param {number} part @param {number} whole */
function shareOf(part, whole) {
  return whole ? part / whole : 0;
}

/** @param {number} count */
function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

/** @param {number} count @param {string} noun */
function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;
}

/** @param {number} share */
function formatShare(share) {
  return share > 0 && share < 0.00005 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
}

/**
 * Three digits.
 * @param {number} number @param {string[]} units
 */
function formatScaled(number, units) {
  let unit = 0;

  for (; number >= 999.5 && unit < units.length - 1; unit++)
    number /= 1000;
  return number.toFixed(unit && Number(number < 99.95) + Number(number < 9.995)) + units[unit];
}

/** @param {number} ns */
function formatTime(ns) {
  return formatScaled(ns, [" ns", " µs", " ms", " s"]);
}

/**
 * Of the chosen event.
 * @param {number} weight
 */
function formatWeight(weight) {
  return chosenSeries().raw.is_time ? formatTime(weight) :
    formatScaled(weight, ["", " k", " M", " G", " T", " P"]);
}

/** @param {number} value @param {(size: number) => string} format */
function formatSigned(value, format) {
  return (value < 0 ? "−" : value > 0 ? "+" : "") + format(Math.abs(value));
}

/**
 * With the digits that tell two moments apart that differ by the step.
 * @param {number} us
 */
function formatMoment(us, stepUs = 1000) {
  return `${(us / 1e6).toFixed(clamp(Math.ceil(6 - Math.log10(stepUs) - 1e-9), 0, 6))} s`;
}

/**
 * Microseconds, or NaN. A bare number is seconds.
 * @param {string} text
 */
function parseMoment(text) {
  /** @type {Record<string, number>} */
  const units = { us: 1, "µs": 1, ms: 1e3, s: 1e6, m: 6e7, min: 6e7, h: 3.6e9 };
  const match = /^(\d+\.?\d*|\.\d+)\s*(\D*)$/.exec(text.trim().toLowerCase());

  return match ? Math.round(Number(match[1]) * units[match[2] || "s"]) : NaN;
}
