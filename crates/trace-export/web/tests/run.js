// node run.js SCENARIO PAGE EXPECTED: opens PAGE, a file or an address, in each browser and runs a scenario on it.
// EXPECTED is JSON. The tests of the sqtt crate make the pages and call this. BROWSERS names fewer browsers, or others.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";

import * as flame from "./scenarios/flame.js";
import * as panels from "./scenarios/panels.js";
import * as timeline from "./scenarios/timeline.js";
import { Tab, launch } from "./tab.js";

/** @type {Record<string, (tab: Tab, expected: any) => Promise<void>>} */
const scenarios = { ...flame, ...panels, ...timeline };
const [scenario, page, expected] = process.argv.slice(2);

for (const name of (process.env.BROWSERS ?? "chromium firefox-esr").split(" ")) {
  console.log(`in ${name}`);
  const browser = await launch(name);
  try {
    const tab = await Tab.open(browser, page.startsWith("http://") ? page : pathToFileURL(page).href);
    await scenarios[scenario](tab, JSON.parse(expected)).finally(() => assert.deepEqual(tab.complaints, []));
  } finally {
    await browser.close();
  }
}
