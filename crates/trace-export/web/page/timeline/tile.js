// Reads tiles and close-ups, each of one trace in one stretch of time. tile.rs and close_up.rs in src/html have the formats.

import { UNITS } from "#timeline/palette";
import { firstWhere } from "#ui/numbers";

/** @import {Slice} from "../data.d.ts" */

export const SLOTS_PER_SIMD = 32;
const SIMDS = 4;
/** The depth at which points lie. */
export const POINTS = 32;
/** The flags of a `Slice`. */
export const CUT_OFF = 1;
export const GATHERED = 2;
/** A wave of which the trace holds only the start and the end. */
export const BARE = 4;

/**
 * @typedef {object} Site
 * @property {number | null} instruction its row in the listing, if it has one
 * @property {number} kind
 * @property {boolean} isWait whether its stall is a wait, rather than a busy unit
 */

/**
 * The instructions that the waves of one slot ran, in columns.
 * @typedef {object} Rows
 * @property {number} slot
 * @property {Float64Array} site
 * @property {Float64Array} time when the wave first tried to issue it
 * @property {Float64Array} stall
 * @property {Float64Array} busy its duration after the stall
 * @property {Float64Array} queued from its issue until it took its unit
 * @property {Float64Array} held how long it held its unit
 * @property {{first: number, number: number}[]} waves
 * @property {Map<number, {issued: number, site: number}[]>} loads what each wait waited for
 */

/** @typedef {{rows: Rows, row: number}} Executed */
/** @typedef {Executed & {begin: number, end: number}} Hold */

class Reader {
  #at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** Seven bits a byte, the lowest first. Times outgrow the 32 bits that JavaScript can shift. */
  number() {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.bytes[this.#at++];
      value += (byte & 127) * weight;
      if (!(byte & 128)) return value;
    }
  }

