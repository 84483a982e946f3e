// SPDX-License-Identifier: GPL-2.0-only
// Choosing a range of time, and the strip above every view that shows and holds the filters.

const CURSOR_STEPS = 100;
const AXIS_HEIGHT = 16;
const COLUMN_WIDTH = 2;

/** Lets a range be chosen in an element whose width stands for a window of time. */
class Ruler {
  /** @param {HTMLElement} element @param {() => TimeRange} window */
  constructor(element, window) {
    this.element = element;
    this.window = window;
    this.band = make("div", "band");
    this.line = make("div", "line");
    this.cursorUs = NaN;
    /** As last drawn. */
    this.width = 0;
    /** Where the selection that is being made began. */
    this.anchorUs = NaN;
    element.append(this.band, this.line);
    element.addEventListener("pointerdown", (event) => this.drag(event));
  }

  /** @param {number} us */
  x(us) {
    const { from, until } = this.window();

    return (us - from) / (until - from) * this.width;
  }

  /**
   * Where a span is drawn, cut to the window.
   * @param {Span} span
   */
  pixels({ from_us: from, until_us: until }) {
    const left = Math.max(this.x(from), 0);

    return { left, width: Math.min(this.x(until), this.width) - left };
  }

  /**
   * As round as a pixel allows.
   * @param {number} us
   */
  round(us) {
    const { from, until } = this.window();
    const pixelUs = Math.max((until - from) / this.width, 1);
    const unit = 10 ** Math.floor(Math.log10(pixelUs));

    return clamp(Math.round(us / unit) * unit, from, until);
  }

  /** @param {MouseEvent} event */
  timeAt({ clientX }) {
    const { left, width } = this.element.getBoundingClientRect();
    const { from, until } = this.window();

    return this.round(from + (clientX - left) / width * (until - from));
  }

  /** @returns {TimeRange | null} */
  pending() {
    const ends = [this.anchorUs, this.cursorUs];

    return ends[0] === ends[1] ? null : { from: Math.min(...ends), until: Math.max(...ends) };
  }

  /**
   * A click without a drag drops the range.
   * @param {PointerEvent} down
   */
  drag(down) {
    if (down.button)
      return;
    const listening = new AbortController(), { signal } = listening;

    this.cursorUs = this.anchorUs = this.timeAt(down);
    this.element.setPointerCapture(down.pointerId);
    this.element.addEventListener("pointermove", (event) => {
      const isDrag = Math.abs(event.clientX - down.clientX) > 2;

      this.cursorUs = isDrag ? this.timeAt(event) : this.anchorUs;
      this.show(this.pending());
    }, { signal });
    this.element.addEventListener("pointerup", () => update({ range: this.pending() }), { signal });
    this.element.addEventListener("lostpointercapture", () => {
      listening.abort();
      this.show();
    }, { signal });
  }

  /** @param {number} us @param {boolean} selects */
  moveTo(us, selects) {
    if (!selects)
      this.anchorUs = us;
    this.cursorUs = us;
    update(selects ? { range: this.pending() } : {});
  }

  /** @param {KeyboardEvent} event */
  step({ key, shiftKey }) {
    const { from, until } = this.window();
    const stride = Math.max((until - from) / CURSOR_STEPS, 1);

    if (!(this.cursorUs >= from && this.cursorUs <= until))
      this.cursorUs = this.anchorUs = from;
    const target = { ArrowLeft: this.cursorUs - stride, ArrowRight: this.cursorUs + stride,
      Home: from, End: until }[key];

    this.moveTo(this.round(target ?? from), shiftKey);
  }

  /** @returns {Binding[]} */
  bindings() {
    return [
      { keys: ["ArrowLeft", "ArrowRight", "Home", "End"],
        help: "Move in time; with Shift, select", run: (event) => this.step(event) },
    ];
  }

  show(range = state.range) {
    const span = range && this.pixels({ from_us: range.from, until_us: range.until });

    this.band.hidden = !span || span.width < 0;
    if (span)
      Object.assign(this.band.style, { left: `${span.left}px`, width: `${span.width}px` });
    this.line.hidden = Number.isNaN(this.cursorUs);
    this.line.style.left = `${Math.min(this.x(this.cursorUs), this.width - 1)}px`;
  }

