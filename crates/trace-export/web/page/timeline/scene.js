// What one frame of the timeline shows: which lanes are in sight, and for which stretches it has exact data.

import { INSTRUCTIONS } from "#timeline/lanes";
import { SLOTS_PER_SIMD, duration, rowAt, simdOf } from "#timeline/tile";
import { tileAt } from "#timeline/tiles";
import { clamp, firstWhere } from "#ui/numbers";

/** @import {Lane} from "#timeline/lanes" */
/** @import {CloseUp, Executed, Tile} from "#timeline/tile" */
/** @import {Tiles} from "#timeline/tiles" */
/** @import {Viewport} from "#timeline/viewport" */
/** @import {Occurrence, Slice, Slot, Trace, View} from "../data.d.ts" */

/** The height of the part that does not scroll: the axis, and below it dispatches and occupancy. */
export const AXIS = 18;
export const HEADER = AXIS + 32;
/** With more cycles under a pixel than this, single instructions cannot be told apart. */
const MOST_PER_PIXEL = 8;
/** A frame that would need more tiles, or more close-ups, shows the overview. */
const MOST_PARTS = 40;
/** A server is asked for close-ups instead of more tiles than this, which would keep the user waiting. */
const MOST_SERVED_TILES = 2;
/** The close-ups of a frame span no more tiles than this, for the same reason. */
const MOST_CLOSE_UP_TILES = 40;
/** How many pixels the pointer may be off. */
const SLACK = 3;

/**
 * A stretch of a trace, in its own time. Without a tile or a close-up, the overview stands for it.
 * @typedef {{from: number, to: number, tile: Tile | null, closeUp?: CloseUp}} Piece
 */
/** The part of a trace that is in sight. @typedef {{trace: Trace, from: number, to: number}} Stretch */
/** @typedef {{lane: Lane, trace: Trace, slot: Slot}} Part */
/** @typedef {Part & ({tile: Tile, executed: Executed} | {slice: Slice})} Item */

export class Scene {
  /** Some of what is in sight is not in the page's file. */
  lacksTiles = false;
  /** The traces of the lanes in sight, each with the length below which its slices there are a sample. @type {Map<Trace, number>} */
  grains = new Map();
  /** @type {Map<Trace, Piece[]>} */
  #pieces = new Map();

