// The flame graph's SVG.

import assert from "node:assert/strict";

/** @import {Tab} from "../tab.js" */

/** @param {Tab} tab @param {{name: string}} expected */
export async function flameGraph(tab, { name }) {
  const width = () => tab.page.$$eval(".frame", (frames) => parseFloat(frames.at(-1)?.getAttribute("width") ?? ""));
  assert.deepEqual(await tab.texts(".frame text"), ["main", name]);
  assert.equal(await width(), 30);
  for (const reset of [() => tab.press("Escape"), () => tab.click("#reset")]) {
    await tab.click(".frame text", name);
    assert.equal(await width(), 100);
    await reset();
    assert.equal(await width(), 30);
  }
  await tab.page.mouse.move(0, 0);
  await tab.page.keyboard.type("/IMG");
  assert.equal(await tab.text("#status"), "Matches hold 30.00% of the time.");
}
