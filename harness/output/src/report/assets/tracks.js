// The upper tracks of a timeline: the time axis, the faults, throughput and waits.

import { showLength, showMoment, showNumber } from "./data.js";
import { box, clamp, decades, label, path, roundUp } from "./draw.js";

/** @import { Timeline } from "./data.js" */

/**
 * The stretch of time in view, and where it lies on the screen.
 * @typedef {object} Frame
 * @property {Timeline} timeline
 * @property {number} from
 * @property {number} until
 * @property {number} left
 * @property {number} right
 * @property {(at: number) => number} x Kept between `left` and `right`.
 */

const FAULT_ROW = 20;
const THROUGHPUT_TOP = 46;
const WAIT_TOP = 138;
const TRACK_HEIGHT = 58;

/** @param {Frame} frame @param {number} bottom */
export function drawAxis({ timeline, from, until, left, right, x }, bottom) {
  const step = roundUp(((until - from) * 84) / (right - left));
  const parts = [];
  /** @type {[name: string, from: number, until: number, y: number][]} */
  const unmeasured = [
    ["warm-up", 0, timeline.zero, 118],
    ["drain", timeline.stop, timeline.end, 118],
  ];
  for (const [name, start, end, y] of unmeasured) {
    if (x(end) - x(start) < 1) continue;
    parts.push(path("unmeasured", box(x(start), x(end), 20, bottom - 20)));
    if (x(end) - x(start) > 60) parts.push(label(x(end) - 6, y, name, "end"));
  }
  const first = Math.ceil((from - timeline.zero) / step) * step + timeline.zero;
  for (let at = first; at <= until; at += step) {
    const text = showMoment(timeline, at, step);
    const anchor = x(at) + text.length * 3 > right + 10 ? "end" : "middle";
    parts.push(path("grid", `M${x(at)} 20V${bottom + 4}`));
    parts.push(label(x(at), bottom + 18, text, anchor));
  }
  return parts;
}

/**
 * Each fault has a row of its own above the tracks, so that no name gives way to another's.
 * @param {Frame} frame @param {number} bottom
 */
export function drawFaults({ timeline, from, until, right, x }, bottom) {
  const names = [...new Set(timeline.faults.map((fault) => fault.name))];
  const [labels, free] = [/** @type {Element[]} */ ([]), names.map(() => 0)];
  let [shade, edges] = ["", ""];
  for (const fault of timeline.faults) {
    if (fault.until < from || fault.from > until) continue;
    const [start, end, row] = [x(fault.from), x(fault.until), names.indexOf(fault.name)];
    const top = 17 - (names.length - 1 - row) * FAULT_ROW;
    shade += box(start, end, 20, bottom - 20);
    edges += box(start, end, top, 3);
    if (fault.from >= from) edges += box(start, start, top, bottom - top);
    const text = `${fault.name} at ${showMoment(timeline, Math.max(fault.from, timeline.zero))}`;
    const place = Math.max(0, Math.min(start + 4, right - text.length * 7));
    if (place < free[row]) continue;
    labels.push(label(place, top - 5, text, "fault-name"));
    free[row] = place + text.length * 7 + 10;
  }
  const top = -Math.max(0, names.length - 1) * FAULT_ROW;
  return { parts: [path("fault", shade), path("fault-edge", edges), ...labels], top };
}

/**
 * The acquisitions a second in each step. An interrupt can cut a step short, which counts as half a
 * step at least, because one acquisition in a sliver of time is no rate.
 * @param {Timeline} timeline
 */
function rates({ series: { acquired, step }, stop }) {
  return acquired.map((count, index) => {
    const left = stop - index * step;
    return (count * 1e9) / (left > 1 ? clamp(left, step / 2, step) : step);
  });
}

/**
 * A stepped line, with a gap where a step has no value.
 * @param {Frame} frame @param {(number | null)[]} values @param {(value: number) => number} y
 */
function steps({ timeline, x }, values, y) {
  let [outline, joined] = ["", false];
  values.forEach((value, index) => {
    const start = x(index * timeline.series.step);
    const end = x((index + 1) * timeline.series.step);
    const shown = value !== null && end > start;
    if (shown) outline += `${joined ? "L" : "M"}${start} ${y(value)}H${end}`;
    joined = shown;
  });
  return outline;
}

/** @param {Frame} frame @param {number} y @param {string} text */
function rule({ left, right }, y, text) {
  return [path("grid", `M${left} ${y}H${right}`), label(left - 8, y + 4, text, "end")];
}

/** @param {Frame} frame */
export function drawThroughput(frame) {
  const { timeline, left, x } = frame;
  const values = rates(timeline);
  const peak = Math.max(1, ...values);
  const tick = roundUp(peak / 5);
  const highest = Math.ceil(peak / tick) * tick;
  const bottom = THROUGHPUT_TOP + TRACK_HEIGHT;
  const line = steps(frame, values, (value) => bottom - (value / highest) * TRACK_HEIGHT);
  return [
    label(
      left + 6,
      THROUGHPUT_TOP - 9,
      timeline.app?.jobs ? "Jobs that succeeded, a second" : "Acquired a second",
      "title",
    ),
    ...rule(frame, THROUGHPUT_TOP, showNumber(highest)),
    ...rule(frame, bottom, "0"),
    path("area", line && `${line}L${x(values.length * timeline.series.step)} ${bottom}H${x(0)}z`),
    path("line", line),
  ];
}

/** @param {Frame} frame */
export function drawWaits(frame) {
  const { median, longest } = frame.timeline.series;
  const { app } = frame.timeline;
  if (app && !app.jobs) return [];
  const title = app ? "Wait for a job’s answer" : "Wait";
  const lengths = [...median, ...longest].filter((length) => length !== null);
  const { y, ticks } = decades(lengths, WAIT_TOP + TRACK_HEIGHT, WAIT_TOP, 3);
  return [
    label(frame.left + 6, WAIT_TOP - 9, `${title}: median, and longest (dotted)`, "title"),
    ...ticks.flatMap((tick) => rule(frame, y(tick), showLength(tick))),
    path("line longest", steps(frame, longest, y)),
    path("line", steps(frame, median, y)),
  ];
}

/** @param {Timeline} timeline @param {number} at */
export function explainStep(timeline, at) {
  const { step, median, longest } = timeline.series;
  const index = Math.floor(at / step);
  if (index >= median.length) return [];
  const [middle, most] = [median[index], longest[index]];
  const faults = timeline.faults.filter((fault) => fault.from <= at && at <= fault.until);
  return [
    `${showLength(step)} from ${showMoment(timeline, index * step)}`,
    `${showNumber(rates(timeline)[index])} ${timeline.app?.jobs ? "succeeded" : "acquired"} a second`,
    middle === null || most === null
      ? "No wait was measured"
      : `Median wait ${showLength(middle)}, longest ${showLength(most)}`,
    ...faults.map((fault) => `Fault: ${fault.name}`),
  ];
}
