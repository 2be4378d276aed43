// Where the timeline puts things: its rows from top to bottom, and its window of time.

import { clamp } from "#dom";

/** @import {Slice, Track} from "./data.d.ts" */

/**
 * One row on the screen: a group's heading, one depth of a track, or a track's states.
 * @typedef {object} Lane
 * @property {"group" | "slices" | "states"} kind
 * @property {Track} track
 * @property {Slice[]} slices
 * @property {string} label
 * @property {number} top
 * @property {number} height
 */

/** The width of the labels on the left. */
export const GUTTER = 112;

/**
 * @param {Track[]} tracks
 * @param {{scopes: boolean, states: boolean}} shown
 */
export function arrange(tracks, shown) {
  /** @type {Lane[]} */
  const lanes = [];
  let top = 0;
  for (const track of tracks) {
    /** @param {Lane["kind"]} kind @param {number} height @param {Slice[]} slices */
    const add = (kind, height, slices) => {
      const isFirst = lanes.at(-1)?.track !== track || lanes.at(-1)?.kind === "group";
      const label = kind === "group" ? track.group : isFirst ? track.name : "";
      lanes.push({ kind, track, slices, label, top, height });
      top += height;
    };
    const hasStates = shown.states && track.states !== "";
    if (track.group !== lanes.at(-1)?.track.group) add("group", 22, []);
    if (hasStates) add("states", 15, []);
    track.rows.slice(0, shown.scopes ? undefined : hasStates ? 0 : 1).forEach((slices) => add("slices", 15, slices));
    top += shown.scopes ? 6 : 3;
  }
  return { lanes, height: top };
}

/**
 * The index of the first item that passes a test which, once passed, stays so; the length if none does.
 * @template T
 * @param {T[]} items @param {(item: T) => boolean} test
 */
export function firstWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The index of the slice nearest to a time; -1 if there are none.
 * @param {Slice[]} slices @param {number} time
 */
export function nearest(slices, time) {
  const next = firstWhere(slices, ([begin]) => begin > time);
  const before = slices[next - 1];
  const isBeforeNearer = next === slices.length || (before && time - before[0] - before[1] <= slices[next][0] - time);
  return isBeforeNearer ? next - 1 : next;
}

/** The stretch of time in sight, and where it lies on the canvas. */
export class Viewport {
  begin = 0;
  /** In pixels, without the gutter. */
  width = 1;

  /** @param {number} whole the length of the timeline */
  constructor(whole) {
    this.whole = Math.max(whole, 1);
    this.length = this.whole;
  }

  /** @param {number} begin @param {number} length */
  set(begin, length) {
    this.length = clamp(length, Math.min(20, this.whole), this.whole);
    this.begin = clamp(begin, 0, this.whole - this.length);
  }

  /** @param {number} factor below 1 zooms in @param {number} fixed the time that stays where it is */
  zoom(factor, fixed) {
    const share = (fixed - this.begin) / this.length;
    this.set(this.begin, this.length * factor);
    this.set(fixed - share * this.length, this.length);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.set(this.begin + (pixels * this.length) / this.width, this.length);
  }

  /** @param {number} time */
  x(time) {
    return GUTTER + ((time - this.begin) / this.length) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.begin + ((x - GUTTER) / this.width) * this.length;
  }
}
