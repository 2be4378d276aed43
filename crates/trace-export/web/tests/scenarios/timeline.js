// What a user does with the timeline, and what must then be seen.

import assert from "node:assert/strict";

import { grouped } from "../tab.js";

/** @import {Tab} from "../tab.js" */

/** An instruction as the encoder wrote it. `at` is its time from the first wave's start. @typedef {{simd: number, address: number, at: number, time: number, stall: number, duration: number}} Row */

/** @param {Row} row */
const described = ({ address, at, time, stall, duration, simd }) =>
  new RegExp(
    `^0x${address.toString(16)} .*At ${grouped(at)}: ${grouped(duration)} cycles, ${grouped(stall)} of them.*SIMD ${simd} slot 0, cycle ${grouped(time)} of`,
    "s",
  );

/** @param {Tab} tab @param {Row} row */
const zoomTo = (tab, { at, duration }) => tab.follow(`window=${Math.max(0, at - 40)},${at + duration + 40}`);

/** @param {Tab} tab @param {Row[]} rows */
async function namesTheInstructionUnderThePointer(tab, rows, /** @type {number[]} */ lanes) {
  for (const row of rows) {
    await zoomTo(tab, row);
    assert.match(await tab.point(row.at + row.duration / 2, lanes[row.simd]), described(row));
  }
  await tab.clickHere();
  assert.equal(Number((await tab.chosen("isa"))[1]), rows[rows.length - 1].address);
}

/** @param {Tab} tab @param {number} y */
async function zoomsAtThePointerWithoutAClick(tab, y) {
  const whole = await tab.window();
  await tab.point(whole.length * 0.8, y);
  await tab.press("w", "w", "w");
  const { begin, length } = await tab.window();
  assert.ok(length < whole.length / 2 && Math.abs((whole.length * 0.8 - begin) / length - 0.8) < 0.01);
  await tab.press("0");
  assert.deepEqual(await tab.window(), whole);
}

/** @param {Tab} tab @param {any} explained what `sqtt explain` says of the kernel */
async function opensWithTheAnswer(tab, { bound, findings }) {
  assert.equal((await tab.texts(".sentence"))[0], bound.message);
  assert.deepEqual(
    await tab.texts(".finding .message"),
    findings.map((/** @type {any} */ it) => it.message),
  );
  await tab.click(".finding");
  assert.ok(findings[0].addresses.includes(Number((await tab.chosen("isa"))[1])));
  assert.ok((await tab.window()).length < 2000, "the timeline shows an occurrence");
  await tab.click(".sentence");
  assert.match(await tab.text("#choice-label"), /^Loop at/);
  await tab.press("x");
  const { begin, length } = await tab.window();
  await tab.findLane(begin + length / 2, /^Trip 4,322 of the loop/, 60);
  await tab.press("Escape", "0");
}

/**
 * Two waves on two SIMDs load twice, wait, meet at a barrier that the second is late for, and use the matrix unit.
 * @param {Tab} tab
 * @param {{sampled: Row[], waits: Row[], slowest: Row, arrival: Row, barrier: Row, matrix: Row, loads: string[], explained: any}} expected
 */