  /**
   * Draws a line and a label at round times.
   * @param {CanvasRenderingContext2D} context @param {number} height
   */
  drawAxis(context, height) {
    const { from, until } = this.window(), width = this.width = this.element.clientWidth;
    const least = Math.max((until - from) * 100 / width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const [line, text] = [themeValue("line"), themeValue("dim")];

    context.font = `11px ${themeValue("sans")}`;
    for (let us = Math.ceil(from / step) * step; us < until; us += step) {
      const x = Math.round(this.x(us)), label = formatMoment(us, step);

      context.fillStyle = line;
      context.fillRect(x, 0, 1, height);
      context.fillStyle = text;
      if (x + 4 + context.measureText(label).width < width)
        context.fillText(label, x + 4, AXIS_HEIGHT / 2 + 1);
    }
  }
}

class Overview {
  constructor() {
    this.canvas = make("canvas");
    this.strip = make("div", { class: "strip ruler", tabindex: 0, role: "application",
      "aria-label": "Activity over time; Shift and the arrow keys select a range" }, this.canvas);
    this.ruler = new Ruler(this.strip, wholeTime);
    this.fields = ["From", "Until"].map((label) =>
      make("input", { id: label.toLowerCase(), "aria-label": label, autocomplete: "off" }));
    this.chips = make("span", "chips");
    this.amount = make("span", { id: "amount", role: "status" });
    this.element = make("div", "overview", this.strip, make("div", "filters", this.amount,
      this.chips, make("span", "range dim", this.fields[0], "to", this.fields[1])));
    this.strip.addEventListener("keydown", (event) => handleKey(event, this.ruler.bindings()));
    for (const field of this.fields) {
      field.addEventListener("change", () => this.readFields());
      field.addEventListener("keydown", ({ key }) => key === "Escape" && app.view().focus());
    }
    const columns = () => Math.ceil(this.strip.clientWidth / COLUMN_WIDTH);
    const rates = (/** @type {Uint8Array | undefined} */ kept) =>
      Activity.of(chosenSeries()).rates(null, wholeTime(), columns(), kept);

    this.allRates = memoize(() => [state.series, columns()], () => rates(undefined));
    this.keptRates = memoize(() => [state.series, columns(), state.tracks], () =>
      filteredDimensions(chosenSeries()).length ? rates(chosenSums().kept) : this.allRates());
  }

  readFields() {
    const texts = this.fields.map(({ value }) => value.trim()), whole = wholeTime();
    const from = texts[0] ? parseMoment(texts[0]) : whole.from;
    const until = texts[1] ? parseMoment(texts[1]) : whole.until;
    const isValid = from < until;

    this.fields.forEach((field) => field.setAttribute("aria-invalid", `${!isValid}`));
    if (isValid)
      update({ range: texts.join("") ? { from, until } : null });
    else
      fill(this.amount, "Give an earlier and a later time, such as 250ms and 1.5s");
  }

  showFields() {
    const whole = wholeTime(), { range } = state;

    for (const [i, end] of /** @type {const} */ (["from", "until"]).entries()) {
      const field = this.fields[i], isSet = range && range[end] !== whole[end];

      field.placeholder = formatMoment(whole[end]);
      field.value = isSet ? `${range[end] / 1e6} s` : "";
      field.removeAttribute("aria-invalid");
    }
  }

  showFilters() {
    const sums = chosenSums(), { noun } = sums.series, whole = wholeSums();
    const chips = filteredDimensions(sums.series).flatMap((dimension) =>
      state.tracks[dimension].map((id) => button(trackLabel(dimension, id),
        () => toggleTrack(dimension, id), { class: "chip", title: "Remove this filter" })));

    fill(this.amount, make("strong", "", sums.isEstimate && "≈", formatWeight(sums.weight)),
      sums.isEstimate ? " in about " : " in ",
      sums.isFiltered && `${formatCount(sums.samples)} of `,
      formatPlural(whole.samples, noun));
    fill(this.chips, ...chips, sums.isFiltered ? button("Clear filters", clearFilters) :
      make("span", "dim hint", "Drag over the strip to select a range"));
  }

  draw() {
    const { clientWidth: width, clientHeight: bottom } = this.strip;
    const context = startCanvas(this.canvas, width, bottom), all = this.allRates();
    const area = { width, bottom, height: bottom - AXIS_HEIGHT - 2, full: peakOf(all) };

    this.ruler.drawAxis(context, bottom);
    context.fillStyle = themeValue("line");
    drawBars(context, all, area);
    context.fillStyle = themeValue("running");
    drawBars(context, this.keptRates(), area);
    context.strokeStyle = themeValue("hatch");
    for (const pause of profile.timeline.pauses) {
      const span = this.ruler.pixels(pause);

      if (span.width >= 0)
        drawHatching(context, span.left, AXIS_HEIGHT, span.width, bottom);
    }
    context.fillStyle = themeValue("grave");
    for (const span of profile.timeline.losses.map((loss) => this.ruler.pixels(loss)))
      context.fillRect(span.left, AXIS_HEIGHT, Math.max(span.width, 2), 3);
  }

  render() {
    this.showFields();
    this.showFilters();
    this.draw();
    this.ruler.show();
  }
}
