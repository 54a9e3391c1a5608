// The lower part of a timeline: a lane for each client, with its waits, holds and violations.

import { BAR_KINDS, endOf, overlapOf, owner, placeOf } from "./data.js";
import { box, clamp, label, path, svg } from "./draw.js";

/** @import { Bar, Timeline, Violation } from "./data.js" */
/** @import { Frame } from "./tracks.js" */

/**
 * @typedef {object} Rows
 * @property {number[]} clients From top to bottom.
 * @property {number} height Of one row.
 * @property {number} bottom
 * @property {(client: number) => number} top
 */

export const MARKS_TOP = 212;
export const LANES_TOP = 232;
/** With more, the top lanes are too far from the account below them. */
const NEAR_LANES = 12;

/**
 * The lanes, and one more for each client of the chosen violation that has none. Among many, its
 * clients come last, next to its account.
 * @param {Timeline} timeline @param {Violation | undefined} chosen @returns {Rows}
 */
export function layOut(timeline, chosen) {
  const guests = chosen?.holds.map((hold) => hold.client) ?? [];
  const { app, lanes } = timeline;
  const used = app ? lanes.bars.map(([lane]) => lanes.clients[lane]) : lanes.clients;
  const clients = [...new Set([...used, ...guests])];
  const isMoved = (/** @type {number} */ client) =>
    Number(!app && clients.length > NEAR_LANES && guests.includes(client));
  clients.sort((a, b) => isMoved(a) - isMoved(b) || a - b);
  const height = clamp(Math.floor(200 / clients.length), 13, 32);
  const top = (/** @type {number} */ client) => LANES_TOP + clients.indexOf(client) * height;
  return { clients, height, top, bottom: LANES_TOP + clients.length * height };
}

/** @param {Rows} rows @param {number} client @param {number} left @param {number} right */
export function bar(rows, client, left, right) {
  const margin = Math.round(rows.height / 5);
  return box(left, right, rows.top(client) + margin, rows.height - 2 * margin);
}

/** @param {Frame} frame @param {Rows} rows @param {Violation | undefined} chosen */
export function drawNames({ timeline, from, until, left, right, x }, rows, chosen) {
  return rows.clients.flatMap((client, row) => {
    const [{ worker, local }, top] = [placeOf(timeline, client), rows.top(client)];
    const full = owner(timeline, client);
    const short = timeline.app ? full.replace("Worker ", "w") : `w${worker} c${local}`;
    const isRepeated = row > 0 && owner(timeline, rows.clients[row - 1]) === full;
    const name = isRepeated ? "" : left > 100 ? full : short;
    const involved = chosen?.holds.some((hold) => hold.client === client);
    const opens = row === 0 || placeOf(timeline, rows.clients[row - 1]).worker !== worker;
    const struck = timeline.faults
      .filter((fault) => fault.workers.includes(worker) && fault.until > from && fault.from < until)
      .map((fault) => box(x(fault.from), x(fault.until), top, rows.height));
    return [
      path("fault struck", struck.join("")),
      path("grid", opens ? `M0 ${top}H${right}` : ""),
      label(left - 8, top + rows.height / 2 + 4, name, involved ? "end involved" : "end"),
    ];
  });
}

/**
 * Draws single attempts where they are known and can be told apart, and shades the rest.
 * @param {Frame} frame @param {Rows} rows @param {number | undefined} key The one to bring out.
 */
export function drawAttempts(frame, rows, key) {
  const { timeline, from, until, left, right } = frame;
  const { bars, whole, clients, step } = timeline.lanes;
  const visible = bars.filter((each) => each[1] <= until && endOf(each) >= from);
  const holds = visible.filter((each) => each[3] === 0).length;
  const isCrowded = holds > (clients.length * (right - left)) / 4;
  const gaps = (whole ?? []).slice(1).map(([end], index) => [whole?.[index][1] ?? 0, end]);
  const gapsInView = gaps.filter(([start, end]) => start < until && end > from);
  const isDistant = (until - from) / step > 32;
  const isAllShaded = isDistant && (isCrowded || gapsInView.length > 0);
  const shading = drawShading(frame, rows, isAllShaded ? [[from, until]] : gapsInView);
  // Shading shows only holds, so what went wrong in an app is drawn over it.
  const isDrawn = (/** @type {Bar} */ each) =>
    !isAllShaded || ["failed", "past-lease"].includes(BAR_KINDS[each[3]]);
  const others = visible.filter((each) => isDrawn(each) && each[5] !== key);
  const followed = visible.filter((each) => each[5] === key);
  const parts = [
    svg(
      "g",
      { class: key === undefined ? "" : "faded" },
      ...shading,
      ...drawBars(frame, rows, others),
    ),
    ...(followed.length > 0
      ? [svg("g", { class: "followed" }, ...drawBars(frame, rows, followed))]
      : []),
  ];
  return { parts, isShaded: isAllShaded || gapsInView.length > 0 };
}

