// Loads tiles as they are needed, and keeps those that were used last.

import { has, load } from "#parts";
import { Tile } from "#timeline/tile";
import { status } from "#ui/dom";
import { clamp, firstWhere } from "#ui/numbers";

/** @import {Trace, View} from "../data.d.ts" */

/** More than a frame can have in sight. */
const MOST_KEPT = 96;
/** During a drag, tiles that have left the window are then never asked for. */
const MOST_LOADING = 3;

/** @param {Trace} trace @param {number} index */
function pathOf(trace, index) {
  return `tiles/${trace.number}/${index}`;
}

/** The tile that holds a time, or the nearest. @param {Trace} trace @param {number} time */
export function tileAt({ cuts }, time) {
  return clamp(firstWhere(cuts.length, (cut) => cuts[cut] > time) - 1, 0, cuts.length - 2);
}

export class Tiles {
  /** Called when a tile is asked for, and when it has come. */
  onChange = () => {};
  /** In order of their last use. @type {Map<string, Tile>} */
  #kept = new Map();
  /** @type {Map<string, Promise<Tile>>} */
  #loading = new Map();
  /** @type {Set<string>} */
  #failed = new Set();
  #prefix;
  #instructions;

  /** @param {View} view */
  constructor({ instructions, isPreview }) {
    this.#prefix = isPreview ? "preview/" : "";
    this.#instructions = new Map(instructions.map(({ object, address }, index) => [`${object}:${address}`, index]));
  }

  get isLoading() {
    return this.#loading.size > 0;
  }

  /** @param {Trace} trace @param {number} index */
  isHeld(trace, index) {
    return has(pathOf(trace, index)) && !this.#failed.has(pathOf(trace, index));
  }

  /** The tile if it is here. If not, it may be asked for, and `onChange` follows. @param {Trace} trace @param {number} index */
  peek(trace, index) {
    const path = pathOf(trace, index);
    const tile = this.#kept.get(path);
    if (tile) {
      this.#kept.delete(path);
      this.#kept.set(path, tile);
    } else if (this.isHeld(trace, index) && this.#loading.size < MOST_LOADING) {
      this.load(trace, index).catch((error) => status(error.message));
    }
    return tile ?? null;
  }

  /** @param {Trace} trace @param {number} index of a tile that is held */
  async load(trace, index) {
    const path = pathOf(trace, index);
    if (!this.#kept.has(path) && !this.#loading.has(path)) {
      this.#loading.set(path, this.#fetch(path));
      this.onChange();
    }
    return /** @type {Tile} */ (this.#kept.get(path) ?? (await this.#loading.get(path)));
  }

  /** @param {string} path */
  async #fetch(path) {
    try {
      const bytes = new Uint8Array(await (await load(this.#prefix + path)).arrayBuffer());
      const tile = new Tile(bytes, (object, address) => this.#instructions.get(`${object}:${address}`) ?? null);
      this.#kept.set(path, tile);
      if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value ?? "");
      return tile;
    } catch (error) {
      this.#failed.add(path);
      throw error;
    } finally {
      this.#loading.delete(path);
      this.onChange();
    }
  }
}
