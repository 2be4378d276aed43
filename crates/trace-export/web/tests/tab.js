// A browser tab of laptop size, and what the scenarios do in it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";

import puppeteer from "puppeteer-core";

/** @import {Browser, KeyInput, Page} from "puppeteer-core" */

/** Equal those of the page's timeline. */
const GUTTER = 108;
const HEADER = 50;

/** @param {string} name a command, or the path of one */
export function launch(name) {
  const executablePath = execFileSync("sh", ["-c", 'command -v "$0"', name]).toString().trim();
  const isFirefox = name.includes("firefox");
  return puppeteer.launch({
    browser: isFirefox ? "firefox" : "chrome",
    executablePath,
    // Chromium's sandbox does not start for root, as in a container.
    args: isFirefox ? [] : ["--disable-gpu", "--disable-quic", ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])],
    defaultViewport: { width: 1366, height: 768 },
    timeout: 120_000,
  });
}

/** @param {number} number */
export const grouped = (number) => number.toLocaleString("en-US");

export class Tab {
  /** Errors, dialogs, and requests to anywhere else. @type {string[]} */
  complaints = [];

  /** @param {Page} page @param {string} address */
  constructor(page, address) {
    this.page = page;
    this.address = address;
  }

  /** @param {Browser} browser @param {string} address */
  static async open(browser, address) {
    const tab = new Tab(await browser.newPage(), address);
    const { page, complaints } = tab;
    page.setDefaultTimeout(120_000);
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    page.on("pageerror", (error) =>
      complaints.push(error instanceof Error ? `${error.message} ${error.stack}` : String(error)),
    );
    page.on("dialog", (dialog) => complaints.push("a name ran as script") && dialog.dismiss());
    page.on("request", (request) => {
      if (![address, "data:", "about:"].some((own) => request.url().startsWith(own)))
        complaints.push(`fetched ${request.url()}`);
    });
    await page.goto(address);
    assert.deepEqual(complaints, []);
    return tab;
  }

  /** Waits until the view and its tiles are loaded and drawn. */
  async settled() {
    await this.page.evaluate(async () => {
      for (let calm = 0, start = Date.now(); calm < 2;) {
        await new Promise(requestAnimationFrame);
        calm = document.querySelector('[aria-busy="true"]') ? 0 : calm + 1;
        if (Date.now() - start > 100_000)
          throw new Error(`still busy: ${document.getElementById("status")?.textContent}`);
      }
    });
  }

  /** @param {string} selector */
  async texts(selector) {
    await this.settled();
    return this.page.$$eval(selector, (nodes) =>
      nodes.filter((node) => node.checkVisibility()).map((node) => node.textContent ?? ""),
    );
  }

  /** All that is visible of what matches, a line each. @param {string} selector */
  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  /** The text of a table's cells, for the rows that are drawn. @param {string} id @param {string} filter */
  async cells(id, filter = "") {
    await this.settled();
    return this.page.$$eval(`#${id} .body .row${filter}`, (rows) =>
      rows.map((row) => [...row.children].map((cell) => cell.textContent ?? "")),
    );
  }

  /** The cells of a table's chosen row. @param {string} id */
  async chosen(id) {
    return (await this.cells(id, '[aria-selected="true"]'))[0];
  }

  /** Moves the mouse to the first match that has some text. @param {string} selector @param {string} text */
  async hover(selector, text = "") {
    await this.settled();
    const point = await this.page.$$eval(
      selector,
      (nodes, text) => {
        const node = nodes.find((each) => each.textContent?.includes(text) && each.checkVisibility());
        node?.scrollIntoView({ block: "nearest" });
        const box = node?.getBoundingClientRect();
        return box && { x: box.left + Math.min(box.width / 2, 100), y: box.top + box.height / 2 };
      },
      text,
    );
    assert.ok(point, `no ${selector} with ${text}`);
    await this.page.mouse.move(Math.round(point.x), Math.round(point.y));
  }

  /** @param {string} selector @param {string} text */
  async click(selector, text = "") {
    await this.hover(selector, text);
    await this.clickHere();
  }

  async clickHere() {
    await this.page.mouse.down();
    await this.page.mouse.up();
    await this.settled();
  }

  /** @param {...KeyInput} keys */
  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settled();
    }
  }

  /** Opens the same page with other choices in its address. @param {string} parameters */
  async follow(parameters) {
    await this.page.evaluate((hash) => (location.hash = hash), parameters);
    await this.settled();
  }

  /** The time in sight, as the timeline states it. */
  async window() {
    const [length, begin] = ((await this.text("#window")).match(/[\d,]+/g) ?? []).map((it) =>
      Number(it.replaceAll(",", "")),
    );
    return { begin, length };
  }

  /** Points at a time, `y` pixels below the timeline's header, and returns the tooltip. @param {number} time @param {number} y */
  async point(time, y) {
    const { begin, length } = await this.window();
    const box = await this.page.$eval("canvas", (canvas) => canvas.getBoundingClientRect().toJSON());
    const x = GUTTER + ((time - begin) / length) * (box.width - GUTTER - 2);
    await this.page.mouse.move(Math.round(box.left + x), Math.round(box.top + HEADER + y));
    return this.text("#tooltip div");
  }

  /** Moves down until the tooltip matches, and returns how far that was. @param {number} time @param {RegExp} wanted */
  async findLane(time, wanted, from = 22) {
    for (let y = from; y < 330; y += 9) if (wanted.test(await this.point(time, y))) return y;
    assert.fail(`no lane has ${wanted} at ${time}`);
  }

  /** How many of the timeline's pixels have one of the page's colours. @param {string} colour */
  async pixelsOf(colour) {
    await this.settled();
    return this.page.$eval(
      "canvas",
      (canvas, name) => {
        const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(name).trim().slice(1), 16);
        const image = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
        let count = 0;
        for (let at = 0; at < image.length; at += 4) {
          count += Number(((image[at] << 16) | (image[at + 1] << 8) | image[at + 2]) === wanted);
        }
        return count;
      },
      `--${colour}`,
    );
  }
}
