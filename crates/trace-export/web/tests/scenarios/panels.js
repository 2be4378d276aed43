// What a user does with the page's tables and header, and what must then be seen.

import assert from "node:assert/strict";

import { grouped } from "../tab.js";

/** @import {Tab} from "../tab.js" */

/** @typedef {{time: number, instructions: number, functions: {name: string, self: number, total: number, calls: number}[]}} Report */

/** @param {Tab} tab @param {Report} report */
async function assertReport(tab, { time, instructions, functions }) {
  const share = (/** @type {number} */ part) => `${((100 * part) / time).toFixed(1)}%`;
  await tab.click("#functions-tab");
  const shown = (await tab.cells("functions")).map(([name, own, total, calls]) => [
    name,
    own,
    total,
    calls.replace("≈", ""),
  ]);
  assert.deepEqual(
    shown,
    functions.map((it) => [it.name, share(it.self), share(it.total), grouped(it.calls)]),
  );
  assert.ok((await tab.text("#facts")).includes(`${grouped(instructions)} instructions`));
}

/** @param {Tab} tab */
async function sortsAndSearches(tab) {
  const names = async () => (await tab.cells("functions")).map(([name]) => name);
  await tab.click("#functions button", "Name");
  assert.deepEqual(await names(), ["fetch", "square", "total"]);
  await tab.press("Enter");
  assert.deepEqual(await names(), ["total", "square", "fetch"]);

  await tab.page.keyboard.type("/SQU");
  const places = (await tab.cells("results")).map(([, place]) => place);
  assert.deepEqual(places.sort(), ["function", "kernel.cl:12", "kernel.cl:5"]);
  await tab.click("#functions-tab");
  assert.deepEqual([await names(), await tab.texts("#flame .found")], [["square"], ["square"]]);

  await tab.press("/");
  await tab.page.keyboard.type("global_load");
  await tab.press("Enter");
  assert.match((await tab.chosen("isa"))[2], /^global_load/);
  await tab.press("Escape", "Escape");
  await tab.click("#functions-tab");
}

/** @param {Tab} tab */
async function linksPanels(tab) {
  await tab.click("#functions .row", "fetch");
  assert.deepEqual(await tab.texts('#flame [aria-pressed="true"]'), ["fetch"]);
  assert.equal((await tab.chosen("source"))[1], "3");
  assert.ok((await tab.cells("isa", ".related")).some(([, , text]) => text.startsWith("global_load")));

  await tab.click("#source .row", "return x * x");
  assert.equal((await tab.chosen("functions"))[0], "square");
  assert.match((await tab.chosen("isa"))[2], /^v_mul_f32|^s_setpc/);

  await tab.hover("#flame .frame", "fetch");
  await tab.clickHere();
  await tab.press("Enter");
  assert.ok(!(await tab.texts("#flame .frame")).includes("square"));
  await tab.click("#functions .row", "square");
  assert.deepEqual(
    await tab.texts('#flame [aria-pressed="true"]'),
    ["square"],
    "the zoomed graph follows the selection",
  );

  await tab.click("#loops-tab");
  await tab.click("#loops .row", "kernel.cl:11");
  assert.equal((await tab.chosen("source"))[1], "11");
  assert.match(await tab.text("#inspector"), /kernel.cl:11 · total.*Trips 6/s);
  await tab.press("Escape");
  assert.equal(await tab.chosen("loops"), undefined);
}

/** @param {Tab} tab */
async function revealsTheSameRowAgain(tab) {
  const isInSight = () =>
    tab.page.$eval("#isa .grid", (grid) => {
      const [row, box] = [grid.querySelector('[aria-selected="true"]'), grid].map((node) =>
        node?.getBoundingClientRect(),
      );
      return row !== undefined && box !== undefined && row.top >= box.top && row.bottom <= box.bottom;
    });
  await tab.click("#waits-tab");
  for (let time = 0; time < 2; time++) {
    await tab.click("#waits .row", "global_load");
    assert.ok(await isInSight());
    await tab.page.$eval("#isa .grid", (grid) => (grid.scrollTop = grid.scrollHeight));
    await tab.settled();
    assert.ok(!(await isInSight()));
  }
}

/** @param {Tab} tab */
async function fitsALaptopAndShowsTheFocus(tab) {
  const bottoms = await tab.page.$$eval("section", (panels) =>
    panels.map((panel) => panel.getBoundingClientRect().bottom),
  );
  assert.ok(Math.max(...bottoms) <= 768);
  await tab.click("#functions-tab");
  await tab.page.focus("#functions .grid");
  await tab.press("Home", "ArrowDown");
  assert.equal((await tab.chosen("functions"))[0], "square");
  assert.equal(
    await tab.page.$eval('#functions [aria-selected="true"]', (row) => getComputedStyle(row).outlineStyle),
    "solid",
  );
}

