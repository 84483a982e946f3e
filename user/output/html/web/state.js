// SPDX-License-Identifier: GPL-2.0-only
// The view, event, filters, search and function that the reader has chosen, which all views share.

/** @typedef {{from: number, until: number}} TimeRange in microseconds; until is not part of it */

/** @returns {Record<Dimension, number[]>} */
function noTracks() {
  return { process: [], thread: [], cpu: [], task: [], kind: [], stack: [], waker: [] };
}

const state = {
  view: "summary",
  series: 0,
  /** @type {TimeRange | null} */
  range: null,
  /** The tracks that count; all, where none is named. */
  tracks: noTracks(),
  search: "",
  fn: NO_FUNCTION,
};

/** @param {Partial<typeof state>} changes */
function update(changes) {
  const view = state.view;

  Object.assign(state, changes);
  app.render(state.view !== view);
}

function chosenSeries() {
  return profile.series[state.series];
}

/** The series that shows when threads ran. */
function runningSeries() {
  return chosenSeries().isWaits ? profile.series[profile.mainSeries] : chosenSeries();
}

/** @param {Series} series */
function filteredDimensions(series) {
  return DIMENSIONS.filter((dimension) => state.tracks[dimension].length &&
    (series.raw.kinds || !WAIT_DIMENSIONS.includes(dimension)));
}

/** @param {Dimension} dimension @param {number} id */
function toggleTrack(dimension, id) {
  const ids = state.tracks[dimension];
  const toggled = ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id];

  update({ tracks: { ...state.tracks, [dimension]: toggled } });
}

function clearFilters() {
  update({ range: null, tracks: noTracks() });
}

/** For each function, whether it matches the search; null without one. */
const searchMatches = memoize(() => state.search.trim(), () => {
  const matches = matcher(state.search);

  return state.search.trim() ? Uint8Array.from(profile.names, (name) => +matches(name)) : null;
});

/**
 * Computes again only when the key has changed.
 * @template T @param {() => unknown} keyOf @param {() => T} compute @returns {() => T}
 */
function memoize(keyOf, compute) {
  /** @type {{key: string, value: T} | undefined} */
  let last;

  return () => {
    const key = JSON.stringify(keyOf());

    if (last?.key !== key)
      last = { key, value: compute() };
    return last.value;
  };
}
