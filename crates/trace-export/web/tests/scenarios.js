// What a user does with the page and the flame graph, and what must then be seen.

import assert from "node:assert/strict";

/** @import {Page} from "playwright-core" */

/** Waits until the view is unpacked and drawn. @param {Page} page */
async function settled(page) {
  await page.waitForSelector('body[aria-busy="false"]');
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

/** The text of a table's cells. @param {Page} page @param {string} id @param {string} [filter] */
async function cells(page, id, filter = "") {
  await settled(page);
  const rows = page.locator(`#${id} .body .row${filter}`);
  return rows.evaluateAll((all) => all.map((row) => [...row.children].map((cell) => cell.textContent ?? "")));
}

/** The cells of a table's chosen row. @param {Page} page @param {string} id */
async function chosen(page, id) {
  return (await cells(page, id, '[aria-selected="true"]'))[0];
}

/** @param {Page} page @param {string} id @param {string} text */
function row(page, id, text) {
  return page.locator(`#${id} .body .row`, { hasText: text }).first();
}

/** How many of the timeline's pixels have one of the page's colours. @param {Page} page @param {string} colour */
async function pixelsOf(page, colour) {
  await settled(page);
  return page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas, name) => {
    const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(name).trim().slice(1), 16);
    const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
    let count = 0;
    for (let at = 0; at < image.length; at += 4) {
      count += Number(((image[at] << 16) | (image[at + 1] << 8) | image[at + 2]) === wanted);
    }
    return count;
  }, colour);
}

/** @param {number} number */
const grouped = (number) => number.toLocaleString("en-US");

/** @param {Page} page @param {{functions: {name: string, self: number, total: number, calls: number}[]}} report */
async function assertFunctions(page, report) {
  const shown = (await cells(page, "functions")).map(([name, , ...figures]) => [name, ...figures.slice(0, 3)]);
  assert.deepEqual(shown, report.functions.map((it) => [it.name, ...[it.self, it.total, it.calls].map(grouped)]));
}

/** @param {Page} page */
async function sortsAndSearches(page) {
  const names = async () => (await cells(page, "functions")).map(([name]) => name);
  await page.click("#functions button:text-is('Name')");
  assert.deepEqual(await names(), ["fetch", "square", "total"]);
  await page.keyboard.press("Enter");
  assert.deepEqual(await names(), ["total", "square", "fetch"]);
  await page.keyboard.type("/SQU");
  assert.deepEqual(await names(), ["square"]);
  await page.fill("#search", "");
}

/** @param {Page} page */
async function linksPanels(page) {
  await row(page, "functions", "fetch").click();
  assert.deepEqual(await page.locator('#flame [aria-pressed="true"]').allTextContents(), ["fetch"]);
  assert.equal((await chosen(page, "source"))[1], "3");
  assert.ok((await cells(page, "isa", ".related")).some(([, , text]) => text.startsWith("global_load")));

  await row(page, "source", "return x * x").click();
  assert.equal((await chosen(page, "functions"))[0], "square");
  assert.match((await chosen(page, "isa"))[2], /^v_mul_f32|^s_setpc/);

  await page.click("#flame .frame:has-text('total')");
  assert.equal((await chosen(page, "functions"))[0], "total");

  assert.equal((await cells(page, "loops"))[0][2], "6");
  await row(page, "loops", "kernel.cl:11").click();
  assert.equal((await chosen(page, "source"))[1], "11");
  assert.ok((await cells(page, "isa", ".related")).some(([, , text]) => text.startsWith("s_swappc")));

  await row(page, "waits", "global_load").click();
  assert.match((await chosen(page, "isa"))[2], /^s_waitcnt/);
  await page.keyboard.press("Escape");
  assert.equal(await chosen(page, "functions"), undefined);
}

/** @param {Page} page */
async function exploresTimeline(page) {
  const stretch = async () => (await settled(page), page.textContent("#window"));
  const whole = await stretch();
  assert.ok((await pixelsOf(page, "--waiting")) > 1000 && (await pixelsOf(page, "--accent-soft")) > 1000);

  // The first wave's slice is below the header, the heading of its group and its states.
  await page.click("canvas", { position: { x: 200, y: 110 } });
  assert.equal((await chosen(page, "functions"))[0], "total");
  await page.keyboard.press("ArrowDown");
  assert.match((await chosen(page, "functions"))[0], /fetch|square/);
  await page.keyboard.press("Enter");
  assert.notEqual(await stretch(), whole);
  await page.keyboard.press("0");
  assert.equal(await stretch(), whole);

  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -300);
  await page.keyboard.up("Control");
  await page.waitForFunction((text) => document.getElementById("window")?.textContent !== text, whole);
  await page.click("#zoom-fit");
  assert.equal(await stretch(), whole);

  await page.uncheck("#show-states");
  assert.equal(await pixelsOf(page, "--waiting"), 0);
  await page.check("#show-states");
}

