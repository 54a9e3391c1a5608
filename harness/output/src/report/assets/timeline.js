// A variant's timeline: its tracks and lanes on one axis, at the zoom that the reader has chosen.

import { attemptAt, drawSelection, explainAttempt, listenToSelection } from "./attempts.js";
import { listenToPointer, pickedLine, toolbar } from "./controls.js";
import { overlapOf, showLength, showNumber } from "./data.js";
import { all, clamp, frameOf, html, onHover, onWidth, svg } from "./draw.js";
import { drawAttempts, drawNames, drawViolations, LANES_TOP, layOut, MARKS_TOP } from "./lanes.js";
import { drawAxis, drawFaults, drawThroughput, drawWaits, explainStep } from "./tracks.js";

/** @import { Choices } from "./choices.js" */
/** @import { Bar, Violation } from "./data.js" */

const NARROWEST_VIEW = 200;

/**
 * The stretch that shows a violation best: where its holds overlap, or else all that it is about.
 * @param {Violation} violation
 */
function focusOf(violation) {
  const moments = [violation.at, ...violation.holds.flatMap((hold) => [hold.enter, hold.exit])];
  return violation.focus ?? overlapOf(violation) ?? [Math.min(...moments), Math.max(...moments)];
}

export class TimelineView {
  /** @param {HTMLElement} panel @param {Choices} choices @param {number} index Its variant's. */
  constructor(panel, choices, index) {
    this.choices = choices;
    this.index = index;
    this.timeline = choices.variants[index].timeline;
    this.end = Math.max(this.timeline.end, NARROWEST_VIEW);
    this.left = 0;
    this.right = 0;
    /** @type {Bar | undefined} */
    this.selected = undefined;
    this.picture = svg("svg", {
      tabindex: 0,
      role: "img",
      "aria-label": "Timeline. Plus and minus zoom, the arrow keys pan, and 0 shows the whole run.",
    });
    this.details = html("p", { class: "selection", tabindex: 0, role: "status" });
    this.note = all(panel, ".caption")[0].appendChild(html("p", { class: "note" }));
    const [place] = all(panel, ".timeline");
    place.append(toolbar(this), this.picture, pickedLine(this));
    listenToPointer(this);
    listenToSelection(this);
    onHover(this.picture, (x, y) => this.explain(x, y));
    const fit = (/** @type {number} */ width) => {
      [this.left, this.right] = [width < 640 ? 66 : 136, width - 1];
      this.draw();
    };
    onWidth(place, 1, fit);
    choices.onChange(() => {
      if (choices.now.variant !== index) return;
      // A panel that has just opened needs its height now, for the page to scroll to the right place.
      fit(place.clientWidth);
    });
  }

  /** The zoom as far as this run reaches. */
  get stretch() {
    const { zoom } = this.choices.now;
    if (!zoom) return { from: 0, until: this.end };
    const length = clamp(zoom[1] - zoom[0], NARROWEST_VIEW, this.end);
    const from = clamp(zoom[0] + this.timeline.zero, 0, this.end - length);
    return { from, until: from + length };
  }

  /** @returns {Violation | undefined} */
  get chosen() {
    return this.timeline.violations[this.choices.now.violations[this.index] ?? -1];
  }

  get rows() {
    return layOut(this.timeline, this.chosen);
  }

  /** @param {Violation} violation */
  choose(violation) {
    const violations = [...this.choices.now.violations];
    violations[this.index] = this.timeline.violations.indexOf(violation);
    const [first, last] = focusOf(violation);
    const margin = last > first ? last - first : this.end / 10;
    const zoom = this.zoomOf(Math.max(0, first - margin), Math.min(this.end, last + margin));
    this.choices.change({ variant: this.index, violations, zoom });
  }

  /** @param {number} from @param {number} until @returns {[number, number] | undefined} */
  zoomOf(from, until) {
    const length = Math.round(Math.max(until - from, NARROWEST_VIEW));
    const start = Math.round(clamp(from, 0, this.end - length)) - this.timeline.zero;
    return length < this.end ? [start, start + length] : undefined;
  }

  /** @param {number} from @param {number} until */
  show(from, until) {
    this.choices.change({ zoom: this.zoomOf(from, until) });
  }