  /**
   * @param {View} view @param {Tiles} tiles @param {Viewport} viewport
   * @param {Lane[]} allLanes @param {number} scroll @param {number} height
   */
  constructor(view, tiles, viewport, allLanes, scroll, height) {
    this.view = view;
    this.viewport = viewport;
    this.allLanes = allLanes;
    this.scroll = scroll;
    this.lanes = allLanes.filter((lane) => this.top(lane) + lane.height > HEADER && this.top(lane) < height);
    this.traces = view.timeline.traces.filter(
      ({ offset, cuts }) => offset <= viewport.end && offset + cuts[cuts.length - 1] >= viewport.begin,
    );

    for (const { kind, parts } of this.lanes) {
      for (const { trace, slot } of parts)
        this.grains.set(trace, Math.max(this.grains.get(trace) ?? 0, kind === "spans" ? slot.grain : 0));
    }
    const stretches = this.traces
      .filter((trace) => this.grains.has(trace))
      .map((trace) => {
        const own = (/** @type {number} */ time) => clamp(time - trace.offset, 0, trace.cuts[trace.cuts.length - 1]);
        return { trace, from: own(viewport.begin), to: own(viewport.end) };
      });
    for (const { trace, from, to } of stretches) this.#pieces.set(trace, [{ from, to, tile: null }]);
    this.#refine(
      tiles,
      stretches.filter(
        ({ trace }) => this.showsInstructions(trace) || (this.grains.get(trace) ?? 0) > viewport.perPixel,
      ),
    );
  }

  /** Replaces the overview where it is too coarse, if that is affordable. @param {Tiles} tiles @param {Stretch[]} stretches */
  #refine(tiles, stretches) {
    const count = (/** @type {(stretch: Stretch) => number} */ of) => stretches.reduce((sum, it) => sum + of(it), 0);
    const touched = count(({ trace, from, to }) => tileAt(trace, to) - tileAt(trace, from) + 1);
    // The tiles that a window of this length can touch, so that a pan does not change the kind of picture.
    const reached = count((stretch) => Math.min(Math.ceil(tilesLong(stretch)) + 1, stretch.trace.cuts.length - 1));
    const isReadable =
      this.viewport.perPixel <= MOST_PER_PIXEL && stretches.some(({ trace }) => this.showsInstructions(trace));
    const isExact = !tiles.hasCloseUps || isReadable || reached <= MOST_SERVED_TILES;
    tiles.beginFrame();
    if (isExact ? touched > MOST_PARTS : stretches.length > MOST_PARTS || count(tilesLong) > MOST_CLOSE_UP_TILES)
      return;
    for (const stretch of stretches.filter(({ from, to }) => from < to))
      this.#pieces.set(stretch.trace, isExact ? this.#fromTiles(tiles, stretch) : this.#fromCloseUp(tiles, stretch));
  }

  /** @param {Tiles} tiles @param {Stretch} stretch @returns {Piece[]} */
  #fromTiles(tiles, { trace, from, to }) {
    const first = tileAt(trace, from);
    return Array.from({ length: tileAt(trace, to) - first + 1 }, (_, each) => {
      const index = first + each;
      this.lacksTiles ||= !tiles.isHeld(trace, index);
      return {
        from: Math.max(from, trace.cuts[index]),
        to: Math.min(to, trace.cuts[index + 1]),
        tile: tiles.peek(trace, index),
      };
    });
  }

  /** @param {Tiles} tiles @param {Stretch} stretch @returns {Piece[]} */
  #fromCloseUp(tiles, { trace, from, to }) {
    const simds = this.lanes.flatMap(({ parts }) =>
      parts.flatMap((part) => (part.trace === trace ? [simdOf(part.slot)] : [])),
    );
    const closeUp = tiles.peekCloseUp(trace, {
      from,
      to,
      columnWidth: 2 ** Math.max(0, Math.floor(Math.log2(this.viewport.perPixel))),
      firstSlot: Math.min(...simds),
      endSlot: Math.max(...simds) + SLOTS_PER_SIMD,
    });
    if (!closeUp) return [{ from, to, tile: null }];
    const [left, right] = [Math.max(from, closeUp.cutout.from), Math.min(to, closeUp.cutout.to)];
    return [
      { from, to: left, tile: null },
      { from: left, to: right, tile: null, closeUp },
      { from: right, to, tile: null },
    ].filter((piece) => piece.from < piece.to);
  }

  /** @param {Lane} lane */
  top(lane) {
    return HEADER + lane.top - this.scroll;
  }

  /** Whether the zoom calls for single instructions rather than averages. @param {Trace} trace */
  showsInstructions({ columnWidth, units }) {
    return Object.keys(units).length > 0 && this.viewport.perPixel <= Math.max(MOST_PER_PIXEL, columnWidth / 3);
  }

  /** The stretches in sight, each with the tile that a lane of this kind draws from. @param {Lane["kind"]} kind @param {Trace} trace */
  pieces(kind, trace) {
    const pieces = this.#pieces.get(trace) ?? [];
    return kind === "spans" || this.showsInstructions(trace)
      ? pieces
      : pieces.map((piece) => ({ ...piece, tile: null }));
  }

  /** @param {Part} part @param {Piece} piece */
  slices({ lane, slot }, { tile, closeUp }) {
    const source = tile ?? (closeUp?.shows(slot) && closeUp);
    return (source ? source.spans.get(slot.slot) : slot.rows)?.[lane.index] ?? [];
  }

  /** @param {number} y */
  laneAt(y) {
    return y < HEADER ? undefined : this.lanes.find((lane) => this.top(lane) <= y && y < this.top(lane) + lane.height);
  }

  /** The lane of a slot at a depth, whether in sight or not. @param {Trace} trace @param {number} slot @param {number} depth */
  laneOf(trace, slot, depth) {
    const track = trace.slots.find((each) => each.slot === slot)?.track;
    const isIt = (/** @type {Lane} */ lane) => lane.track === track && lane.index === depth;
    return this.lanes.find(isIt) ?? this.allLanes.find(isIt);
  }

  /** What a lane shows at a time of the timeline. @param {Lane} lane @param {number} time */
  partAt(lane, time) {
    for (const { trace, slot } of lane.parts) {
      const own = time - trace.offset;
      const piece = this.pieces(lane.kind, trace).find(({ from, to }) => from <= own && own < to);
      if (piece) return { part: { lane, trace, slot }, piece, time: own };
    }
    return null;
  }

  /** The instruction or slice at a time of the timeline, or within `slack` of it. @param {Lane} lane @param {number} at @returns {Item | null} */
  itemAt(lane, at, slack = SLACK * this.viewport.perPixel) {
    const found = this.partAt(lane, at);
    if (!found) return null;
    const { part, piece, time } = found;
    const { tile } = piece;
    /** @param {number} count @param {(index: number) => [number, number]} extent */
    const nearest = (count, extent) => {
      const next = firstWhere(count, (index) => extent(index)[0] > time);
      const [before, after] = [
        next > 0 ? time - extent(next - 1)[1] : Infinity,
        next < count ? extent(next)[0] - time : Infinity,
      ];
      return Math.min(before, after) > slack || count === 0 ? -1 : before <= after ? next - 1 : next;
    };
    if (lane.kind === "spans") {
      const slices = this.slices(part, piece);
      const slice = slices[nearest(slices.length, (index) => drawnExtent(slices[index]))];
      return slice ? { ...part, slice } : null;
    }
    if (tile && lane.kind === "unit") {
      const holds = tile.holds(simdOf(part.slot), lane.index);
      const executed = holds[nearest(holds.length, (index) => [holds[index].begin, holds[index].end])];
      return executed ? { ...part, tile, executed } : null;
    }
    const rows = lane.kind === "instructions" && tile?.rows.get(part.slot.slot);
    if (!tile || !rows) return null;
    const row = nearest(rows.time.length, (row) => [rows.time[row], rows.time[row] + duration({ rows, row })]);
    return row < 0 ? null : { ...part, tile, executed: { rows, row } };
  }

  /** The item that an occurrence names, if it is drawn. @param {Occurrence} occurrence @returns {Item | null} */
  find([number, slotNumber, depth, begin, length]) {
    const trace = this.traces.find((each) => each.number === number);
    const slot = trace?.slots.find((each) => each.slot === slotNumber);
    const lane = trace && this.laneOf(trace, slotNumber, depth);
    if (!trace || !slot || !lane) return null;
    const part = { lane, trace, slot };
    for (const piece of this.pieces(lane.kind, trace)) {
      const { tile } = piece;
      const slice = this.slices(part, piece).find((each) => each[0] === begin && each[1] === length);
      if (slice) return { ...part, slice };
      const rows = depth === INSTRUCTIONS && tile?.rows.get(slotNumber);
      if (!tile || !rows) continue;
      for (let row = rowAt(rows, begin); rows.time[row] === begin; row--) {
        if (duration({ rows, row }) === length) return { ...part, tile, executed: { rows, row } };
      }
    }
    return null;
  }
}

