// The data that comes with each variant's panel, and how its numbers are written.
// Lengths are nanoseconds, and so are moments, which count from the start of the load.

/**
 * @typedef {[lane: number, due: number, wait: number, outcome: number, hold: number, key: number,
 *   lost: number | null, label?: string]} Bar
 * @typedef {{client: number, enter: number, exit: number, token: string | null}} Hold
 * @typedef {{invariant: string, title: string, at: number, lines: string[], why?: string,
 *   holds: Hold[], focus?: number[]}} Violation
 * @typedef {{name: string, from: number, until: number, workers: number[]}} Fault
 * @typedef {{samples: number, points: [nines: number, length: number][],
 *   named: [nines: number, written: string][]}} Curve
 *
 * @typedef {object} Timeline
 * @property {number} zero The end of the warm-up.
 * @property {number} stop When attempts stopped.
 * @property {number} end
 * @property {number} workers
 * @property {number[]} first_clients The number of each worker's first client, then the count of all.
 * @property {{lanes: number, jobs: boolean}} [app] An app's "clients" are lanes: for each worker, this
 *   many for its locks, and then as many for its jobs.
 * @property {{step: number, acquired: number[], median: (number | null)[],
 *   longest: (number | null)[]}} series
 * @property {{clients: number[], bars: Bar[], whole: [number, number][] | null, step: number,
 *   held: string[]}} lanes
 * @property {Fault[]} faults
 * @property {Violation[]} violations
 * @property {{step: number, counts: number[]}} found
 *
 * @typedef {object} Variant
 * @property {string} name
 * @property {boolean} repeated
 * @property {Timeline} timeline
 * @property {Record<"wait" | "hold" | "handoff", Curve>} curves
 * @property {{group: number, bars: number[], total: number, fewest: number, most: number}} shares
 */

export const OUTCOMES = ["acquired", "refused", "cancelled", "error"];
/** How a bar is drawn, by its outcome. The last three are an app's. */
export const BAR_KINDS = [
  "hold",
  "denied",
  "denied",
  "denied",
  "succeeded",
  "failed",
  "past-lease",
];

/** @param {Bar} bar */
export const endOf = ([, due, wait, , hold]) => due + wait + hold;

/** When both of its holders had the lock, if it has two. @param {Violation} violation */
export function overlapOf({ holds }) {
  const start = Math.max(...holds.map((hold) => hold.enter));
  const end = Math.min(...holds.map((hold) => hold.exit));
  return holds.length === 2 && start < end ? [start, end] : undefined;
}

/** @param {number} value */
export function showNumber(value) {
  const digits = value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", digits);
}

/** @param {number} length */
export function showLength(length) {
  if (length < 999.5) return `${showNumber(length)} ns`;
  if (length < 999.5e3) return `${showNumber(length / 1e3)} µs`;
  if (length < 999.5e6) return `${showNumber(length / 1e6)} ms`;
  return `${showNumber(length / 1e9)} s`;
}

/**
 * A moment on the scale of a fault's `at`, exact to `precision`.
 * @param {Timeline} timeline @param {number} at @param {number} precision
 */
export function showMoment(timeline, at, precision = 1e6) {
  const decimals = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(precision) - 1e-9)));
  return `${((at - timeline.zero) / 1e9).toFixed(decimals)} s`;
}

/** @param {Timeline} timeline @param {number} client */
export function placeOf({ first_clients }, client) {
  const worker = first_clients.findIndex((first) => first > client) - 1;
  return { worker, local: client - first_clients[worker] };
}

/** @param {Timeline} timeline @param {number} client */
export function owner(timeline, client) {
  const { worker, local } = placeOf(timeline, client);
  if (timeline.app) return `Worker ${worker} ${local < timeline.app.lanes ? "locks" : "jobs"}`;
  return `Worker ${worker} client ${local}`;
}
