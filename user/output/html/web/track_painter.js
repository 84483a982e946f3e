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
	 * The task that a thread's samples and waits had.
	 * @param {number} thread @param {number} top
	 */
	paintTasks(thread, top) {
		const { context, columns, step } = this, tasks = new Int32Array(columns + 1).fill(-1);

		for (const activity of [this.waits, this.running])
			activity?.spread(activity.tracks("thread")[thread], this.window, columns,
				(column, _, i) => tasks[column] = activity.entries.task[i]);
		context.font = `10px ${themeValue("sans")}`;
		for (let start = 0, end = 1; end <= columns; end++) {
			if (end < columns && tasks[end] === tasks[start])
				continue;
			if (tasks[start] >= 0 && profile.isTask(tasks[start])) {
				context.fillStyle = taskColour(tasks[start]);
				context.fillRect(start * step, top, (end - start) * step, TASK_HEIGHT - 1);
				context.fillStyle = themeValue("on-tint");
				drawLabel(context, profile.trackName("task", tasks[start]), start * step + 3,
					top + TASK_HEIGHT / 2, (end - start) * step - 5);
			}
			start = end;
		}
	}

	/** @param {Track} track @param {number} top */
	paintPauses({ dimension, id }, top) {
		const pid = dimension === "thread" && profile.timeline.threads[id].pid;

		this.context.strokeStyle = themeValue("hatch");
		for (const pause of profile.timeline.pauses) {
			const { left, width } = this.ruler.place(pause);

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
		const colours = { mark: themeValue("accent"), pause: themeValue("dim"), loss: themeValue("grave") };
		const notes = timelineNotes().map((note) => ({ ...note, ...this.ruler.place(note) }))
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
			// A task may run on several CPUs at once.
			const full = !isTime ? Math.max(...peaks) :
				track.dimension === "task" ? Math.max(peaks[i], 1) : 1;

			if (track.id >= 0)
				this.paintTrack(track, top + i * TRACK_HEIGHT, rates[i], full);
		});
		context.restore();
		this.paintNotes(height);
	}
}
