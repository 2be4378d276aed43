// Goes to the slowest, median, next or previous occurrence of what is selected.

import { page } from "#parts";
import { numbersIn } from "#state";
import { INSTRUCTIONS } from "#timeline/lanes";
import { occurrenceOf, subjectOf } from "#timeline/scene";
import { BARE, duration, rowAt } from "#timeline/tile";
import { tileAt } from "#timeline/tiles";
import { status } from "#ui/dom";

/** @import {Choice, Selection} from "#selection" */
/** @import {State} from "#state" */
/** @import {Item} from "#timeline/scene" */
/** @import {Tile} from "#timeline/tile" */
/** @import {Tiles} from "#timeline/tiles" */
/** @import {Occurrence, Trace, View} from "../data.d.ts" */

/** @typedef {"slowest" | "median" | "next" | "previous"} Target */

/** The cycles that are shown around a single instruction. */
const AROUND_INSTRUCTION = 500;
/** A wait's loads are brought into sight unless they lie further back than this. */
const FURTHEST_LOAD = 5000;
/** How many tiles are searched for the same slot's next occurrence, once another slot is known to have one. */
const PATIENCE = 4;

export class Occurrences {
  /** Counts the searches, so that a later one ends an earlier. */
  #search = 0;

  /** @param {View} view @param {State} state @param {Selection} selection @param {Tiles} tiles */
  constructor(view, state, selection, tiles) {
    this.view = view;
    this.state = state;
    this.selection = selection;
    this.tiles = tiles;
    selection.onChange(() => {
      this.#search++;
      status("");
    });
  }

  /** A scope occurs as spans, a loop as trips, and all else as its hottest instruction. @param {Choice} choice */
  examples({ kind, index, instruction }) {
    const { scopes, loops, instructions } = this.view;
    const subject = kind === "scope" ? scopes[index] : kind === "loop" ? loops[index] : instructions[instruction ?? -1];
    return subject?.examples ?? null;
  }

