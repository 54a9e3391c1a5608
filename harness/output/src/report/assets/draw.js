// Elements, scales and the tooltip. Text only ever enters the page as text nodes.

/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {(value: number) => number} Scale */

/**
 * @template {Element} T
 * @param {T} element @param {Attributes} attributes @param {(Node | string)[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {(Node | string)[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} kind @param {string} outline */
export function path(kind, outline) {
  return svg("path", { class: kind, d: outline });
}

/** @param {number} x @param {number} y @param {string} text @param {string} kind */
export function label(x, y, text, kind = "") {
  return svg("text", { x, y, class: kind }, text);
}

/**
 * A rectangle's outline, at least a pixel wide so that nothing vanishes.
 * @param {number} left @param {number} right @param {number} top @param {number} height
 */
export function box(left, right, top, height) {
  const width = Math.max(1, right - left).toFixed(1);
  return `M${left.toFixed(1)} ${top}h${width}v${height}h-${width}z`;
}

/** @param {ParentNode} parent @param {string} selector */
export function all(parent, selector) {
  return /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(high, Math.max(low, value));
}

/** The next 1, 2 or 5 times a power of ten. @param {number} least */
export function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * A logarithmic axis over whole decades, with at most `room` ticks.
 * @param {number[]} lengths @param {number} bottom @param {number} top @param {number} room
 * @returns {{y: Scale, ticks: number[]}}
 */
export function decades(lengths, bottom, top, room) {
  const powers = (lengths.length ? lengths : [1e6]).map((value) =>
    Math.log10(Math.max(value, 100)),
  );
  const low = Math.floor(Math.min(...powers));
  const high = Math.max(low + 1, Math.ceil(Math.max(...powers)));
  const ticks = [];
  const stride = Math.ceil((high - low + 1) / room);
  for (let power = high; power >= low; power -= stride) ticks.push(10 ** power);
  /** @type {Scale} */
  const y = (value) =>
    bottom + ((top - bottom) * (Math.max(low, Math.log10(value)) - low)) / (high - low);
  return { y, ticks };
}

/**
 * Sets the part of the plane that a picture shows. It then scales to any paper.
 * @param {Element} picture @param {number} width @param {number} top @param {number} bottom
 */
export function frameOf(picture, width, top, bottom) {
  picture.setAttribute("viewBox", `0 ${top} ${width} ${bottom - top}`);
}

/** Where an event happened, in the picture's own units. @param {SVGElement} picture @param {MouseEvent} event */
export function pointOf(picture, { clientX, clientY }) {
  const toScreen = /** @type {SVGSVGElement} */ (picture).getScreenCTM();
  return new DOMPoint(clientX, clientY).matrixTransform(toScreen?.inverse());
}

const PAPER_WIDTH = 700;

/**
 * Draws when the element first has a width, whenever that changes, and for paper, where nothing
 * reports a width in time.
 * @param {HTMLElement} element @param {number} abreast How many such share the paper's width.
 * @param {(width: number) => void} draw
 */
export function onWidth(element, abreast, draw) {
  let drawn = 0;
  new ResizeObserver(([{ contentRect }]) => {
    if (contentRect.width === 0 || contentRect.width === drawn) return;
    drawn = contentRect.width;
    // Drawing changes the height, which an observer may not do within its own turn.
    requestAnimationFrame(() => draw(drawn));
  }).observe(element);
  window.addEventListener("beforeprint", () => draw(PAPER_WIDTH / abreast));
  window.addEventListener("afterprint", () => drawn > 0 && draw(drawn));
}

const tooltip = document.body.appendChild(html("div", { class: "tooltip", hidden: "" }));

function hideTooltip() {
  tooltip.hidden = true;
}
// A finger leaves the screen at once, so what it touched is shown until it does something else.
window.addEventListener("scroll", hideTooltip);
window.addEventListener("pointerdown", hideTooltip, { capture: true });

/**
 * Shows the lines that `explain` gives for the point under the pointer, or under a finger.
 * @param {SVGElement} picture @param {(x: number, y: number) => string[]} explain
 */
export function onHover(picture, explain) {
  const show = (/** @type {PointerEvent} */ event) => {
    const { x, y } = pointOf(picture, event);
    const lines = explain(x, y);
    tooltip.replaceChildren(...lines.map((line) => html("div", {}, line)));
    tooltip.hidden = lines.length === 0;
    const { clientWidth, clientHeight } = document.documentElement;
    const left = clamp(event.clientX + 14, 0, clientWidth - tooltip.offsetWidth - 8);
    const fitsBelow = event.clientY + 16 + tooltip.offsetHeight <= clientHeight;
    const top = event.clientY + (fitsBelow ? 16 : -16 - tooltip.offsetHeight);
    tooltip.style.translate = `${left}px ${Math.max(0, top)}px`;
  };
  picture.addEventListener("pointermove", show);
  picture.addEventListener("pointerdown", show);
  picture.addEventListener(
    "pointerleave",
    (event) => event.pointerType === "touch" || hideTooltip(),
  );
}
