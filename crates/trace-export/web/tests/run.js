// node run.js SCENARIO FILE EXPECTED: opens FILE in headless Chromium and runs a scenario on it. EXPECTED is JSON.
// The tests of the sqtt crate make the files and call this.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { scenarios } from "./scenarios.js";

const [scenario, file, expected] = process.argv.slice(2);
const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 1600 }, colorScheme: "light", offline: true });
  const address = pathToFileURL(file).href;
  /** @type {string[]} */
  const complaints = [];
  page.setDefaultTimeout(120_000);
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => complaints.push("a name ran as script") && dialog.dismiss());
  page.on("request", (request) => {
    if (request.url() !== address && !request.url().startsWith("data:")) complaints.push(`fetched ${request.url()}`);
  });
  await page.goto(address);
  assert.deepEqual(complaints, []);
  await scenarios[scenario](page, JSON.parse(expected));
  assert.deepEqual(complaints, []);
} finally {
  await browser.close();
}
