// Loads tiles and close-ups as they are needed, and keeps those that were used last.

import { has, load } from "#parts";
import { CloseUp, Tile } from "#timeline/tile";
import { status } from "#ui/dom";
import { clamp, firstWhere } from "#ui/numbers";

/** @import {Cutout} from "#timeline/tile" */
/** @import {Trace, View} from "../data.d.ts" */

/** Of each kind. It is more than a frame can have in sight. */
const MOST_KEPT = 96;
/** Of one trace. Each can have as many spans as ten tiles. */
const CLOSE_UPS_KEPT = 4;
/** The others wait. During a drag, those that have left the window are then never asked for. */
const MOST_LOADING = 4;
/** A close-up reaches this share of its window to either side, so that a short pan needs no other. */
const MARGIN = 1 / 12;

/** @param {Trace} trace @param {number} index */
function pathOf(trace, index) {
  return `tiles/${trace.number}/${index}`;
}

/** The tile that holds a time, or the nearest. @param {Trace} trace @param {number} time */
export function tileAt({ cuts }, time) {
  return clamp(firstWhere(cuts.length, (cut) => cuts[cut] > time) - 1, 0, cuts.length - 2);
}

/** How well a close-up serves for `wanted`, up to 1 if no other is needed. @param {CloseUp} closeUp @param {Cutout} wanted */
function fitness({ cutout }, { from, to, columnWidth, firstSlot, endSlot }) {
  const time = (Math.min(cutout.to, to) - Math.max(cutout.from, from)) / (to - from);
  const slots = (Math.min(cutout.endSlot, endSlot) - Math.max(cutout.firstSlot, firstSlot)) / (endSlot - firstSlot);
  return Math.max(0, time) * slots * Math.min(1, columnWidth / cutout.columnWidth);
}

export class Tiles {
  /** Called when a tile or a close-up is asked for, and when it has come. */
  onChange = () => {};
  /** In order of their last use. @type {Map<string, Tile>} */
  #kept = new Map();
  /** The latest is first. @type {{trace: Trace, closeUp: CloseUp}[]} */
  #closeUps = [];
  /** By a tile's path, or that of all a trace's close-ups. @type {Map<string, Promise<unknown>>} */
  #loading = new Map();
  /** @type {Map<string, () => Promise<unknown>>} */
  #waiting = new Map();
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

  /** Only a server makes them. */
  get hasCloseUps() {
    return has("close-ups");
  }

  /** @param {Trace} trace @param {number} index */
  isHeld(trace, index) {
    return has(pathOf(trace, index)) && !this.#failed.has(pathOf(trace, index));
  }

  /** Drops what earlier frames asked for and has not begun to load. */
  beginFrame() {
    this.#waiting.clear();
  }

  /** The tile if it is here. If not, it is asked for, and `onChange` follows. @param {Trace} trace @param {number} index */
  peek(trace, index) {
    const path = pathOf(trace, index);
    const tile = this.#kept.get(path);
    if (tile) {
      this.#kept.delete(path);
      this.#kept.set(path, tile);
    } else if (has(path)) {
      this.#ask(path, () => this.#fetchTile(path));
    }
    return tile ?? null;
  }

  /** The best close-up that is here. If that falls short, a better one is asked for. @param {Trace} trace @param {Cutout} wanted */
  peekCloseUp(trace, wanted) {
    let [best, most] = [/** @type {CloseUp | null} */ (null), 0];
    for (const { trace: other, closeUp } of this.#closeUps) {
      if (other === trace && fitness(closeUp, wanted) > most) [best, most] = [closeUp, fitness(closeUp, wanted)];
    }
    const path = `close-ups/${trace.number}`;
    if (most < 1) this.#ask(path, () => this.#fetchCloseUp(path, trace, wanted));
    return best;
  }

  /** @param {Trace} trace @param {number} index of a tile that is held */
  async load(trace, index) {
    const path = pathOf(trace, index);
    const tile = this.#kept.get(path) ?? this.#loading.get(path) ?? this.#start(path, () => this.#fetchTile(path));
    return /** @type {Tile} */ (await tile);
  }

  /** @param {string} path @param {() => Promise<unknown>} fetch */
  #ask(path, fetch) {
    if (this.#loading.has(path) || this.#failed.has(path)) return;
    if (this.#loading.size < MOST_LOADING) this.#start(path, fetch).catch((error) => status(error.message));
    else this.#waiting.set(path, fetch);
  }

  /** @param {string} path @param {() => Promise<unknown>} fetch */
  async #start(path, fetch) {
    this.#waiting.delete(path);
    this.#loading.set(path, fetch());
    this.onChange();
    try {
      return await this.#loading.get(path);
    } catch (error) {
      this.#failed.add(path);
      throw error;
    } finally {
      this.#loading.delete(path);
      const [next] = this.#waiting;
      if (next) this.#ask(...next);
      this.onChange();
    }
  }

  /** @param {string} path */
  async #bytes(path) {
    return new Uint8Array(await (await load(this.#prefix + path)).arrayBuffer());
  }

  /** @param {string} path */
  async #fetchTile(path) {
    const bytes = await this.#bytes(path);
    const tile = new Tile(bytes, (object, address) => this.#instructions.get(`${object}:${address}`) ?? null);
    this.#kept.set(path, tile);
    if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value ?? "");
    return tile;
  }

  /** @param {string} path @param {Trace} trace @param {Cutout} wanted */
  async #fetchCloseUp(path, trace, wanted) {
    const { columnWidth, firstSlot, endSlot } = wanted;
    // Columns lie on one grid, so that the picture stays still when one close-up replaces another.
    const margin = (wanted.to - wanted.from) * MARGIN;
    const from = Math.max(0, Math.floor((wanted.from - margin) / columnWidth) * columnWidth);
    const to = Math.ceil((wanted.to + margin) / columnWidth) * columnWidth;
    const bytes = await this.#bytes([path, from, to, columnWidth, firstSlot, endSlot].join("/"));
    const own = this.#closeUps.filter((each) => each.trace === trace);
    const kept = this.#closeUps.filter((each) => own.indexOf(each) < CLOSE_UPS_KEPT - 1);
    this.#closeUps = [{ trace, closeUp: new CloseUp(bytes, { ...wanted, from, to }) }, ...kept].slice(0, MOST_KEPT);
  }
}
