// SPDX-License-Identifier: GPL-2.0-only
// The summary's panels of where threads waited and who woke them.

/** The track of samples among stacks, and of waits without one among wakers. */
const NO_TRACK = 0;
const NAMED_WAKERS = 2, LEAST_WAKER_SHARE = 0.05;

/**
 * A copy with only the ids that pass.
 * @param {Tallies} tallies @param {(id: number) => boolean} passes
 */
function talliesWhere(tallies, passes) {
  return new Tallies(0, tallies.samples.map((samples, id) => passes(id) ? samples : 0),
    tallies.weight);
}

/**
 * Who waited in a call stack and who woke them: "postgres (8), woken by each other".
 * @param {number} stack
 */
function describeWaiters(stack) {
  const sums = chosenSums(), entries = sums.series.entries();
  const { threads, wakers = [], stacks = [] } = profile.timeline;
  const kept = new Uint8Array(entries.count);

  for (let i = 0; i < kept.length; i++)
    kept[i] = entries.stack[i] === stack ? sums.kept?.[i] ?? 1 : 0;
  const tids = new Set(sumEntries(sums.series, entries.thread, threads.length, kept).ranking()
    .map((id) => threads[id].tid ?? -1));
  const woken = sumEntries(sums.series, entries.waker, wakers.length, kept);
  const whole = woken.weight.reduce((sum, weight) => sum + weight, 0);
  /** @type {Map<string, number>} */
  const shares = new Map();

  for (const id of woken.ranking().filter((each) => each !== NO_TRACK)) {
    const name = tids.has(wakers[id].tid ?? 0) ? "each other" : wakers[id].name;

    shares.set(name, (shares.get(name) ?? 0) + shareOf(woken.weight[id], whole));
  }
  const named = [...shares].sort((a, b) => b[1] - a[1])
    .filter(([, share], i) => !i || (i < NAMED_WAKERS && share >= LEAST_WAKER_SHARE))
    .map(([name, share]) =>
      share > 1 - LEAST_WAKER_SHARE ? name :
        `${name} ${share < 0.01 ? "<1" : Math.round(100 * share)}%`);

  return (stacks[stack].thread ?? "threads") + (tids.size > 1 ? ` (${tids.size})` : "") +
    (named.length ? `, woken by ${named.join(", ")}` : "");
}

/** @param {number} id */
function stackLabel(id) {
  const { name, kind } = (profile.timeline.stacks ?? [])[id], waiters = describeWaiters(id);

  return make("span", { class: "label", title: `${name}\n${waiters}` },
    kind !== undefined && swatch(waitColour(kind)),
    kind !== undefined && make("span", "tag", profile.trackName("kind", kind)),
    make("span", "name", name), make("span", "name dim", waiters));
}

/**
 * Nothing unless the chosen series has such waits.
 * @param {boolean} ofIdlers
 */
function stacksPanel(ofIdlers) {
  const sums = chosenSums(), stacks = profile.timeline.stacks ?? [];
  const tallies = sums.series.raw.kinds && talliesWhere(sums.tracks("stack"),
    (id) => id !== NO_TRACK && Boolean(stacks[id].is_idle) === ofIdlers);

  return tallies && tallies.ranking().length > 0 && make("div", "panels stacks",
    rankingPanel(ofIdlers ? "Waits of idle threads" : "Waits by call stack", tallies, stackLabel,
      (id) => toggleTrack("stack", id)));
}

function wakersPanel() {
  const tallies = talliesWhere(chosenSums().tracks("waker"), (id) => id !== NO_TRACK);

  return tallies.ranking().length > 0 && rankingPanel(DIMENSION_TITLES.waker, tallies,
    (id) => trackLabel("waker", id), (id) => toggleTrack("waker", id));
}
