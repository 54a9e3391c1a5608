// How a timeline is zoomed and picked from: its legend, buttons and keys, and the pointer.

import { follow } from "./attempts.js";
import { BAR_KINDS } from "./data.js";
import { box, clamp, html, path, pointOf } from "./draw.js";

/** @import { Timeline } from "./data.js" */
/** @import { TimelineView } from "./timeline.js" */

/** @param {Timeline} timeline */
function legend({ app, lanes, violations, faults }) {
  const has = (/** @type {string} */ kind) =>
    lanes.bars.some((each) => BAR_KINDS[each[3]] === kind);
  /** @type {[kind: string, text: string, isDrawn: boolean][]} */
  const kinds = [
    ["hold", "hold", true],
    ["past-lease", "past its lease", has("past-lease")],
    ["wait", app ? "job" : "wait", app?.jobs ?? true],
    ["succeeded", "succeeded", has("succeeded")],
    ["denied", app ? "3xx or 4xx" : "not acquired", has("denied")],
    ["failed", "error", has("failed")],
    ["told", "told that its lock is lost", lanes.bars.some((each) => each[6] !== null)],
    ["overlap", "two holders", violations.some(({ holds }) => holds.length === 2)],
    ["fault", "fault", faults.length > 0],
  ];
  const keys = kinds
    .filter(([, , isDrawn]) => isDrawn)
    .map(([kind, text]) => html("span", {}, html("i", { class: kind }), text));
  return html("div", { class: "legend" }, ...keys);
}

/** @param {TimelineView} view */
export function toolbar(view) {
  /** @type {[text: string, name: string, keys: string[], act: () => void][]} */
  const actions = [
    ["←", "Earlier", ["ArrowLeft"], () => view.pan(-0.25)],
    ["→", "Later", ["ArrowRight"], () => view.pan(0.25)],
    ["−", "Zoom out", ["-", "ArrowDown"], () => view.zoom(2)],
    ["+", "Zoom in", ["+", "=", "ArrowUp"], () => view.zoom(0.5)],
    ["Whole run", "Whole run", ["0", "Escape"], () => view.show(0, view.end)],
  ];
  view.picture.addEventListener("keydown", (event) => {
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
  const tabs = html("div", { class: "tabs" }, ...buttons);
  return html("div", { class: "toolbar" }, legend(view.timeline), tabs);
}

/** The line under the lanes: the selected attempt, and the followed key. @param {TimelineView} view */
export function pickedLine(view) {
  const followed = html("button", { type: "button", title: "Show all keys", hidden: "" });
  followed.addEventListener("click", () => follow(view, undefined));
  view.choices.onChange(() => {
    followed.hidden = view.choices.now.key === undefined;
    followed.textContent = `Following key ${view.choices.now.key} ✕`;
  });
  return html("div", { class: "picked" }, view.details, html("div", { class: "tabs" }, followed));
}

/** @param {TimelineView} view */
export function listenToPointer(view) {
  const { picture } = view;
  const brush = path("brush", "");
  /** @type {number | undefined} */
  let anchor;
  picture.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    anchor = pointOf(picture, event).x;
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    if (anchor === undefined) return;
    const [start, end] = [anchor, pointOf(picture, event).x].sort((a, b) => a - b);
    brush.setAttribute("d", box(start, end, 20, view.rows.bottom - 20));
    picture.append(brush);
  });
  picture.addEventListener("pointerup", (event) => {
    if (anchor === undefined) return;
    const { x, y } = pointOf(picture, event);
    const [start, end] = [anchor, x].sort((a, b) => a - b);
    const reach = event.pointerType === "touch" ? 12 : 4;
    const marked = view.markAt(x, y);
    if (end - start > reach) view.show(view.moment(start), view.moment(end));
    else if (marked) view.choose(marked);
    else follow(view, view.barAt(x, y, reach));
  });
  picture.addEventListener("lostpointercapture", () => {
    anchor = undefined;
    brush.remove();
  });
  picture.addEventListener("dblclick", () => view.show(0, view.end));
  const onWheel = (/** @type {WheelEvent} */ event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const factor = Math.exp(clamp(event.deltaY / 100, -0.5, 0.5));
    view.zoom(factor, view.moment(pointOf(picture, event).x));
  };
  picture.addEventListener("wheel", onWheel, { passive: false });
}