  /** @param {number} factor @param {number} around */
  zoom(factor, around = this.centre()) {
    const { from, until } = this.stretch;
    this.show(around - (around - from) * factor, around + (until - around) * factor);
  }

  /** That of the chosen violation while it is in view, so that zooming does not lose it. */
  centre() {
    const { from, until } = this.stretch;
    const [first, last] = this.chosen ? focusOf(this.chosen) : [from, until];
    const middle = (first + last) / 2;
    return from <= middle && middle <= until ? middle : (from + until) / 2;
  }

  /** @param {number} share Of the view's length. */
  pan(share) {
    const { from, until } = this.stretch;
    this.show(from + (until - from) * share, until + (until - from) * share);
  }

  /** @param {number} pixels */
  lengthOf(pixels) {
    const { from, until } = this.stretch;
    return ((until - from) * pixels) / (this.right - this.left);
  }

  /** @param {number} x */
  moment(x) {
    return this.stretch.from + this.lengthOf(clamp(x, this.left, this.right) - this.left);
  }

  draw() {
    const { timeline, left, right, chosen, rows } = this;
    if (right <= left) return;
    const { from, until } = this.stretch;
    const x = (/** @type {number} */ at) =>
      left + clamp((at - from) / (until - from), 0, 1) * (right - left);
    const frame = { timeline, from, until, left, right, x };
    const attempts = drawAttempts(frame, rows, this.choices.now.key);
    const faults = drawFaults(frame, rows.bottom);
    frameOf(this.picture, right + 1, faults.top, rows.bottom + 24);
    Object.assign(this.picture.dataset, { from, until });
    this.picture.replaceChildren(
      ...drawAxis(frame, rows.bottom),
      ...faults.parts,
      ...drawThroughput(frame),
      ...drawWaits(frame),
      ...drawNames(frame, rows, chosen),
      ...attempts.parts,
      ...drawViolations(frame, rows, chosen),
      drawSelection(frame, rows, this.selected),
    );
    this.note.textContent = this.caption(attempts.isShaded);
  }

  /** @param {boolean} isShaded */
  caption(isShaded) {
    const { app, lanes, series, workers, first_clients } = this.timeline;
    const sentences = [
      app
        ? "A worker is one instance of the app. Its holds are those that Redis saw, and a job runs from its sending to its answer."
        : "A worker is a process. Each of its clients waits for a key’s lock, then holds it to do its work.",
      `Rates and waits are in steps of ${showLength(series.step)}.`,
      "Grey is outside the figures: the warm-up, and the drain in which the last holds end.",
    ];
    if (isShaded) sentences.push("Shading is the share of the time that a client held a lock.");
    if (lanes.whole) {
      sentences.push(
        `Thinned: ${showNumber(lanes.bars.length)} single attempts are kept, from the start, the end,`,
        "and around the listed violations and the first faults. Zoom in there to see them.",
      );
    }
    if (!app && lanes.clients.length < first_clients[workers]) {
      sentences.push(
        `${lanes.clients.length} of ${showNumber(first_clients[workers])} clients have a lane.`,
        "Another appears when you choose its violation, with that hold alone.",
      );
    }
    return sentences.join(" ");
  }

  /** @param {number} x @param {number} y */
  markAt(x, y) {
    if (y < MARKS_TOP || y >= LANES_TOP) return undefined;
    const distance = (/** @type {Violation} */ { at }) => Math.abs(at - this.moment(x));
    const near = this.timeline.violations.filter((each) => distance(each) <= this.lengthOf(8));
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @param {number} x @param {number} y @param {number} reach In pixels. */
  barAt(x, y, reach) {
    const { clients, height } = this.rows;
    const client = clients[Math.floor((y - LANES_TOP) / height)];
    if (x < this.left) return undefined;
    return attemptAt(this.timeline, client, this.moment(x), this.lengthOf(reach));
  }

  /** @param {number} x @param {number} y */
  explain(x, y) {
    if (x < this.left) return [];
    if (y < MARKS_TOP) return explainStep(this.timeline, this.moment(x));
    const marked = this.markAt(x, y);
    if (marked) return [marked.title, ...marked.lines];
    const found = this.barAt(x, y, 2);
    return found ? explainAttempt(this.timeline, found, this.lengthOf(2)) : [];
  }
}