export async function instructions(tab, { sampled, waits, slowest, arrival, barrier, matrix, loads, explained }) {
  await opensWithTheAnswer(tab, explained);
  await zoomsAtThePointerWithoutAClick(tab, 60);
  await zoomTo(tab, waits[1]);
  const middle = waits[1].at + waits[1].duration / 2;
  const first = await tab.findLane(middle, /s_waitcnt.*SIMD 0/s);
  const lanes = [first, await tab.findLane(middle, /s_waitcnt.*SIMD 1/s, first + 18)];
  await namesTheInstructionUnderThePointer(tab, sampled, lanes);

  await zoomTo(tab, barrier);
  assert.match(
    await tab.point(barrier.at + barrier.duration / 2, lanes[0]),
    /2 waves meet here; the last is in SIMD 1 slot 0/,
  );
  await zoomTo(tab, matrix);
  assert.match(await tab.point(matrix.at + 20, 26), /Holds the Matrix unit for 16 cycles, after 12 in its queue/);
  for (const colour of ["matrix", "valu", "vmem", "waiting"]) assert.ok((await tab.pixelsOf(colour)) > 50, colour);

  await tab.click("#waits-tab");
  assert.deepEqual(
    (await tab.cells("waits")).map((cells) => cells[2]),
    ["s_waitcnt vmcnt(0)", "s_barrier"],
  );
  await tab.click("#waits .row", "s_barrier");
  assert.match(await tab.text("#inspector .cause"), /^(99.9|100.0)%0x\w+v_rcp/);
  // The second wave is late and does not wait, so the longest stay is the first's: its arrival and its wait.
  const stay = barrier.time + barrier.duration - arrival.time;
  assert.match(await tab.text("#choice-figures"), new RegExp(`Slowest ${stay} cycles`));
  await tab.press("x", "n");
  assert.match(await tab.page.evaluate(() => location.hash), new RegExp(`at=0,0,-1,\\d+,${stay}&`));
  await tab.click("#waits .row", "s_waitcnt");
  const underPointer = async (/** @type {Row} */ row) => tab.point(row.at + row.duration / 2, lanes[row.simd]);
  const selected = async () => Number((await tab.page.evaluate(() => location.hash)).match(/at=\d+,\d+,-1,(\d+)/)?.[1]);
  await tab.click("#go-slowest");
  assert.match(await underPointer(slowest), described(slowest));
  assert.match(
    await underPointer(slowest),
    new RegExp(`Waits for ${loads[0]} global_load.*Waits for ${loads[1]} global_load`, "s"),
  );
  const position = waits.findIndex((wait) => wait.time === slowest.time);
  await tab.press("n", "n");
  assert.equal(await selected(), waits[position + 2].time);
  await tab.press("p");
  assert.equal(await selected(), waits[position + 1].time);
  await tab.press("m");
  assert.match(await tab.page.evaluate(() => location.hash), new RegExp(`at=0,0,-1,\\d+,${waits[0].duration}&`));

  await tab.page.focus(".scroller");
  await tab.press("ArrowRight");
  assert.match((await tab.chosen("isa"))[2], /^v_rcp/);
  await tab.press("ArrowLeft");
  await tab.page.focus("#inspector .cause");
  await tab.press("Enter");
  assert.equal((await tab.chosen("isa"))[1], loads[1], "the load that ended the wait is reached by key");
}

/** The same waves, served. The page is told that half is read, until the test lets it go on. @param {Tab} tab @param {{sampled: Row[]}} expected */
export async function preview(tab, { sampled: [, row] }) {
  await tab.settled();
  await tab.page.evaluateOnNewDocument(() => {
    const ask = fetch;
    window.fetch = async (path) =>
      path === "progress" && !document.body.dataset.isRead
        ? Response.json({ done: 1, total: 2, isComplete: false })
        : ask(path);
  });
  /** @type {string[]} */
  const asked = [];
  tab.page.on("request", (request) => asked.push(request.url().slice(tab.address.length)));
  await tab.page.reload();
  await tab.page.waitForSelector("canvas");
  // The page stays busy until it is complete, and the tab would wait for that.
  await tab.page.evaluate(() => (document.body.ariaBusy = "false"));
  assert.match(await tab.text("#progress-text"), /^Reading the capture: 50/);
  assert.equal(await tab.text("#grade"), "", "the start alone gets no verdict");
  await zoomTo(tab, row);
  await tab.findLane(row.at + row.duration / 2, described(row));
  assert.ok(asked.some((path) => path.startsWith("preview/tiles/")) && !asked.includes("views/all"));

  const { begin } = await tab.window();
  await tab.page.evaluate(() => (document.body.dataset.isRead = "yes"));
  await tab.page.waitForSelector("#grade", { visible: true });
  assert.equal(await tab.text("#progress-text"), "");
  assert.equal((await tab.window()).begin, begin, "the window stays where it was");
}

