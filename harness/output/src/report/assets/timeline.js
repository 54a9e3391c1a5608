// A variant's timeline: its tracks and lanes on one axis, zoomed by pointer, buttons or keys.

import { showLength, showNumber } from "./data.js";
import { box, clamp, html, onHover, onWidth, path, svg } from "./draw.js";
import {
  drawAttempts,
  drawNames,
  drawViolations,
  explainAttempt,
  LANES_TOP,
  layOut,
  MARKS_TOP,
} from "./lanes.js";
import { drawAxis, drawFaults, drawThroughput, drawWaits, explainStep } from "./tracks.js";

/** @import { Timeline, Violation } from "./data.js" */

const NARROWEST_VIEW = 200;

export class TimelineView {
  /**
   * @param {HTMLElement} place @param {Timeline} timeline
   * @param {(violation: Violation) => void} onPick Called when a violation's mark is clicked.
   */
  constructor(place, timeline, onPick) {
    this.timeline = timeline;
    this.end = Math.max(timeline.end, NARROWEST_VIEW);
    this.from = 0;
    this.until = this.end;
    this.left = 0;
    this.right = 0;
    /** @type {Violation | undefined} */
    this.chosen = undefined;
    this.picture = svg("svg", {
      tabindex: 0,
      role: "img",
      "aria-label": "Timeline. Plus and minus zoom, the arrow keys pan, and 0 shows the whole run.",
    });
    this.note = html("p", { class: "note" });
    place.append(this.toolbar(), this.picture, this.note);
    this.listenToPointer(onPick);
    onHover(this.picture, (x, y) => this.explain(x, y));
    onWidth(place, (width) => {
      [this.left, this.right] = [width < 640 ? 66 : 136, width - 1];
      this.draw();
    });
  }

  /** @param {Violation} violation */
  choose(violation) {
    this.chosen = violation;
    const moments = [violation.at, ...violation.holds.flatMap((hold) => [hold.enter, hold.exit])];
    const [first, last] = [Math.min(...moments), Math.max(...moments)];
    const margin = last > first ? (last - first) / 4 : this.end / 10;
    this.show(Math.max(0, first - margin), Math.min(this.end, last + margin));
  }

  /** @param {number} from @param {number} until */
  show(from, until) {
    const length = clamp(until - from, NARROWEST_VIEW, this.end);
    this.from = clamp(from, 0, this.end - length);
    this.until = this.from + length;
    this.draw();
  }

  /** @param {number} factor @param {number} around */
  zoom(factor, around = (this.from + this.until) / 2) {
    this.show(around - (around - this.from) * factor, around + (this.until - around) * factor);
  }

  /** @param {number} share Of the view's length. */
  pan(share) {
    const shift = (this.until - this.from) * share;
    this.show(this.from + shift, this.until + shift);
  }

  /** @param {number} x */
  moment(x) {
    return (
      this.from + clamp((x - this.left) / (this.right - this.left), 0, 1) * (this.until - this.from)
    );
  }

  draw() {
    const { timeline, from, until, left, right, chosen } = this;
    if (right <= left) return;
    const x = (/** @type {number} */ at) =>
      left + clamp((at - from) / (until - from), 0, 1) * (right - left);
    const frame = { timeline, from, until, left, right, x };
    const rows = layOut(timeline, chosen);
    const attempts = drawAttempts(frame, rows);
    this.picture.setAttribute("height", `${rows.bottom + 24}`);
    Object.assign(this.picture.dataset, { from, until });
    this.picture.replaceChildren(
      ...drawAxis(frame, rows.bottom),
      ...drawFaults(frame, rows.bottom),
      ...drawThroughput(frame),
      ...drawWaits(frame),
      ...drawNames(frame, rows, chosen),
      ...attempts.parts,
      ...drawViolations(frame, rows, chosen),
    );
    this.note.textContent = this.caption(attempts.isShaded);
  }

  /** @param {boolean} isShaded */
  caption(isShaded) {
    const { lanes, series, workers, first_clients } = this.timeline;
    const sentences = [`Drag to zoom. Rates and waits are in steps of ${showLength(series.step)}.`];
    if (isShaded) sentences.push("Shading is the share of the time that a client held a lock.");
    if (lanes.whole) {
      sentences.push(
        `Thinned: ${showNumber(lanes.bars.length)} single attempts are kept, from the start, the end,`,
        "and around the listed violations and the first faults. Zoom in there to see them.",
      );
    }
    if (lanes.clients.length < first_clients[workers]) {
      sentences.push(
        `${lanes.clients.length} of ${showNumber(first_clients[workers])} clients have a lane.`,
        "Another appears when you choose its violation, with that hold alone.",
      );
    }
    return sentences.join(" ");
  }