/** The length of a stretch in tiles, with the fractions at its ends. @param {Stretch} stretch */
function tilesLong({ trace, from, to }) {
  const position = (/** @type {number} */ time) => {
    const index = tileAt(trace, time);
    return index + clamp((time - trace.cuts[index]) / (trace.cuts[index + 1] - trace.cuts[index]), 0, 1);
  };
  return position(to) - position(from);
}

/** @param {Slice} slice @returns {[number, number]} */
export function drawnExtent(slice) {
  return [slice[0] - (slice[5] ?? 0), slice[0] + slice[1] + (slice[6] ?? 0)];
}

/**
 * What a slice is an occurrence of. The index is -1 for a loop that is not listed.
 * @param {Trace} trace @param {Slice} slice
 * @returns {{kind: "scope" | "loop", index: number}}
 */
export function subjectOf({ scopes, loops }, slice) {
  return slice[4] > 0 ? { kind: "loop", index: loops[slice[2]] ?? -1 } : { kind: "scope", index: scopes[slice[2]] };
}

/** @param {Item} item @returns {Occurrence} */
export function occurrenceOf(item) {
  if ("slice" in item) return [item.trace.number, item.slot.slot, item.lane.index, item.slice[0], item.slice[1]];
  const { rows, row } = item.executed;
  return [item.trace.number, rows.slot, INSTRUCTIONS, rows.time[row], duration(item.executed)];
}