  signed() {
    const value = this.number();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  text() {
    const length = this.number();
    return new TextDecoder().decode(this.bytes.subarray(this.#at, (this.#at += length)));
  }

  /** A count, then that many items. @template T @param {() => T} read */
  list(read) {
    return Array.from({ length: this.number() }, read);
  }

  /** @param {number} length */
  column(length) {
    const values = new Float64Array(length);
    for (let at = 0; at < length; at++) values[at] = this.signed();
    return values;
  }
}

/** @param {Reader} reader @returns {Rows} */
function readRows(reader) {
  const [slot, length] = [reader.number(), reader.number()];
  const [site, time, stall, busy, queued, held] = Array.from({ length: 6 }, () => reader.column(length));
  for (let row = 1; row < length; row++) {
    site[row] += site[row - 1];
    time[row] += time[row - 1] + stall[row - 1];
  }
  const waves = reader.list(() => ({ first: reader.number(), number: reader.number() }));
  /** A load that lies before the tile comes with its own figures. @param {number} row */
  const readLoad = (row) =>
    row < 0 ? { issued: reader.number(), site: reader.number() } : { issued: time[row] + stall[row], site: site[row] };
  let wait = 0;
  const loads = reader.list(() => {
    wait += reader.number();
    return /** @type {const} */ ([wait, reader.list(() => readLoad(wait - reader.number()))]);
  });
  return { slot, site, time, stall, busy, queued, held, waves, loads: new Map(loads) };
}

/** @param {Reader} reader @returns {Slice[]} */
function readSlices(reader) {
  const count = reader.number();
  const [begin, length, scope, flags, trip] = Array.from({ length: 5 }, () => reader.column(count));
  for (let at = 1; at < count; at++) {
    begin[at] += begin[at - 1] + length[at - 1];
    trip[at] += trip[at - 1];
  }
  const slices = new Array(count);
  for (let at = 0; at < count; at++) slices[at] = [begin[at], length[at], scope[at], flags[at], trip[at]];
  return slices;
}

/** By slot and depth. @param {Reader} reader */
function readSpans(reader) {
  /** @type {Map<number, Record<number, Slice[]>>} */
  const spans = new Map();
  reader.list(() => {
    const [slot, depth] = [reader.number(), reader.number()];
    spans.set(slot, { ...spans.get(slot), [depth]: readSlices(reader) });
  });
  return spans;
}

/**
 * What a close-up shows: a stretch of a trace's time in columns, for the slots from `firstSlot` up to `endSlot`.
 * @typedef {{from: number, to: number, columnWidth: number, firstSlot: number, endSlot: number}} Cutout
 */

/** Means and spans at the resolution of a pixel. */
export class CloseUp {
  /** @param {Uint8Array} bytes @param {Cutout} cutout */
  constructor(bytes, cutout) {
    const reader = new Reader(bytes);
    const readDigits = () => new Map(reader.list(() => [reader.number(), reader.text()]));
    this.cutout = cutout;
    this.states = readDigits();
    this.units = readDigits();
    /** Of the spans that begin in one column, it has only the last. */
    this.isThinned = reader.number() === 1;
    this.spans = readSpans(reader);
  }

  /** @param {{slot: number}} part */
  shows({ slot }) {
    return this.cutout.firstSlot <= slot && slot < this.cutout.endSlot;
  }
}

/** The exact instructions and spans. */
export class Tile {
  /** @type {Map<number, Hold[][]>} */
  #holds = new Map();

  /** @param {Uint8Array} bytes @param {(object: number, address: number) => number | null} findInstruction */
  constructor(bytes, findInstruction) {
    const reader = new Reader(bytes);
    /** @type {Site[]} */
    this.sites = reader.list(() => {
      const instruction = findInstruction(reader.number() - 1, reader.number());
      return { instruction, kind: reader.number(), isWait: reader.number() === 1 };
    });
    const slots = reader.list(() => readRows(reader));
    this.rows = new Map(slots.map((rows) => [rows.slot, rows]));
    /** The waves that met at each barrier. The one that came last is first. @type {Executed[][]} */
    this.meetings = reader.list(() => reader.list(() => ({ rows: slots[reader.number()], row: reader.number() })));
    this.spans = readSpans(reader);
  }

  /** What held a unit of a SIMD, in order of time. @param {number} simd @param {number} unit */
  holds(simd, unit) {
    let byUnit = this.#holds.get(simd);
    if (!byUnit) {
      byUnit = UNITS.map(() => []);
      for (const rows of this.rows.values()) {
        for (let row = 0; simdOf(rows) === simd && row < rows.time.length; row++) {
          const begin = rows.time[row] + rows.stall[row] + rows.queued[row];
          if (rows.held[row] > 0)
            byUnit[this.sites[rows.site[row]].kind].push({ rows, row, begin, end: begin + rows.held[row] });
        }
      }
      byUnit.forEach((holds) => holds.sort((a, b) => a.begin - b.begin));
      this.#holds.set(simd, byUnit);
    }
    return byUnit[unit];
  }

  /** The meeting that a barrier's row is part of. @param {Executed} executed */
  meeting({ rows, row }) {
    // On gfx9 a barrier is two rows, and the meeting names the second.
    const isOwn = (/** @type {Executed} */ member) =>
      member.rows === rows && Math.abs(member.row - row) <= 1 && rows.site[member.row] === rows.site[row];
    return this.meetings.find((members) => members.some(isOwn));
  }
}

/** The first slot of the same SIMD, which stands for the SIMD. @param {{slot: number}} part */
export function simdOf({ slot }) {
  return slot - (slot % SLOTS_PER_SIMD);
}

/** @param {{slot: number}} part */
export function slotName({ slot }) {
  return `SIMD ${Math.floor(slot / SLOTS_PER_SIMD) % SIMDS} slot ${slot % SLOTS_PER_SIMD}`;
}

/** The last row that began by `time`; -1 if none did. @param {Rows} rows @param {number} time */
export function rowAt(rows, time) {
  return firstWhere(rows.time.length, (row) => rows.time[row] > time) - 1;
}

/** @param {Executed} executed */
export function duration({ rows, row }) {
  return rows.stall[row] + rows.busy[row];
}