/** One reading near the end of the trace has these counts. @param {Tab} tab @param {Record<string, number>} counts */
export async function counters(tab, counts) {
  const { length } = await tab.window();
  for (const [name, count] of Object.entries(counts)) {
    const rate = new RegExp(`${name}: ([\\d.]+) a cycle`);
    const tooltip = await tab.point(length / 2, await tab.findLane(length / 2, rate));
    assert.ok(
      Math.abs((Number(tooltip.match(rate)?.[1]) * length) / count - 1) < 0.1,
      `${tooltip} in ${length} cycles`,
    );
  }
  assert.ok((await tab.pixelsOf("counter")) > 0);
}

/**
 * Served, 32 waves at a zoom that has too many instructions to send, and that the overview is too coarse for.
 * @param {Tab} tab @param {{slowest: Row}} expected the first wave's one long wait
 */
export async function closeUp(tab, { slowest }) {
  /** @type {string[]} */
  const asked = [];
  await tab.settled();
  tab.page.on("request", (request) => asked.push(request.url().slice(tab.address.length).split("/")[0]));
  const [middle, half] = [Math.round(slowest.at + slowest.duration / 2), 200_000];
  await tab.follow(`window=${middle - half},${middle + half}`);
  assert.match(await tab.text("#resolution"), /^States are means over 4\d\d cycles\. W and S/);
  const y = await tab.findLane(middle, /waiting/);
  assert.match(await tab.point(middle, y), /^At .*\nwaiting ≈100%, as a mean over 4\d\d cycles/);
  assert.match(await tab.point(middle + slowest.duration, y), /stalled ≈[1-9]\d+%/);
  assert.match(await tab.point(middle, y + 15), /^Trip 4,322 of the loop/);
  await tab.follow(`window=${middle - half + 9000},${middle + half + 9000}`);
  assert.deepEqual(asked, ["close-ups"], "it is asked for once, and serves after a short pan");
}

/**
 * `main` calls `step` very often, which spends 15% of its time in `load`. One call is slow, and `main` never ends.
 * @param {Tab} tab @param {{slowest: {begin: number, length: number}, calls: number}} expected
 */
export async function nestedMarkers(tab, { slowest, calls }) {
  assert.match(await tab.text("#resolution"), /are a sample/);
  assert.match(await tab.text("#problems"), /holds [\d,]+ of [\d,]+ slices.*the slowest and median of step/);
  const whole = await tab.window();
  const y = await tab.findLane(whole.length / 2, /^(load|rest)/);
  let [hits, tries] = [0, 0];
  for (; hits === 0 && tries < 60; tries++)
    hits += Number((await tab.point((whole.length * (tries + 0.5)) / 60, y)).startsWith("load"));
  assert.ok(hits > 0, "the short scope has slices");

  assert.ok((await tab.pixelsOf("bad")) > 0, "the end that was not seen is marked");
  await tab.click("#functions .row", "step");
  assert.match(await tab.text("#choice-figures"), new RegExp(`Calls ${grouped(calls)}`));
  await tab.click("#go-slowest");
  const tooltip = await tab.point(slowest.begin + slowest.length / 2, y - 13);
  assert.equal(tooltip, `step\n${grouped(slowest.length)} ns, from ${grouped(slowest.begin)}`);
  assert.equal(await tab.pixelsOf("bad"), 0, "that mark stays at the end");
  assert.doesNotMatch(await tab.text("#resolution"), /are a sample/);
}

/** The first of a call's two slices has stalled. @param {Tab} tab @param {{stalled: Row}} expected */
export async function splitCall(tab, { stalled }) {
  await tab.click("#functions-tab");
  await tab.click("#functions .row", "split");
  await tab.press("x");
  const { begin, length } = await tab.window();
  assert.ok(begin <= stalled.at && stalled.at + stalled.duration < begin + length, `${begin} + ${length}`);
}

/** @param {Tab} tab */
export async function markersOnly(tab) {
  await tab.click("#functions-tab");
  assert.deepEqual((await tab.cells("functions")).map(([name]) => name).sort(), ["kernel", "step"]);
  assert.equal(await tab.text("#legend"), "", "without instructions, no state is known");
  const { length } = await tab.window();
  await tab.follow(`window=${Math.round(length / 2)},${Math.round(length / 2) + 100}`);
  assert.match(await tab.point(length / 2 + 50, -16), /1 waves resident, as a mean over \d+ cycles/);
}