/** @param {Tab} tab @param {{report: Report, stats: {rows: any[]}}} expected */
export async function kernel(tab, { report, stats }) {
  await assertReport(tab, report);
  assert.equal(await tab.text("#grade"), "ok");
  const instructions = (await tab.cells("isa")).filter((cells) => cells.length > 1);
  assert.ok(instructions.length > 10);
  for (const [, address, text, ...figures] of instructions) {
    const it = stats.rows.findLast((each) => each.address === Number(address));
    assert.ok(text.startsWith(it.instruction));
    assert.deepEqual(
      figures,
      [it.hits, it.latency, it.stall, it.idle].map((n) => (n ? grouped(n) : "")),
    );
  }
  assert.equal((await tab.cells("source"))[1][2], "// </script><img src=x onerror=alert(1)>");
  assert.match(await tab.text("#code-notes"), /holds lines of \S*kernel\.cl\./);
  const estimates = (await tab.cells("functions")).map(([name, , , calls, median]) => [
    name,
    calls[0] === "≈",
    median[0],
  ]);
  assert.deepEqual(estimates.sort(), [
    ["fetch", true, "≈"],
    ["square", false, "≈"],
    ["total", false, "≈"],
  ]);

  for (const part of [sortsAndSearches, linksPanels, revealsTheSameRowAgain, fitsALaptopAndShowsTheFocus])
    await part(tab);

  const paper = () => tab.page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const before = await paper();
  await tab.click("#theme");
  assert.notEqual(await paper(), before);
  assert.ok((await tab.pixelsOf("waiting")) > 500, "the timeline is drawn again, in the other colours");
}

/** The second dispatch lost packets. @param {Tab} tab @param {{whole: Report, first: Report, problem: any}} expected */
export async function dispatches(tab, { whole, first, problem }) {
  await assertReport(tab, whole);
  assert.ok((await tab.pixelsOf("bad")) > 20, "the lost stretch is marked");
  assert.equal(await tab.text("#grade"), "partial");
  const shown = await tab.text("#problems li");
  assert.ok(shown.includes(problem.message) && shown.includes(problem.advice), shown);

  await tab.page.select("#dispatch", "0");
  await assertReport(tab, first);
  assert.equal(await tab.text("#grade"), "ok");
  assert.ok(!(await tab.text("#problems li")).includes(problem.message));
  await tab.click("#functions .row", "inner");
  await tab.press("x");
  const place = async () => [
    await tab.window(),
    await tab.text("#choice-label"),
    await tab.text("#grade"),
    await tab.cells("functions"),
  ];
  const chosen = await place();
  assert.equal(chosen[1], "inner");

  await tab.page.reload();
  assert.deepEqual(await place(), chosen);
  await tab.page.goto("about:blank");
  await tab.page.evaluate(() => void setTimeout(() => history.back()));
  await tab.page.waitForSelector("canvas");
  assert.deepEqual(await place(), chosen);

  const back = async () => {
    await tab.page.evaluate(() => new Promise((done) => (addEventListener("popstate", () => done(0)), history.back())));
    return [(await tab.window()).begin, await tab.text("#grade")];
  };
  assert.deepEqual(
    [await back(), await back()],
    [
      [0, "ok"],
      [0, "partial"],
    ],
  );
  await tab.follow("dispatch=99&window=a,b&select=constructor:1&at=9,9,9,9,9&tab=none");
  await assertReport(tab, whole);
}

/** @param {Tab} tab */
export async function filtered(tab) {
  assert.equal(await tab.text("#filter"), "Only kernels with “second”");
  const options = await tab.page.$$eval("#dispatch option", (all) => all.map((option) => option.text.split(" (")[0]));
  assert.deepEqual(options, ["Dispatch 2: second"]);
}

/** @param {Tab} tab */
export async function longNames(tab) {
  const endings = (/** @type {string[]} */ names) => names.map((name) => name.match(/MT\d+/)?.[0]).sort();
  await tab.click("#functions-tab");
  const names = (await tab.cells("functions")).map(([name]) => name);
  assert.ok(names.every((name) => name.length <= 48));
  assert.deepEqual(endings(names.filter((name) => !name.includes("loop"))), ["MT128", "MT256"]);
  for (const list of ["loops", "waits"]) {
    await tab.click(`#${list}-tab`);
    assert.deepEqual([...new Set(endings((await tab.cells(list)).map((cells) => cells.join())))], ["MT128", "MT256"]);
  }
}

/** @param {Tab} tab */
export async function wrongCode(tab) {
  assert.match(await tab.text("#problems"), /another build/);
  assert.deepEqual(await tab.cells("source"), []);
  assert.match(await tab.text("#code-notes"), /No source is shown/);
}

/** @param {Tab} tab @param {{name: string}} expected */
export async function hostileNames(tab, { name }) {
  assert.equal((await tab.cells("functions")).length, 2);
  await tab.hover("#flame .frame", "script");
  assert.equal(await tab.text("#tooltip :first-child"), name);
  await tab.clickHere();
  assert.equal(await tab.text("#choice-label"), name);
  assert.ok((await tab.cells("source")).some((cells) => cells[2] === "  </script><img src=x onerror=alert(1)>"));
  await tab.press("x");
  await tab.page.reload();
  assert.equal(await tab.text("#choice-label"), name, "the name came back through the address");
  assert.deepEqual([await tab.page.$("img"), await tab.texts("#isa-panel")], [null, []]);
}

/** @param {Tab} tab */
export async function manyDispatches(tab) {
  await tab.click("#functions-tab");
  assert.equal((await tab.cells("functions")).find(([name]) => name === "total")?.[3], "320");
  assert.equal((await tab.page.$$("#dispatch option")).length, 33);
  assert.match(await tab.text("#problems"), /all 40 dispatches.*32 longest/);
}
