// The percentile curves, which set the variants side by side.

import { showLength, showNumber } from "./data.js";
import { decades, frameOf, html, label, onHover, onWidth, path, svg } from "./draw.js";

/** @import { Choices } from "./choices.js" */
/** @import { Curve, Variant } from "./data.js" */
/** @typedef {{variant: Variant, index: number, curve: Curve}} Line */

const CURVES_LEFT = 54;
const CURVES_MARGIN = 14;
const CURVES_BOTTOM = 186;
const COLOURS = 6;
const DASHES = ["", "7 3", "2 3", "10 3 2 3"];
const TIMINGS = /** @type {const} */ ([
  ["wait", "Wait", "from asking to the answer"],
  ["hold", "Hold", "from entry to exit"],
  ["handoff", "Hand-off", "from one holder to the next"],
]);

/** @param {number} index A variant's. */
export function colourOf(index) {
  return `series-${index % COLOURS}`;
}

/**
 * A variant's line, told apart by its dashes as well as its colour.
 * @param {number} index @param {string} outline
 */
function stroke(index, outline) {
  const line = path(`line ${colourOf(index)}`, outline);
  line.setAttribute("stroke-dasharray", DASHES[index % DASHES.length]);
  return line;
}

/** @param {number} index */
export function swatch(index) {
  return svg("svg", { class: "sample", "aria-hidden": "true" }, stroke(index, "M0 5H22"));
}

/** @param {number} nines */
function percentile(nines) {
  return `p${Number((100 - 100 * 0.1 ** nines).toFixed(Math.max(0, Math.ceil(nines) - 1)))}`;
}

/** @param {Element} picture @param {Line[]} lines @param {number} width @param {number} most Nines. */
function drawLines(picture, lines, width, most) {
  const right = width - CURVES_MARGIN;
  const x = (/** @type {number} */ nines) => CURVES_LEFT + ((right - CURVES_LEFT) * nines) / most;
  const lengths = lines.flatMap(({ curve }) => curve.points.map(([, length]) => length));
  const { y, ticks } = decades(lengths, CURVES_BOTTOM, 10, 7);
  const stride = Math.ceil((most * 58) / (right - CURVES_LEFT));
  const marks = Array.from({ length: Math.floor(most / stride) }, (_, n) => (n + 1) * stride);
  if (x(Math.log10(2)) + 28 < x(stride)) marks.unshift(Math.log10(2));
  frameOf(picture, width, 0, CURVES_BOTTOM + 24);
  picture.replaceChildren(
    ...ticks.flatMap((tick) => [
      path("grid", `M${CURVES_LEFT} ${y(tick)}H${right}`),
      label(CURVES_LEFT - 8, y(tick) + 4, showLength(tick), "end"),
    ]),
    ...marks.flatMap((nines) => [
      path("grid", `M${x(nines)} 10V${CURVES_BOTTOM + 4}`),
      label(x(nines), CURVES_BOTTOM + 18, percentile(nines), "middle"),
    ]),
    ...lines.flatMap(({ curve, index }) => {
      const corners = curve.points.map(([nines, length]) => `${x(nines)} ${y(length)}`);
      const end = path(`line end-dot ${colourOf(index)}`, `M${corners.at(-1)}h0`);
      return [stroke(index, `M${corners.join("L")}`), end];
    }),
  );
}

/**
 * The values at the stored percentile nearest to the pointer, under that percentile's own name. One
 * that the table has takes precedence within `reach`, and has the table's value.
 * @param {Line[]} lines @param {number} pointed Nines. @param {number} reach
 */
function explainLines(lines, pointed, reach) {
  const nearest = (/** @type {[number, unknown][]} */ points) =>
    points.map(([nines]) => nines).sort((a, b) => Math.abs(a - pointed) - Math.abs(b - pointed))[0];
  const named = nearest(lines[0].curve.named);
  // A curve's last point is its longest sample, at a place that the other curves do not have.
  const stored = nearest(lines.flatMap(({ curve }) => curve.points.slice(0, -1))) ?? 0;
  const nines = Math.abs(named - pointed) <= reach ? named : stored;
  const values = lines.map(({ curve: { points, named, samples }, variant }) => {
    const written = named.find(([at]) => at === nines)?.[1];
    const point = points.find(([at]) => at >= nines);
    const value = point ? (written ?? showLength(point[1])) : "too few samples";
    const source = written && variant.repeated ? ", mean of the repetitions" : "";
    return `${variant.name}: ${value} (${showNumber(samples)} samples${source})`;
  });
  return [percentile(nines), ...values];
}

/** @param {HTMLElement} place @param {Choices} choices */
export function drawCurves(place, choices) {
  for (const [timing, title, meaning] of TIMINGS) {
    const measured = choices.variants
      .map((variant, index) => ({ variant, index, curve: variant.curves[timing] }))
      .filter(({ curve }) => curve.samples > 0);
    if (measured.length === 0) continue;
    const picture = svg("svg", { role: "img", "aria-label": `${title} percentiles` });
    const caption = html("figcaption", {}, html("b", {}, title), ` ${meaning}`);
    const figure = place.appendChild(html("figure", {}, caption, picture));
    const most = Math.max(1, ...measured.flatMap(({ curve }) => curve.points.map(([at]) => at)));
    const shown = () => measured.filter(({ index }) => !choices.now.hidden.includes(index));
    let width = 0;
    const draw = () => width > 0 && drawLines(picture, shown(), width, most);
    choices.onChange(draw);
    onWidth(figure, 2, (available) => {
      width = available;
      draw();
    });
    onHover(picture, (x) => {
      const perPixel = most / (width - CURVES_MARGIN - CURVES_LEFT);
      const nines = (x - CURVES_LEFT) * perPixel;
      const isOnPlot = nines >= 0 && nines <= most && shown().length > 0;
      return isOnPlot ? explainLines(shown(), nines, 6 * perPixel) : [];
    });
  }
  const note = "At p99, 99% of the samples were shorter. A curve ends at its longest sample.";
  place.after(html("p", { class: "note" }, note));
}
