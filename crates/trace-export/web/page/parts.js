// Where views and tiles come from: the file itself, or `sqtt view`. Both know them by the same paths.

import { byId } from "#ui/dom";

/** @import {Page, Progress} from "./data.d.ts" */

/** @type {Page} */
export const page = JSON.parse(byId("data").textContent ?? "");

/** A file holds only some of the views and tiles of a large capture. @param {string} path */
export function has(path) {
  return page.parts === null || Object.hasOwn(page.parts, path);
}

/** The unpacked bytes of a part. @param {string} path */
export async function load(path) {
  const packed = page.parts === null ? await (await request(path)).blob() : fromBase64(page.parts[path]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip")));
}

/** @returns {Promise<Progress>} */
export async function progress() {
  return page.parts === null ? (await request("progress")).json() : { done: 1, total: 1, isComplete: true };
}

/** @param {string} path */
async function request(path) {
  const response = await fetch(path).catch(() => {
    throw new Error("sqtt view no longer answers.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} packed */
function fromBase64(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes]);
}
