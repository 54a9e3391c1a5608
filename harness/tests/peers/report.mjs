// Opens a report in headless Chromium and takes one claim's steps: report.mjs FILE CLAIM [TEXT]
// Whatever the claim, the page must log nothing and fetch nothing.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

// Unlike `import`, `require` looks in NODE_PATH.
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core");

const [file, claim, text] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
const picture = page.locator(".panel:not([hidden]) .timeline svg");
const account = page.locator(".panel:not([hidden]) .account");

/** The stretch of time in view, in nanoseconds. */
async function view() {
  const from = Number(await picture.getAttribute("data-from"));
  const until = Number(await picture.getAttribute("data-until"));
  return { from, until, length: until - from };
}

/** @param {number} index */
async function assertZoomedTo(index) {
  const data = JSON.parse((await page.locator(".panel script").textContent()) ?? "");
  const { at, lines } = data.timeline.violations[index];
  const { from, until, length } = await view();
  assert(from < at && at < until && length < 1e6, `${at} in ${from}..${until}`);
  assert((await account.innerText()).includes(lines.join(" ")));
  const overlap = await picture.locator("path.overlap").boundingBox();
  assert(overlap && overlap.width > 100, "the overlap fills the view");
}

/** @type {Record<string, () => Promise<void>>} */
const claims = {
  async zooms() {
    const whole = await view();
    assert.match(await page.locator(".timeline .note").innerText(), /Thinned/);
    await page.getByRole("button", { name: "Show on the timeline" }).click();
    await assertZoomedTo(0);
    await page.locator(".list button").nth(12).click();
    await assertZoomedTo(12);
    assert(await picture.locator("path.hold").getAttribute("d"), "single holds are drawn");
    await page.getByRole("button", { name: "Whole run" }).click();
    assert.deepEqual(await view(), whole);

    await picture.scrollIntoViewIfNeeded();
    const marks = await picture.locator("path.mark:not(.chosen)").boundingBox();
    assert(marks);
    await page.mouse.click(marks.x + 2, marks.y + 3);
    await assertZoomedTo(0);
    const near = await view();
    await page.mouse.down();
    await page.mouse.move(marks.x + 200, marks.y);
    await page.mouse.up();
    assert((await view()).length < near.length / 2, "a drag zooms in");
  },

  async addsLanes() {
    assert.match(await page.locator(".timeline .note").innerText(), /48 of 10,000 clients/);
    const lane = picture.getByText("Worker 0 client 501");
    assert.equal(await lane.count(), 0);
    await page.locator(".list button").first().click();
    await assertZoomedTo(0);
    assert.equal(await lane.count(), 1);
  },

  async takesKeys() {
    const press = async (/** @type {string[]} */ ...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "Enter");
    await assertZoomedTo(0);
    await press("0");
    const whole = await view();
    await press("+", "ArrowLeft");
    const { from, length } = await view();
    assert.deepEqual([from, length], [whole.length / 8, whole.length / 2]);
    await press("Tab", "ArrowDown", "ArrowDown", "ArrowDown");
    await assertZoomedTo(3);
  },

  async staysText() {
    assert((await page.title()).includes(text));
    for (const place of [".eyebrow", ".cards", ".legend.variants", ".shares", ".figures"]) {
      assert((await page.locator(place).innerText()).includes(text), place);
    }
    await page.locator(".curves svg").first().hover();
    assert((await page.locator(".tooltip").innerText()).includes(text));
    assert.equal(await page.locator("img").count(), 0);
    await page.getByRole("button", { name: "locked" }).click();
    await picture.locator("text.fault-name").waitFor();

    await page.setViewportSize({ width: 360, height: 700 });
    await picture.getByText("w0 c0").waitFor();
    await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },
};

try {
  const address = pathToFileURL(file).href;
  /** @type {string[]} */
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => request.url() === address || complaints.push(request.url()));
  await page.goto(address);
  await picture.locator("text").first().waitFor();
  await claims[claim]();
  assert.deepEqual(complaints, []);
} finally {
  await browser.close();
}
