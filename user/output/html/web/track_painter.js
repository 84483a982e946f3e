// SPDX-License-Identifier: GPL-2.0-only
// Draws the timeline: running time rises from the bottom of a track, and waits hang from its top.

class TrackPainter {
  /** @param {CanvasRenderingContext2D} context @param {Ruler} ruler */
  constructor(context, ruler) {
    this.context = context;
    this.ruler = ruler;
    this.window = ruler.window();
    this.width = ruler.element.clientWidth;
    this.columns = Math.ceil(this.width / COLUMN_WIDTH);
    this.step = this.width / this.columns;
    this.textColour = themeValue("on-tint");
    this.running = Activity.of(runningSeries());
    this.waits = profile.waits && Activity.of(profile.waits);
  }

  /** @param {number} thread @param {number} top @param {number} height */
  paintWaits(thread, top, height) {
    const { context, columns, window, waits, step } = this;

    if (!waits)
      return;
    const perNs = columns / (window.until - window.from) / 1000;
    const kinds = Array.from({ length: trackCount("kind") }, () => new Float64Array(columns));
    const reach = new Float64Array(columns);

    waits.spread(waits.tracks("thread")[thread], window, columns, (column, weight, i) =>
      kinds[waits.entries.kind[i]][column] += weight * perNs);
    kinds.slice(1).forEach((shares, i) => {
      context.fillStyle = waitColour(i + 1);
      context.beginPath();
      shares.forEach((share, column) => {
        const part = Math.min(share, 1 - reach[column]);

        if (part > 0)
          context.rect(column * step, top + reach[column] * height, step, part * height);
        reach[column] += part;
      });
      context.fill();
    });
  }

  /**
   * Draws each of a thread's tasks from its start to its last sample or wait.
   * @param {number} thread @param {number} top
   */
  paintTasks(thread, top) {
    const { context } = this, spans = [];

    for (const activity of new Set([this.running, this.waits ?? this.running])) {
      const { timeUs, weight, kind, task } = activity.entries;
      const ages = activity.entries.taskAgesUs();

      for (const i of activity.tracks("thread")[thread])
        if (ages[i])
          spans.push({ task: task[i], from_us: timeUs[i] + 1 - ages[i],
            until_us: timeUs[i] + (kind[i] && weight[i] / 1000) });
    }
    spans.sort((a, b) => a.from_us - b.from_us || b.until_us - a.until_us);
    context.font = `10px ${themeValue("sans")}`;
    let painted = -1;

    for (const span of spans) {
      const { left, width } = this.ruler.pixels(span);

      if (width < 0 || left + width < painted + 0.5)
        continue;
      painted = left + width;
      context.fillStyle = taskColour(span.task);
      context.fillRect(left, top, Math.max(width - 0.5, 1), TASK_HEIGHT - 1);
      context.fillStyle = this.textColour;
      drawLabel(context, profile.trackName("task", span.task), left + 3,
        top + TASK_HEIGHT / 2, width - 5);
    }
  }

  /** @param {Track} track @param {number} top */
  paintPauses({ dimension, id }, top) {
    const pid = profile.trackThread(dimension, id)?.pid;

    this.context.strokeStyle = themeValue("hatch");
    for (const pause of profile.timeline.pauses) {
      const { left, width } = this.ruler.pixels(pause);

      if (width >= 0.5 && (!pause.pid || pause.pid === pid))
        drawHatching(this.context, left, top, width, TRACK_HEIGHT);
    }
  }

  /** @param {Track} track @param {number} top @param {Float64Array} rates @param {number} full */
  paintTrack(track, top, rates, full) {
    const { context, width } = this, { dimension, id } = track;
    const chosen = state.tracks[dimension], isThread = dimension === "thread";
    const showsTasks = isThread && hasTasks(), bottom = top + TRACK_HEIGHT - 2;
    const height = TRACK_HEIGHT - 5 - (showsTasks ? TASK_HEIGHT - 1 : 0);

    context.globalAlpha = chosen.length && !chosen.includes(id) ? 0.35 : 1;
    if (isThread)
      this.paintWaits(id, bottom - height, height);
    if (showsTasks)
      this.paintTasks(id, top + 2);
    context.fillStyle = themeValue("running");
    drawBars(context, rates, { bottom, height, width, full });
    context.globalAlpha = 1;
    this.paintPauses(track, top);
    context.fillStyle = themeValue("line");
    context.fillRect(0, top + TRACK_HEIGHT - 1, width, 1);
  }

  /** @param {number} height */
  paintNotes(height) {
    const { context } = this;
    /** @type {Record<string, string>} */
    const colours =
      { mark: themeValue("accent"), pause: themeValue("dim"), loss: themeValue("grave") };
    const notes = timelineNotes().map((note) => ({ ...note, ...this.ruler.pixels(note) }))
      .filter(({ width }) => width >= 0);

    notes.forEach(({ kind, label, left, width }, i) => {
      context.fillStyle = colours[kind];
      context.fillRect(left, TIMELINE_HEAD_HEIGHT - 3, Math.max(width, 1), 3);
      if (kind === "mark")
        context.fillRect(Math.round(left), AXIS_HEIGHT + 2, 1, height);
      drawLabel(context, label, left + 4, AXIS_HEIGHT + NOTES_HEIGHT / 2 - 1,
        (notes[i + 1]?.left ?? this.width) - left - 8);
    });
  }

  /** @param {Track[]} tracks @param {number} top of the first @param {number} height */
  paint(tracks, top, height) {
    const { context, running } = this, { is_time: isTime } = running.series.raw;
    const rates = tracks.map(({ dimension, id }) => id < 0 ? new Float64Array() :
      running.rates(running.tracks(dimension)[id], this.window, this.columns,
        running.series.raw.kinds && running.samples()));
    const peaks = rates.map(peakOf);

    this.ruler.drawAxis(context, height);
    context.save();
    context.beginPath();
    context.rect(0, TIMELINE_HEAD_HEIGHT, this.width, height);
    context.clip();
    tracks.forEach((track, i) => {
      // A process or a task may run on several CPUs at once.
      const full = !isTime ? Math.max(...peaks) :
        ["process", "task"].includes(track.dimension) ? Math.max(peaks[i], 1) : 1;

      if (track.id >= 0)
        this.paintTrack(track, top + i * TRACK_HEIGHT, rates[i], full);
    });
    context.restore();
    this.paintNotes(height);
  }
}
