// The list of a variant's violations, and the account of the chosen one.

import { owner, showLength, showMoment } from "./data.js";
import { html } from "./draw.js";

/** @import { Violation } from "./data.js" */
/** @import { TimelineView } from "./timeline.js" */

/** @param {HTMLElement} place @param {TimelineView} view */
export function listViolations(place, view) {
  const { timeline } = view;
  const { violations } = timeline;
  const account = html("div", { class: "account", "aria-live": "polite" });
  const spacing = ((violations.at(-1)?.at ?? 0) - violations[0].at) / violations.length;
  const precision = violations.length > 1 && spacing < 1e6 ? 1e3 : 1e6;
  const buttons = violations.map((violation, index) => {
    const button = html(
      "button",
      { type: "button" },
      html("span", {}, `${index + 1}`),
      html("span", {}, violation.title),
      html("span", {}, showMoment(timeline, violation.at, precision)),
    );
    button.addEventListener("click", () => view.choose(violation));
    button.addEventListener("keydown", (event) => {
      const next = index + Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
      if (next === index || !violations[next]) return;
      event.preventDefault();
      view.choose(violations[next]);
      buttons[next].focus();
    });
    return button;
  });
  const list = html(
    "div",
    { class: "list", role: "group", "aria-label": "Violations" },
    ...buttons,
  );
  place.append(list, account);

  /** @type {Violation | undefined} */
  let told;
  function tell() {
    const violation = view.chosen ?? violations[0];
    if (violation === told) return;
    told = violation;
    const chosen = buttons[violations.indexOf(violation)];
    // One tab stop for the whole list: the arrow keys move within it.
    for (const button of buttons) {
      button.setAttribute("aria-current", `${button === chosen}`);
      button.tabIndex = button === chosen ? 0 : -1;
    }
    const hidden = chosen.offsetTop - list.scrollTop;
    if (hidden < 0 || hidden > list.clientHeight - chosen.offsetHeight) {
      list.scrollTop = chosen.offsetTop - list.clientHeight / 2;
    }
    const holds = violation.holds.map(({ client, enter, exit, token }) => {
      const tokenText = token === null ? "" : `, token ${token}`;
      return html(
        "li",
        {},
        `${owner(timeline, client)}: held ${showLength(exit - enter)}${tokenText}`,
      );
    });
    account.replaceChildren(
      html("h5", {}, violation.title, " ", html("code", {}, violation.invariant)),
      html("p", {}, violation.lines.join(" ")),
      ...(violation.why ? [html("p", {}, html("b", {}, "Why: "), `${violation.why}.`)] : []),
      html("ul", {}, ...(timeline.app ? [] : holds)),
    );
  }
  tell();
  view.choices.onChange(tell);
}