/** @param {Page} page */
async function worksByKeyboard(page) {
  await page.focus("#functions .grid");
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowDown");
  assert.equal((await chosen(page, "functions"))[0], "square");
  while (!(await page.evaluate(() => document.activeElement?.matches(".frame")))) await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowDown");
  assert.equal((await chosen(page, "functions"))[0], "fetch");
  await page.keyboard.press("Enter");
  assert.deepEqual(await page.locator("#flame .frame").allTextContents(), ["total", "fetch"]);
}

/** @type {Record<string, (page: Page, expected: any) => Promise<void>>} */
export const scenarios = {
  async kernel(page, { whole, second, stats }) {
    await assertFunctions(page, whole);
    assert.equal(await page.textContent("#grade"), "ok");
    const instructions = (await cells(page, "isa")).filter((cells) => cells.length > 1);
    assert.ok(instructions.length > 20);
    for (const [, address, text, ...figures] of instructions) {
      const it = stats.rows.findLast((/** @type {{address: number}} */ each) => each.address === Number(address));
      assert.ok(text.startsWith(it.instruction));
      assert.deepEqual(figures, [it.hits, it.latency, it.stall, it.idle].map((n) => (n ? grouped(n) : "")));
    }
    assert.equal((await cells(page, "source"))[1][2], "// </script><img src=x onerror=alert(1)>");

    for (const part of [sortsAndSearches, linksPanels, exploresTimeline, worksByKeyboard]) await part(page);

    await page.selectOption("#dispatch", "2");
    await assertFunctions(page, second);
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.click("#theme");
    assert.notEqual(await paper(), light);
    assert.ok((await pixelsOf(page, "--waiting")) > 1000, "the timeline is drawn again, in the dark colours");
  },

  async hostileNames(page, { name }) {
    assert.deepEqual((await cells(page, "functions")).map(([text]) => text), ["main", name]);
    await page.locator("#flame .frame").last().hover();
    assert.equal(await page.textContent("#tooltip :first-child"), name);
    await page.locator("#flame .frame").last().click();
    assert.equal(await page.textContent("#choice-label"), name);
    assert.ok((await cells(page, "source")).some((cells) => cells[2] === "  </script><img src=x onerror=alert(1)>"));
    assert.equal(await page.locator("img").count(), 0);
    assert.ok(await page.isHidden("#isa-panel"));
  },

  async partial(page, { problem }) {
    assert.ok((await pixelsOf(page, "--bad")) > 100, "the lost stretch is marked");
    assert.equal(await page.textContent("body > header #grade"), "partial");
    const shown = (await page.textContent("#problems li")) ?? "";
    assert.ok(shown.includes(problem.message) && shown.includes(problem.advice), shown);
  },

  async markersOnly(page) {
    assert.deepEqual((await cells(page, "functions")).map(([name]) => name).sort(), ["kernel", "step"]);
    assert.ok(await page.isHidden("#states-control"), "without instructions, no state is known");
  },

  async aggregated(page, { calls }) {
    assert.equal((await cells(page, "functions"))[1][4], calls);
    assert.match((await page.textContent("#timeline-notes")) ?? "", /are merged/);
  },

  async manyDispatches(page) {
    assert.equal((await cells(page, "functions")).find(([name]) => name === "total")?.[4], "320");
    assert.equal(await page.locator("#dispatch option").count(), 33);
    assert.match((await page.textContent("#problems")) ?? "", /all 40 dispatches.*32 longest/);
  },

  async flameGraph(page, { name }) {
    const inner = page.locator(".frame").last();
    assert.deepEqual(await page.locator(".frame text").allTextContents(), ["main", name]);
    assert.equal(parseFloat((await inner.getAttribute("width")) ?? ""), 30);
    await inner.locator("rect").click();
    assert.equal(await inner.getAttribute("width"), "100%");
    await page.keyboard.press("Escape");
    assert.equal(await inner.getAttribute("width"), "30%");
    await page.mouse.move(0, 0);
    await page.keyboard.type("/IMG");
    assert.equal(await page.textContent("#status"), "Matches hold 30.00% of the time.");
  },
};
