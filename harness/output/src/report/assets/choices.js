// What the reader has chosen in one scenario. It is kept in the address, so a link shows the same.

/** @import { Variant } from "./data.js" */

/**
 * @typedef {object} Chosen
 * @property {number} variant The one whose panel is open.
 * @property {(number | undefined)[]} violations For each variant, a place in its list.
 * @property {[from: number, until: number] | undefined} zoom From the end of the warm-up, so that
 *   it means the same in every variant.
 * @property {number | undefined} key The one that is followed.
 * @property {number[]} hidden The variants that are left out of the curves and shares.
 */

/** Browsers refuse to change the address as often as a wheel turns. */
const SAVE_DELAY_MS = 150;

export class Choices {
  /** @param {string} id The section's. @param {Variant[]} variants @param {number} opened */
  constructor(id, variants, opened) {
    this.id = id;
    this.variants = variants;
    /** @type {Chosen} */
    this.now = { variant: opened, violations: [], zoom: undefined, key: undefined, hidden: [] };
    /** @type {(() => void)[]} */
    this.listeners = [];
    this.saving = 0;
  }

  /** @param {() => void} listener */
  onChange(listener) {
    this.listeners.push(listener);
  }

  /** @param {Partial<Chosen>} changes */
  change(changes) {
    Object.assign(this.now, changes);
    for (const listener of this.listeners) listener();
    window.clearTimeout(this.saving);
    this.saving = window.setTimeout(() => this.save(), SAVE_DELAY_MS);
  }

  save() {
    const { variant, violations, zoom, key, hidden } = this.now;
    const fields = new URLSearchParams({ in: this.id, variant: this.variants[variant].name });
    const violation = violations[variant];
    if (violation !== undefined) fields.set("violation", `${violation + 1}`);
    if (zoom) fields.set("zoom", zoom.map(Math.round).join("_"));
    if (key !== undefined) fields.set("key", `${key}`);
    for (const index of hidden) fields.append("hide", this.variants[index].name);
    history.replaceState(null, "", `#${fields}`);
  }

  /** Takes the address's choices if it is about this scenario, and ignores what makes no sense. */
  load() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const indexOf = (/** @type {string | null} */ name) =>
      this.variants.findIndex((variant) => variant.name === name);
    const variant = indexOf(fields.get("variant"));
    if (fields.get("in") !== this.id || variant < 0) return false;
    const whole = (/** @type {string | null} */ text) =>
      /^-?\d{1,18}$/.test(text ?? "") ? Number(text) : undefined;
    const [from, until] = (fields.get("zoom") ?? "").split("_").map(whole);
    const violation = (whole(fields.get("violation")) ?? 0) - 1;
    const violations = [];
    if (violation in this.variants[variant].timeline.violations) violations[variant] = violation;
    this.change({
      variant,
      violations,
      zoom: from !== undefined && until !== undefined && from < until ? [from, until] : undefined,
      key: whole(fields.get("key")),
      hidden: fields
        .getAll("hide")
        .map(indexOf)
        .filter((index) => index >= 0),
    });
    return true;
  }
}