/** @param {Frame} frame @param {Rows} rows @param {Bar[]} bars */
function drawBars({ timeline, from, until, x }, rows, bars) {
  const outlines = Object.fromEntries(["wait", ...BAR_KINDS, "told"].map((kind) => [kind, ""]));
  for (const [lane, due, wait, outcome, hold, , lost] of bars) {
    const [client, answered] = [timeline.lanes.clients[lane], due + wait];
    const middle = rows.top(client) + rows.height / 2;
    const [start, end] = [x(answered), x(answered + hold)];
    if (start - x(due) >= 1) outlines.wait += `M${x(due).toFixed(1)} ${middle}H${start.toFixed(1)}`;
    if (answered > until) continue;
    // A sliver of space keeps one client's holds apart when they follow each other at once.
    const kind = BAR_KINDS[outcome];
    if (kind === "hold" || kind === "past-lease") {
      outlines[kind] += bar(rows, client, start, end - (end - start > 4 ? 1 : 0));
    } else if (kind === "failed") outlines.failed += `M${start - 3} ${middle - 3}l6 6m0-6l-6 6`;
    else outlines[kind] += `M${start.toFixed(1)} ${middle - 3}v6`;
    if (lost !== null && answered + lost >= from && answered + lost <= until) {
      outlines.told += `M${x(answered + lost)} ${middle - 4}l4 4-4 4-4-4z`;
    }
  }
  return Object.entries(outlines).map(([kind, outline]) => path(kind, outline));
}

/** @param {Frame} frame @param {Rows} rows @param {number[][]} stretches */
function drawShading({ timeline, x }, rows, stretches) {
  const { held, clients, step } = timeline.lanes;
  const levels = Array.from({ length: 10 }, () => "");
  for (const [from, until] of stretches) {
    held.forEach((digits, lane) => {
      for (let index = Math.floor(from / step); index < digits.length; index++) {
        if (index * step >= until) break;
        const start = Math.round(x(Math.max(from, index * step)));
        const end = Math.round(x(Math.min(until, (index + 1) * step)));
        if (end > start) levels[Number(digits[index])] += bar(rows, clients[lane], start, end);
      }
    });
  }
  return levels.slice(1).map((outline, index) => {
    const shade = path("share", outline);
    shade.setAttribute("opacity", `${0.22 + index * 0.09}`);
    return shade;
  });
}

/** @param {Frame} frame @param {Rows} rows @param {Violation | undefined} chosen */
export function drawViolations({ timeline, from, until, left, x }, rows, chosen) {
  if (timeline.violations.length === 0) return [];
  const outlines = { found: "", overlap: "", mark: "", "mark chosen": "", outline: "", tie: "" };
  const { step, counts } = timeline.found;
  const listed = timeline.violations[Math.min(99, timeline.violations.length - 1)].at;
  counts.forEach((count, index) => {
    const [start, end] = [x(index * step), x((index + 1) * step)];
    if (count > 0 && index * step > listed && end > start) {
      outlines.found += box(start, end, MARKS_TOP + 7, 4);
    }
  });
  for (const violation of timeline.violations) {
    const holds = violation.holds.filter((hold) => rows.clients.includes(hold.client));
    const [start, end] = overlapOf(violation) ?? [Infinity, Infinity];
    const overlaps = start <= until && end >= from;
    for (const { client, enter, exit } of holds) {
      if (overlaps) outlines.overlap += bar(rows, client, x(start), x(end));
      if (violation === chosen && enter <= until && exit >= from) {
        outlines.outline += bar(rows, client, x(enter), x(exit));
      }
    }
    if (violation.at < from || violation.at > until) continue;
    const mark = `M${x(violation.at) - 6} ${MARKS_TOP + 4}h12l-6 11z`;
    outlines[violation === chosen ? "mark chosen" : "mark"] += mark;
    if (violation === chosen) outlines.tie = `M${x(violation.at)} ${MARKS_TOP + 15}V${rows.bottom}`;
  }
  return [
    label(left - 8, MARKS_TOP + 13, "Violations", "end involved"),
    ...Object.entries(outlines).map(([kind, outline]) => path(kind, outline)),
  ];
}