  /** @param {Target} target */
  async go(target, choice = this.selection.current) {
    const [search, examples] = [++this.#search, this.examples(choice)];
    if (choice.kind === null) return;
    const select = this.selection.key(choice.kind, choice.index);
    if (!examples) return this.state.go({ select, at: "" });

    const isStep = target === "next" || target === "previous";
    const found = isStep ? await this.#step(choice, target === "next" ? 1 : -1, search) : examples[target];
    const trace = this.view.timeline.traces.find((each) => each.number === found?.[0]);
    const window =
      found && trace && ((isStep && this.#keptWindow(trace, found)) || (await this.windowAround(trace, found)));
    if (search !== this.#search) return;
    if (found && window) this.state.go({ select, at: found.join(","), window });
    else if (found) status("It is in a dispatch that this view does not draw. Choose that dispatch.");
    else status(`No ${target} occurrence${page.parts === null ? "" : " in this file"}.`);
  }

  /** A window that shows an occurrence and, if it is a wait, its loads. @param {Trace} trace @param {Occurrence} occurrence */
  async windowAround(trace, [, slot, depth, begin, length]) {
    let from = begin;
    const index = tileAt(trace, begin);
    if (depth === INSTRUCTIONS && this.tiles.isHeld(trace, index)) {
      const rows = (await this.tiles.load(trace, index)).rows.get(slot);
      const loads = rows?.loads.get(rowAt(rows, begin)) ?? [];
      from = Math.min(begin, ...loads.map((load) => load.issued).filter((issued) => begin - issued <= FURTHEST_LOAD));
    }
    const extent = begin + length - from;
    const margin = Math.ceil(Math.max(extent / 8, depth === INSTRUCTIONS ? (AROUND_INSTRUCTION - extent) / 2 : 10));
    return `${Math.max(0, trace.offset + from - margin)},${trace.offset + begin + length + margin}`;
  }

  /**
   * Whatever comes after or before an item in its lane, within its trace.
   * @param {Item} item @param {1 | -1} direction
   * @returns {Promise<Item | null>}
   */
  async neighbour(item, direction) {
    const { lane, trace, slot } = item;
    if ("executed" in item && item.executed.rows.time[item.executed.row + direction] !== undefined) {
      return { ...item, executed: { rows: item.executed.rows, row: item.executed.row + direction } };
    }
    const [, , , begin] = occurrenceOf(item);
    const isBeyond = (/** @type {number} */ time) => direction * (time - begin) > 0;
    const nearest = (/** @type {number[]} */ times) =>
      direction > 0 ? times.findIndex(isBeyond) : times.findLastIndex(isBeyond);
    for (let index = tileAt(trace, begin); index >= 0 && index < trace.cuts.length - 1; index += direction) {
      const tile = this.tiles.isHeld(trace, index) ? await this.tiles.load(trace, index) : null;
      const slices = (tile ? tile.spans.get(slot.slot) : slot.rows)?.[lane.index] ?? [];
      const slice = slices[nearest(slices.map(([time]) => time))];
      if (slice) return { lane, trace, slot, slice };
      const rows = "executed" in item ? tile?.rows.get(slot.slot) : undefined;
      const row = nearest([...(rows?.time ?? [])]);
      if (tile && rows && row >= 0) return { lane, trace, slot, tile, executed: { rows, row } };
      if (!tile) break;
    }
    return null;
  }

  /** The present zoom, moved if need be; null if it does not suit the occurrence. @param {Trace} trace @param {Occurrence} occurrence */
  #keptWindow({ offset }, [, , , begin, length]) {
    const [from, to] = numbersIn(this.state.values.window, 2) ?? [0, this.view.timeline.length];
    if (length > to - from || to - from > 20 * Math.max(length, AROUND_INSTRUCTION)) return null;
    const isInSight = from <= offset + begin && offset + begin + length <= to;
    const start = isInSight ? from : Math.max(0, Math.round(offset + begin - (to - from - length) / 2));
    return `${start},${start + to - from}`;
  }

  /**
   * The nearest occurrence in a direction: in the same slot if it has one soon, else in any, and then in other traces.
   * @param {Choice} choice @param {1 | -1} direction @param {number} search
   * @returns {Promise<Occurrence | null>}
   */
  async #step(choice, direction, search) {
    const { traces } = this.view.timeline;
    const [left] = numbersIn(this.state.values.window, 2) ?? [0];
    const inSight = traces.find(({ offset, cuts }) => offset + cuts[cuts.length - 1] > left) ?? traces[0];
    const start = this.selection.occurrence ?? [inSight.number, -1, INSTRUCTIONS, left - inSight.offset, 0];
    /** @param {Occurrence} a @param {Occurrence} b */
    const compare = (a, b) => direction * (a[0] - b[0] || a[3] - b[3] || a[1] - b[1] || a[2] - b[2]);

    for (let at = traces.findIndex((trace) => trace.number === start[0]); traces[at]; at += direction) {
      const trace = traces[at];
      const isFirst = trace.number === start[0];
      /** @type {Occurrence | undefined} */
      let elsewhere;
      let index = tileAt(trace, isFirst ? start[3] : -direction * Infinity);
      for (let patience = PATIENCE; patience > 0 && index >= 0 && index < trace.cuts.length - 1; index += direction) {
        if (!this.tiles.isHeld(trace, index)) continue;
        const tile = await this.tiles.load(trace, index);
        if (search !== this.#search) return null;
        status("Searching… Escape stops.");
        const beyond = this.#within(tile, trace, choice)
          .filter((each) => compare(each, start) > 0)
          .sort(compare);
        const own = beyond.find((each) => !isFirst || start[1] < 0 || each[1] === start[1]);
        if (own) return own;
        elsewhere ??= beyond[0];
        if (elsewhere) patience--;
      }
      if (elsewhere) return elsewhere;
    }
    return null;
  }

  /** @param {Tile} tile @param {Trace} trace @param {Choice} choice */
  #within(tile, trace, { kind, index, instruction }) {
    const isSlice = kind === "scope" || kind === "loop";
    /** @type {Occurrence[]} */
    const found = [];
    for (const rows of isSlice ? [] : tile.rows.values()) {
      for (let row = 0; row < rows.site.length; row++) {
        if (tile.sites[rows.site[row]].instruction !== instruction) continue;
        const begin = rows.time[row];
        // On gfx9 a barrier is two rows.
        if (rows.site[row + 1] === rows.site[row]) row++;
        found.push([trace.number, rows.slot, INSTRUCTIONS, begin, rows.time[row] + duration({ rows, row }) - begin]);
      }
    }
    for (const [slot, depths] of isSlice ? tile.spans : []) {
      for (const [depth, slices] of Object.entries(depths)) {
        for (const slice of slices) {
          const subject = subjectOf(trace, slice);
          if (subject.kind !== kind || subject.index !== index || slice[3] & BARE) continue;
          found.push([trace.number, slot, Number(depth), slice[0], slice[1]]);
        }
      }
    }
    return found;
  }
}
