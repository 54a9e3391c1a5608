// Single attempts on a timeline: finding one by pointer or keys, and saying what became of it.

import { endOf, OUTCOMES, owner, showLength, showMoment } from "./data.js";
import { path } from "./draw.js";
import { bar } from "./lanes.js";

/** @import { Bar, Timeline } from "./data.js" */
/** @import { Rows } from "./lanes.js" */
/** @import { TimelineView } from "./timeline.js" */
/** @import { Frame } from "./tracks.js" */

const SELECTION_HINT =
  "Drag to zoom. Tap or click a hold for its details and to follow its key, or tab here and use the arrow keys and Enter.";

/** @param {Bar} attempt */
const answerOf = ([, due, wait]) => due + wait;

/**
 * @param {Timeline} timeline @param {number} client @param {number} at
 * @param {number} reach How far from `at` an attempt may be.
 * @returns {Bar | undefined}
 */
export function attemptAt({ lanes }, client, at, reach) {
  const lane = lanes.clients.indexOf(client);
  const distance = (/** @type {Bar} */ each) => Math.max(0, each[1] - at, at - endOf(each));
  // An arrival may be due while its client still holds, and then the hold is what shows.
  const near = lanes.bars.filter((each) => each[0] === lane && distance(each) <= reach);
  return near.sort((a, b) => distance(a) - distance(b) || endOf(a) - endOf(b))[0];
}

/** @param {Timeline} timeline @param {Bar} attempt @param {number} precision */
export function explainAttempt(timeline, attempt, precision) {
  const [lane, , wait, outcome, hold, key, lost, label] = attempt;
  const moment = (/** @type {number} */ after) =>
    showMoment(timeline, answerOf(attempt) + after, Math.min(precision, 1e6));
  if (label) {
    const who = owner(timeline, timeline.lanes.clients[lane]);
    return [label, `${who}: ${showLength(wait + hold)}, from ${moment(-wait)} to ${moment(hold)}`];
  }
  return [
    `${owner(timeline, timeline.lanes.clients[lane])}, key ${key}`,
    `Waited ${showLength(wait)}: ${OUTCOMES[outcome]} at ${moment(0)}`,
    ...(outcome === 0 ? [`Held it for ${showLength(hold)}`] : []),
    ...(lost === null ? [] : [`Told of the loss at ${moment(lost)}`]),
  ];
}

/** @param {Frame} frame @param {Rows} rows @param {Bar | undefined} attempt */
export function drawSelection({ timeline, from, until, x }, rows, attempt) {
  if (!attempt || endOf(attempt) < from || answerOf(attempt) > until) return path("selected", "");
  const client = timeline.lanes.clients[attempt[0]];
  return path("selected", bar(rows, client, x(answerOf(attempt)), x(endOf(attempt))));
}

/** @param {TimelineView} view @param {Bar | undefined} attempt */
function describe(view, attempt) {
  view.selected = attempt;
  const lines = attempt && explainAttempt(view.timeline, attempt, view.lengthOf(2));
  view.details.textContent = lines ? `${lines.join(". ")}.` : SELECTION_HINT;
  view.details.classList.toggle("empty", !attempt);
}

/**
 * Selects an attempt and follows its key. The same again, or none, stops that.
 * @param {TimelineView} view @param {Bar | undefined} attempt
 */
export function follow(view, attempt) {
  const isAgain = attempt === view.selected && attempt?.[5] === view.choices.now.key;
  describe(view, attempt);
  view.choices.change({ key: isAgain ? undefined : attempt?.[5] });
}

/** @param {Bar[]} attempts @param {number} at @returns {Bar | undefined} */
function nearestTo(attempts, at) {
  return attempts.sort((a, b) => Math.abs(answerOf(a) - at) - Math.abs(answerOf(b) - at))[0];
}

/**
 * Left and right go along the followed key, or else along the lane. Up and down change the lane.
 * @param {TimelineView} view @param {Bar} attempt @param {string} pressed
 */
function neighbourOf({ timeline: { lanes }, rows, choices }, attempt, pressed) {
  const sign = pressed === "ArrowRight" || pressed === "ArrowDown" ? 1 : -1;
  const at = answerOf(attempt);
  if (pressed === "ArrowLeft" || pressed === "ArrowRight") {
    const field = attempt[5] === choices.now.key ? 5 : 0;
    const along = lanes.bars.filter((each) => each[field] === attempt[field]);
    along.sort((a, b) => answerOf(a) - answerOf(b));
    return along[along.indexOf(attempt) + sign];
  }
  const used = new Set(lanes.bars.map(([lane]) => lane));
  const order = rows.clients
    .map((client) => lanes.clients.indexOf(client))
    .filter((lane) => used.has(lane));
  const next = order[order.indexOf(attempt[0]) + sign];
  return nearestTo(
    lanes.bars.filter(([lane]) => lane === next),
    at,
  );
}

/** Makes the line of details the one tab stop for all attempts. @param {TimelineView} view */
export function listenToSelection(view) {
  /** @param {Bar | undefined} attempt */
  function select(attempt) {
    if (!attempt) return;
    describe(view, attempt);
    const [{ from, until }, at] = [view.stretch, answerOf(attempt)];
    if (endOf(attempt) >= from && at <= until) view.draw();
    else view.show(at - (until - from) / 2, at + (until - from) / 2);
  }
  describe(view, undefined);
  view.details.addEventListener("focus", () => {
    const { from, until } = view.stretch;
    const isInView = (/** @type {Bar} */ each) => endOf(each) >= from && answerOf(each) <= until;
    if (view.selected && isInView(view.selected)) return;
    select(nearestTo(view.timeline.lanes.bars.filter(isInView), from));
  });
  view.details.addEventListener("keydown", (event) => {
    const attempt = view.selected ?? nearestTo([...view.timeline.lanes.bars], view.stretch.from);
    if (!attempt || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Enter") follow(view, attempt);
    else if (event.key === "Escape") follow(view, undefined);
    else if (event.key.startsWith("Arrow"))
      select(neighbourOf(view, attempt, event.key) ?? attempt);
    else return;
    event.preventDefault();
  });
}
