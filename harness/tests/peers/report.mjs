// Opens a report in headless Chromium and takes each claim's steps on the page as it opens: report.mjs FILE CLAIM...
// Whatever the claim, the page must log nothing and fetch nothing.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

// Unlike `import`, `require` looks in NODE_PATH.
/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("playwright-core");

const [file, ...claimed] = process.argv.slice(2);
const address = pathToFileURL(file).href;
const PHONE = { width: 360, height: 700 };
const DESKTOP = { width: 1200, height: 900 };
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-quic"],
});
const page = await browser.newPage({ hasTouch: true });
const picture = page.locator(".panel:not([hidden]) .timeline svg");
const account = page.locator(".panel:not([hidden]) .account");
const details = page.locator(".panel:not([hidden]) .selection");
const list = page.locator(".panel:not([hidden]) .list button");
const tabs = page.locator(".heading .tabs button");
const figures = page.locator(".scenario > .scroll table");

/** Through a blank page, since a change of the fragment alone loads nothing. @param {string} url */
async function open(url) {
  await page.goto("about:blank");
  await page.goto(url);
  await picture.locator("text").first().waitFor();
}

async function press(/** @type {string[]} */ ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The data behind the open panel. */
async function data() {
  return JSON.parse((await page.locator(".panel:not([hidden]) script").textContent()) ?? "");
}

/** A table's values, by the labels of their rows. @param {import("playwright-core").Locator} table */
async function rowsOf(table) {
  const rows = await table
    .locator("tbody tr")
    .evaluateAll((all) =>
      all.map((row) =>
        [...row.querySelectorAll(".name, td")].map((each) => each.textContent ?? ""),
      ),
    );
  return Object.fromEntries(rows.map(([label, ...cells]) => [label, cells]));
}

/** @param {import("playwright-core").Locator} element */
async function boxOf(element) {
  const box = await element.boundingBox();
  assert(box);
  return box;
}

/** Scrolls to a hold in the open panel's first lane. Returns its middle, and the start of its details. */
async function someHold() {
  const { bars } = (await data()).timeline.lanes;
  const [, due, wait, , hold, key] = bars.find(
    (/** @type {number[]} */ each) => each[0] === 0 && each[3] === 0,
  );
  const name = picture.getByText(/^(Worker 0 client 0|w0 c0)$/);
  await name.evaluate((element) => element.scrollIntoView({ block: "center" }));
  // Scrolling hides the tooltip, and is reported with the next frame.
  await page.evaluate(() => new Promise(requestAnimationFrame));
  const [lane, whole, { from, length }] = [await boxOf(name), await boxOf(picture), await view()];
  const [left, right] = [lane.x + lane.width + 8, whole.x + whole.width - 1];
  const x = left + ((right - left) * (due + wait + hold / 2 - from)) / length;
  return { x, y: lane.y + lane.height / 2, key, words: `Worker 0 client 0, key ${key}. Waited` };
}

/** The text of those elements that match, and are hidden or reach beyond the page's width. @param {string} selector */
function cutOff(selector) {
  return page.locator(selector).evaluateAll((all) =>
    all
      .filter((each) => {
        const { left, right, width } = each.getBoundingClientRect();
        const limit = (each.closest(".scroll") ?? document.documentElement).getBoundingClientRect();
        return width === 0 || left < limit.left - 1 || right > limit.right + 1;
      })
      .map((each) => each.textContent),
  );
}

async function toPhone() {
  await page.setViewportSize(PHONE);
  await picture.getByText(/^w0 (c0|locks)$/).waitFor();
}

/** The stretch of time in view, in nanoseconds. */
async function view() {
  const from = Number(await picture.getAttribute("data-from"));
  const until = Number(await picture.getAttribute("data-until"));
  return { from, until, length: until - from };
}

/** @param {number} index */
async function assertZoomedTo(index) {
  const { at, lines } = (await data()).timeline.violations[index];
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
    assert.match(await page.locator(".caption").innerText(), /Thinned/);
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
    assert.match(await page.locator(".caption").innerText(), /48 of 10,000 clients/);
    const lane = picture.getByText("Worker 0 client 501");
    assert.equal(await lane.count(), 0);
    await page.locator(".list button").first().click();
    await assertZoomedTo(0);
    assert.equal(await lane.count(), 1);
  },

  async takesKeys() {
    await press("Tab", "Enter");
    await assertZoomedTo(0);
    await press("0");
    const whole = await view();
    await press("+");
    const half = await view();
    await press("ArrowRight");
    const { from, length } = await view();
    assert.deepEqual([from - half.from, length], [whole.length / 8, whole.length / 2]);
    await press("Tab", "Tab", "ArrowDown", "ArrowDown", "ArrowDown");
    await assertZoomedTo(3);
  },

  async staysText() {
    const text = process.env.HOSTILE;
    assert(text);
    assert((await page.title()).includes(text));
    for (const place of [
      ".eyebrow",
      ".cards",
      ".legend.variants",
      ".shares",
      ".scenario > .scroll",
    ]) {
      assert((await page.locator(place).innerText()).includes(text), place);
    }
    await page.locator(".curves svg").first().hover();
    assert((await page.locator(".tooltip").innerText()).includes(text));
    assert.equal(await page.locator("img").count(), 0);
    await tabs.last().click();
    await page.waitForURL(/variant=/);
    assert.doesNotMatch(new URL(page.url()).hash, /[<>"]/);
    await open(page.url());
    assert.equal((await data()).name, text);
    await tabs.first().click();
    await picture.locator("text.fault-name").waitFor();

    await toPhone();
    await page.waitForFunction(() => document.documentElement.scrollWidth <= 360);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },

  async agreesWithTheTable() {
    const rows = await rowsOf(figures);
    for (const [index, timing] of ["wait", "hold"].entries()) {
      const chart = page.locator(".curves svg").nth(index);
      await chart.scrollIntoViewIfNeeded();
      await page.evaluate(() => new Promise(requestAnimationFrame));
      const { x, y, width } = await boxOf(chart.getByText("p50"));
      await page.mouse.move(x + width / 2 + 2, y - 40);
      const [title, ...lines] = await page.locator(".tooltip div").allInnerTexts();
      const values = lines.map((line) => /: ([^:]+) \(/.exec(line)?.[1]);
      const written = rows[`${timing} p50`].map((cell) => cell.split(" ±")[0]);
      assert.deepEqual([title, values], ["p50", written]);
    }
  },

  async addsUpItsPeriods() {
    const totals = await rowsOf(figures);
    const number = (/** @type {string} */ text) => Number.parseInt(text.replace(",", ""), 10) || 0;
    assert(totals.errors.some(number), "a release found its lock gone");
    for (const [index, table] of (await page.locator(".periods table").all()).entries()) {
      const periods = await rowsOf(table);
      assert.deepEqual(Object.keys(periods).slice(0, 2), ["before any fault", "during pause"]);
      assert.match(periods["before any fault"][1], /^\d+ ms$/, "it ends where the pause starts");
      const sum = (/** @type {number} */ column) =>
        Object.values(periods).reduce((total, cells) => total + number(cells[column]), 0);
      assert.deepEqual(
        [sum(2), sum(4)],
        [totals.acquired[index], totals.errors[index]].map(number),
      );
    }
  },

  async closesInOnOverlaps() {
    const { violations } = (await data()).timeline;
    await list.first().click();
    for (const { holds, lines } of violations.slice(0, 4)) {
      const start = Math.max(holds[0].enter, holds[1].enter);
      const end = Math.min(holds[0].exit, holds[1].exit);
      const { from, until, length } = await view();
      assert(
        from <= start && end <= until && end - start > length / 4,
        "the overlap fills the view",
      );
      assert((await account.innerText()).includes(lines.join(" ")));
      const [holders, words] = [await boxOf(picture.locator("path.outline")), await boxOf(account)];
      assert(words.y - holders.y < 160, "its holders are next to its sentence");
      await press("ArrowDown");
    }
    await list.first().click();
    await page.getByRole("button", { name: "Whole run" }).click();
    await picture.focus();
    await press(..."++++++++");
    const [{ from, until }, [one, other]] = [await view(), violations[0].holds];
    assert(
      from > Math.max(one.enter, other.enter) - 1e7 && until < Math.min(one.exit, other.exit) + 1e7,
    );
  },

  async followsAKey() {
    const { x, y, key, words } = await someHold();
    const holds = async (/** @type {string} */ group) =>
      (await picture.locator(`${group} path.hold`).getAttribute("d"))?.match(/M/g)?.length;
    await page.mouse.click(x, y);
    assert((await details.innerText()).startsWith(words));
    const acquired = (await data()).timeline.lanes.bars.filter(
      (/** @type {number[]} */ each) => each[3] === 0,
    );
    const own = acquired.filter((/** @type {number[]} */ each) => each[5] === key).length;
    assert.deepEqual(
      [await holds(".followed"), await holds(".faded")],
      [own, acquired.length - own],
    );
    await page.getByRole("button", { name: `Following key ${key}` }).click();
    assert.equal(await picture.locator(".faded, .followed").count(), 0);
  },

  async hidesAVariant() {
    const drawn = () =>
      Promise.all(
        [".curves figure:first-child .end-dot", ".shares figure:visible"].map((each) =>
          page.locator(each).count(),
        ),
      );
    const entry = page.locator(".legend.variants button").nth(1);
    await entry.click();
    assert.deepEqual(await drawn(), [5, 5]);
    assert.equal(await page.locator(".curves .series-1").count(), 0);
    await entry.click();
    assert.deepEqual(await drawn(), [6, 6]);
  },

  async keepsItsPlace() {
    const shown = async () => [
      (await data()).name,
      await view(),
      await account.innerText(),
      await page.locator('.legend [aria-pressed="false"]').innerText(),
      await picture.locator(".followed").count(),
    ];
    await tabs.nth(3).click();
    await list.nth(1).click();
    await details.focus();
    await press("Enter");
    await page.getByRole("button", { name: "Zoom in" }).click();
    await page.locator(".legend.variants button").first().click();
    const chosen = await shown();
    await page.waitForURL(/hide=/);
    await open(page.url());
    assert.deepEqual(await shown(), chosen);

    const sinceZero = async () => (await view()).from - (await data()).timeline.zero;
    const [start, { length }] = [await sinceZero(), await view()];
    await tabs.nth(2).click();
    assert.deepEqual([await sinceZero(), (await view()).length], [start, length]);
    await tabs.nth(3).click();
    assert.deepEqual(await shown(), chosen);
  },

  async ignoresNonsense() {
    const [whole, { name }] = [await view(), await data()];
    const fields = {
      in: "scenario-0",
      variant: name,
      violation: "length",
      zoom: "9_x",
      key: "<b>",
      hide: "?",
    };
    await open(`${address}#${new URLSearchParams(fields)}`);
    assert.deepEqual(await view(), whole);
    assert.equal(await picture.locator(".faded").count(), 0);
  },

  async tabsAndTapsToHolds() {
    await picture.focus();
    const seen = new Set();
    for (const key of ["Tab", "ArrowRight", "ArrowDown"]) {
      await press(key);
      assert.match(await details.innerText(), /^Worker \d client \d, key \d\. Waited /);
      assert(await picture.locator("path.selected").getAttribute("d"));
      seen.add(await details.innerText());
    }
    assert(seen.size > 1, "the arrow keys move on");
    await toPhone();
    const { x, y, words } = await someHold();
    await page.touchscreen.tap(x, y);
    assert((await details.innerText()).startsWith(words));
    assert(await page.locator(".tooltip").isVisible(), "it stays when the finger is lifted");
  },

  async showsAnApp() {
    for (const kind of ["hold", "past-lease", "wait", "succeeded"]) {
      assert(await picture.locator(`path.${kind}`).getAttribute("d"), kind);
    }
    for (const lane of ["Worker 0 locks", "Worker 0 jobs", "Worker 1 locks", "Worker 1 jobs"]) {
      assert.equal(await picture.getByText(lane).count(), 1, lane);
    }
    await page.getByRole("button", { name: "Show on the timeline" }).click();
    assert.match(await account.innerText(), /was paused.*was redelivered.*was shipped twice/s);
    const late = await boxOf(picture.locator("path.past-lease"));
    await page.mouse.click(late.x + late.width / 2, late.y + late.height / 2);
    assert.match(await details.innerText(), /^order:\d+: past its lease/);
    assert(await picture.locator(".followed path.succeeded").getAttribute("d"), "and its jobs");
  },

  async fitsItsTables() {
    const values = ":is(.scenario, .baseline) > .scroll tbody td, .panel:not([hidden]) tbody td";
    assert.deepEqual(await cutOff(values), []);
    assert.equal(
      await figures.locator("tbody th:not(:has(small))").count(),
      0,
      "each term is explained",
    );
    await toPhone();
    assert.deepEqual(await cutOff(values), []);
    const names = await figures.locator("thead th").allTextContents();
    const labels = await figures
      .locator("tbody tr:last-child td")
      .evaluateAll((cells) => cells.map((cell) => getComputedStyle(cell, "::before").content));
    assert.deepEqual(
      labels,
      names.map((name) => `"${name}"`),
    );
  },

  async prints() {
    await page.setViewportSize({ width: 720, height: 1000 });
    await page.emulateMedia({ media: "print" });
    assert.deepEqual(await cutOff("tbody td, .list button"), []);
    await page.emulateMedia({ media: null });
    await page.setViewportSize(DESKTOP);
    // This listener runs after the page's own, and so sees what goes to the printer.
    await page.evaluate(() =>
      addEventListener("beforeprint", () => {
        const drawn = document.querySelectorAll(".timeline svg[viewBox]:has(path.hold)").length;
        document.body.dataset.printed = `${drawn} ${document.querySelectorAll("details[open]").length}`;
      }),
    );
    await page.pdf();
    const panels = await page.locator(".panel").count();
    assert.equal(await page.locator("body").getAttribute("data-printed"), `${panels} ${panels}`);
    assert.equal(await page.locator("details[open]").count(), 0);
    await page.emulateMedia({ media: "print" });
    await page.setViewportSize({ width: 720, height: 1000 });
    assert.deepEqual(await cutOff(".timeline svg, figure svg"), []);
  },

  async tellsOfAnOutage() {
    assert.equal(await page.locator("h2").innerText(), "Too close to call between 4 variants");
    const stuck = (await rowsOf(figures))["stuck max"];
    for (const [index, card] of (await page.locator(".card").allInnerTexts()).entries()) {
      assert(card.includes(`Nobody got the lock for ${stuck[index]}`), card);
    }
    const names = await picture.locator("text.fault-name").allTextContents();
    assert.deepEqual(
      names.map((name) => name.split(" ")[0]),
      ["partition", "latency"],
    );
  },

  async qualifiesAPass() {
    assert.equal(await page.locator("h2").innerText(), "No variant stayed safe");
    assert.equal(await page.locator("h1 .badge").innerText(), "Pass, with violations");
    assert.equal(await page.locator(".badge.good").count(), 0);
    assert.match(await page.locator(".cards").innerText(), /Work was done twice/);
    assert.doesNotMatch(await page.locator("main").innerText(), /update was lost/);
  },

  async showsRepeats() {
    assert.match(await page.locator(".repetition").first().innerText(), /^Repetition \d of 3/);
    assert.match((await rowsOf(figures)).throughput[0], /±/);
  },

  async showsARegression() {
    assert.match(await page.locator("h1").innerText(), /Fail.*2 variants regressed/);
    assert.equal(
      (await rowsOf(page.locator(".baseline table").first())).throughput[3],
      "regressed",
    );
  },

  async showsAnInterruption() {
    assert.equal(await page.locator("h1 .badge").innerText(), "Inconclusive");
    assert.match(await page.locator(".card").first().innerText(), /interrupted/);
    assert.deepEqual([await page.locator(".crown").count(), await tabs.count()], [0, 1]);
    assert(await picture.locator("path.hold").getAttribute("d"));
    assert((await view()).length < 60e9, "the axis ends where the run did");
  },

  async listsFifty() {
    assert.equal(Object.keys(await rowsOf(figures)).length, 50);
    await figures.locator("td").last().scrollIntoViewIfNeeded();
    assert.deepEqual(await cutOff(".wide tbody th, .wide tr:last-child td:last-child"), []);
    const [frame, heads] = [
      await boxOf(figures.locator("..")),
      await boxOf(figures.locator("thead tr")),
    ];
    assert(Math.abs(heads.y - frame.y) < 3, "the columns' names stay in view");
    assert.equal(
      await page.locator(".scenario > .terms dt").count(),
      await figures.locator("thead th").count(),
    );
    await toPhone();
    assert.deepEqual(await cutOff(".wide tbody td"), []);
  },
};

try {
  /** @type {string[]} */
  const complaints = [];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => request.url() === address || complaints.push(request.url()));
  for (const claim of claimed) {
    await page.setViewportSize(DESKTOP);
    await open(address);
    await claims[claim]();
    assert.deepEqual(complaints, [], claim);
  }
} finally {
  await browser.close();
}