  toolbar() {
    /** @type {[text: string, name: string, keys: string[], act: () => void][]} */
    const actions = [
      ["←", "Earlier", ["ArrowLeft"], () => this.pan(-0.25)],
      ["→", "Later", ["ArrowRight"], () => this.pan(0.25)],
      ["−", "Zoom out", ["-", "ArrowDown"], () => this.zoom(2)],
      ["+", "Zoom in", ["+", "=", "ArrowUp"], () => this.zoom(0.5)],
      ["Whole run", "Whole run", ["0", "Escape"], () => this.show(0, this.end)],
    ];
    this.picture.addEventListener("keydown", (event) => {
      const action = actions.find(([, , keys]) => keys.includes(event.key));
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action[3]();
    });
    const buttons = actions.map(([text, name, , act]) => {
      const button = html("button", { type: "button", "aria-label": name, title: name }, text);
      button.addEventListener("click", act);
      return button;
    });
    const { lanes, violations, faults } = this.timeline;
    /** @type {[kind: string, text: string, isDrawn: boolean][]} */
    const kinds = [
      ["hold", "hold", true],
      ["wait", "wait", true],
      ["denied", "not acquired", lanes.bars.some((each) => each[3] !== 0)],
      ["told", "told of a loss", lanes.bars.some((each) => each[6] !== null)],
      ["overlap", "two holders", violations.some(({ holds }) => holds.length === 2)],
      ["fault", "fault", faults.length > 0],
    ];
    const keys = kinds
      .filter(([, , isDrawn]) => isDrawn)
      .map(([kind, text]) => html("span", {}, html("i", { class: kind }), text));
    const legend = html("div", { class: "legend" }, ...keys);
    return html("div", { class: "toolbar" }, legend, html("div", { class: "tabs" }, ...buttons));
  }

  /** @param {(violation: Violation) => void} onPick */
  listenToPointer(onPick) {
    const { picture } = this;
    const brush = path("brush", "");
    const xOf = (/** @type {MouseEvent} */ event) =>
      event.clientX - picture.getBoundingClientRect().left;
    /** @type {number | undefined} */
    let anchor;
    picture.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      anchor = xOf(event);
      picture.setPointerCapture(event.pointerId);
    });
    picture.addEventListener("pointermove", (event) => {
      if (anchor === undefined) return;
      const [start, end] = [anchor, xOf(event)].sort((a, b) => a - b);
      brush.setAttribute("d", box(start, end, 20, picture.clientHeight - 44));
      picture.append(brush);
    });
    picture.addEventListener("pointerup", (event) => {
      if (anchor === undefined) return;
      const [start, end] = [anchor, xOf(event)].sort((a, b) => a - b);
      const marked = this.markAt(end, event.clientY - picture.getBoundingClientRect().top);
      if (end - start > 4) this.show(this.moment(start), this.moment(end));
      else if (marked) onPick(marked);
    });
    picture.addEventListener("lostpointercapture", () => {
      anchor = undefined;
      brush.remove();
    });
    picture.addEventListener("dblclick", () => this.show(0, this.end));
    const onWheel = (/** @type {WheelEvent} */ event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(clamp(event.deltaY / 100, -0.5, 0.5)), this.moment(xOf(event)));
    };
    picture.addEventListener("wheel", onWheel, { passive: false });
  }

  /** @param {number} pixels */
  lengthOf(pixels) {
    return ((this.until - this.from) * pixels) / (this.right - this.left);
  }

  /** @param {number} x @param {number} y */
  markAt(x, y) {
    if (y < MARKS_TOP || y >= LANES_TOP) return undefined;
    const distance = (/** @type {Violation} */ { at }) => Math.abs(at - this.moment(x));
    const near = this.timeline.violations.filter((each) => distance(each) <= this.lengthOf(8));
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @param {number} x @param {number} y */
  explain(x, y) {
    if (x < this.left) return [];
    if (y < MARKS_TOP) return explainStep(this.timeline, this.moment(x));
    const marked = this.markAt(x, y);
    if (marked) return [marked.title, ...marked.lines];
    const rows = layOut(this.timeline, this.chosen);
    const client = rows.clients[Math.floor((y - LANES_TOP) / rows.height)];
    return explainAttempt(this.timeline, client, this.moment(x), this.lengthOf(2));
  }
}
