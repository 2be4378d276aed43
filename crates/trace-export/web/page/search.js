// Finds the text of the search box in everything that can be selected.

import { hex } from "#ui/numbers";

/** @import {View} from "./data.d.ts" */
/** @import {State} from "#state" */

export class Search {
  isActive = false;
  /** The indices of what matches. @type {Record<"scope" | "line" | "instruction" | "loop", Set<number>>} */
  found = { scope: new Set(), line: new Set(), instruction: new Set(), loop: new Set() };
  #state;
  #signal;

  /** @param {View} view @param {State} state @param {AbortSignal} signal */
  constructor(view, state, signal) {
    this.#state = state;
    this.#signal = signal;
    this.onChange(() => this.#find(view, state.values.search.trim().toLowerCase()));
  }

  /** Calls `listener` now, and after each change. @param {() => void} listener */
  onChange(listener) {
    this.#state.watch(["search"], listener, this.#signal);
    listener();
  }

  /** @param {View} view @param {string} wanted */
  #find({ scopes, lines, instructions, loops }, wanted) {
    /** @template T @param {T[]} items @param {(item: T) => string} text */
    const matching = (items, text) =>
      new Set(wanted ? items.flatMap((item, index) => (text(item).toLowerCase().includes(wanted) ? [index] : [])) : []);
    this.isActive = wanted !== "";
    this.found = {
      scope: matching(scopes, ({ name, source }) => `${name}\n${source ?? ""}`),
      line: matching(lines, ({ number, place, text }) => (number ? `${place}\n${text}` : "")),
      instruction: matching(instructions, ({ address, text }) => (address === null ? "" : `${hex(address)}\n${text}`)),
      loop: matching(
        loops,
        ({ header, line }) => `loop ${hex(instructions[header].address)}\n${lines[line ?? -1]?.place ?? ""}`,
      ),
    };
  }
}
